"""The slash command and the buttons."""

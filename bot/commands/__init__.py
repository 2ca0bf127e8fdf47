"""The sub-commands of the slash command."""

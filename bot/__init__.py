"""What the bot works out and says."""

"""Places that hold finished runs, which the bot reads by itself."""

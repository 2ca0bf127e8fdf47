"""Sources are places that hold finished runs, from which the bot fetches them."""

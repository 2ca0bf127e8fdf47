"""The sub-commands of the slash command. Each has its own module, and `table.py` declares them all."""

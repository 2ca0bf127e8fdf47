"""The values that are stored: runs, items, their numbers, and reviews."""

"""The three-block report that goes in the thread."""

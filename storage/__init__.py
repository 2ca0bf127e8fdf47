"""Runs, and where they come from."""

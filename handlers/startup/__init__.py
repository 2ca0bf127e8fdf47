"""Reads the settings, and opens the database, Slack and the model."""

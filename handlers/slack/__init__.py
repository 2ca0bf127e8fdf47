"""Handles requests from Slack. `listeners.py` connects them to Bolt, and `routes.py` lists every click."""

"""Runs the real bot against the sandbox workspace, with made-up runs."""

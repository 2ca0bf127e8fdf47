"""Readers of load-test results. `files` is the way in."""

"""Readers of load-test results. The entry point is `files`."""

"""Renders comparisons and trends as PNG charts."""

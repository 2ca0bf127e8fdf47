"""Draws conclusions from a comparison: the headline, table, gate, run to keep and trend."""

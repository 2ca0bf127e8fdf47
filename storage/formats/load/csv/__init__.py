"""Reads large delimited tables in batches of columns."""

"""Readers of result files, one for each tool. A file's format is detected from its content."""

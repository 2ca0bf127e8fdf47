"""The report that a language model helps to write."""

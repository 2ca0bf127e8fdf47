"""Writes the report with the help of a language model."""

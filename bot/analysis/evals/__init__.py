"""The analysis of evaluation runs."""

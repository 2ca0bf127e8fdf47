"""Charts of evaluation runs."""

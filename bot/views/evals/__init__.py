"""The views of an evaluation's items."""

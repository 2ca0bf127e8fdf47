"""A comparison to PNG bytes."""

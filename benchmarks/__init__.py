"""Measurements of the product's own code: error rates and speed. They make their own data."""

"""Benchmarks of the product's error rates and speed. They generate their own data."""

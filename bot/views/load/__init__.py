"""The views of a load test's requests."""

"""Gatling's logs."""

"""Readers of Gatling's logs."""

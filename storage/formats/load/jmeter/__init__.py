"""Readers of JMeter's results."""

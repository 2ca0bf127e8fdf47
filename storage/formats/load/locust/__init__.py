"""Readers of Locust's statistics."""

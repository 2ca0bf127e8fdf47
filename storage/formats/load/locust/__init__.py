"""Locust's statistics."""

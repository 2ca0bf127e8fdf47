"""Slack calls and the outbox worker."""

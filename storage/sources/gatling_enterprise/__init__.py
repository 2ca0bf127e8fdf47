"""The source for Gatling Enterprise, by version 2 of its public API."""

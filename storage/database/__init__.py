"""Tables, queries, the outbox and migrations."""

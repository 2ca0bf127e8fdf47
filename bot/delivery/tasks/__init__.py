"""The handlers of outbox jobs. `registry.py` says which function handles each kind."""

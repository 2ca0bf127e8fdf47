"""The job handlers, one module for each kind of job. `table.py` declares every kind."""

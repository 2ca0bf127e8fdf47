"""The storage layer: run data, the readers and sources that produce it, and the database that holds it."""

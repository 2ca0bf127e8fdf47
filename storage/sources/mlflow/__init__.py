"""The source for an MLflow tracking server, which is read through its REST API."""

"""An MLflow tracking server, read over REST."""

web: python -m handlers serve --host 0.0.0.0

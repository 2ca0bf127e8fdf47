"""Code that all readers share: bytes, encodings, JSON, limits, values and secrets."""

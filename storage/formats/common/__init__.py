"""What all readers share: bytes, JSON, limits, values and secrets."""

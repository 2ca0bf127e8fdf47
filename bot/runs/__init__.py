"""Gets runs into the database, and finds them again."""

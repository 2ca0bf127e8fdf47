"""Stores runs in the database, and looks them up."""

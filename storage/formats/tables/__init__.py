"""Reads evaluation tables of any layout, by inferring what each column holds."""

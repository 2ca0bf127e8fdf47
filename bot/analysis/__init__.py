"""Computes totals, matches items, and derives intervals and the verdict. It does no I/O."""

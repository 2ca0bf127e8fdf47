"""Matching, totals, intervals and the verdict. Values in, values out."""

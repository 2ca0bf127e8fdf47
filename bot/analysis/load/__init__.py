"""The analysis of load tests: their totals and their comparison."""

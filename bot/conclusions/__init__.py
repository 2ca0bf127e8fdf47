"""What a comparison means: headline, table, gate, run to keep and trend."""

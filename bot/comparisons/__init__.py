"""Makes stored comparisons, and serves what people do with them."""

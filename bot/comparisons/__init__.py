"""Creates and stores comparisons, and handles browsing, reviewing, charting and exporting them."""

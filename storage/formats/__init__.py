"""One reader a tool, and detection by content."""

"""Renders comparisons as Block Kit, JSON, CSV and HTML. Only `blocks` escapes and clips text for Slack."""

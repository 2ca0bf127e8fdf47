"""A comparison to Block Kit. Only `blocks` escapes and clips text."""

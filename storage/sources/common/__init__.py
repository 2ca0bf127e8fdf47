"""What the sources of evaluation platforms share."""

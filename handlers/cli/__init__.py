"""The `runcompare` command."""

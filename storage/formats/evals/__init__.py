"""Readers of evaluation results, one for each tool."""

"""The rule-written report for a summary's thread: findings, recommendations and a chart to explore."""

"""A simulated Slack workspace for the demo and the tests. It knows nothing of the bot."""

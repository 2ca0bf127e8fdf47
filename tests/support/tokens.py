"""Limited API tokens."""

from handlers.startup.tokens import new_token


def limited(name, *projects, push_only=False):
    """A token's secret, and its table for runcompare.toml."""
    secret, table = new_token(name, projects, push_only=push_only)
    return secret, f"\n{table}\n"

"""API tokens, and how far each reaches."""

import hmac
import json
import secrets
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from bot.projects import check_keys, parse_value, require_table
from storage.errors import UserError

PREFIX = "rct-"
_KEYS = {
    "sha256": Annotated[str, Meta(pattern="^[0-9a-f]{64}$", description="the hash from `runcompare token`")],
    "projects": Annotated[
        frozenset[Annotated[str, Meta(min_length=1)]],
        Meta(min_length=1, description='a list such as ["shop"]'),
    ],
    "push_only": Annotated[bool, Meta(description="true or false")],
}


class Token(NamedTuple):
    sha256: str
    name: str | None = None
    """None for those of RUNCOMPARE_API_TOKEN."""
    projects: frozenset[str] | None = None
    push_only: bool = False

    @property
    def is_limited(self) -> bool:
        return self.push_only or self.projects is not None


def hash_of(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def find_token(tokens: Sequence[Token], secret: str) -> Token | None:
    offered = hash_of(secret)
    return next((token for token in tokens if hmac.compare_digest(token.sha256, offered)), None)


def tokens_from(tables: Mapping[str, Any]) -> list[Token]:
    """Validate the [tokens] table of runcompare.toml."""
    tokens: list[Token] = []
    for name, table in tables.items():
        check_keys(require_table(table, f"tokens.{name}"), _KEYS, f"tokens.{name}.")
        given = {"sha256": "", **table}
        values = {key: parse_value(value, _KEYS[key], f"tokens.{name}.{key}") for key, value in given.items()}
        if any(token.sha256 == values["sha256"] for token in tokens):
            raise UserError("bad_setting", f"tokens.{name} has the hash of another token. Make a new one.")
        tokens.append(Token(name=name, **values))
    return tokens


def new_token(name: str, projects: Sequence[str], *, push_only: bool) -> tuple[str, str]:
    """Return a new secret, and the table of runcompare.toml that admits it."""
    secret, bare = PREFIX + secrets.token_hex(24), name.isascii() and name.replace("-", "").isalnum()
    values = {"sha256": hash_of(secret), "projects": list(projects), "push_only": push_only}
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items() if value]
    return secret, "\n".join([f"[tokens.{name if bare else json.dumps(name, ensure_ascii=False)}]", *lines])

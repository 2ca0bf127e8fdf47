"""What follows the slash command, as people and Slack's clients really send it."""

import re
from typing import NamedTuple

from storage.errors import UserError

_VERBS = ("help", "list", "pin", "unpin", "subscribe", "unsubscribe", "trend")
_LINK = re.compile(r"<(?:[^<>|]*\|([^<>]*)|(?:mailto:)?([^<>]*))>")
# A quote counts only at the start of a word, so an apostrophe or an unmatched quote is just text.
_WORD = re.compile(r"""(?:["“”„](.+?)["“”]|['‘’](.+?)['‘’]|`(.+?)`)(?=[\s,]|$)|([^\s,]+)""")
_QUOTES = "\"“”„'‘’`"


class Word(NamedTuple):
    text: str
    quoted: bool


class Command(NamedTuple):
    verb: str
    """One of the verbs, `compare`, or `pick` for no text at all."""
    names: list[str]
    changes_only: bool = False
    branch: str | None = None


def parse(text: str, slash: str) -> Command:
    words = _words(text)
    if not words:
        return Command("pick", [])
    verb = words[0].text.lower()
    if words[0].quoted or verb not in _VERBS:
        between = [
            n for n, w in enumerate(words[1:-1], 1) if not w.quoted and w.text.lower() in ("vs", "vs.")
        ]
        return Command("compare", _pooled([word for n, word in enumerate(words) if n not in between]))

    rest = words[1:]
    if verb == "subscribe":
        return _subscription(rest, slash)
    # Only one name can follow, so it needs no quotes.
    name = " ".join(word.text for word in rest)
    if not name and verb not in ("help", "list", "trend"):
        noun = "project" if verb == "unsubscribe" else "run"
        raise UserError("usage", f"Name the {noun}: {slash} {verb} {noun.upper()}")
    return Command(verb, [name] if name else [])


def spell(command: Command, typed: str, meant: str) -> str:
    """The command's text with one name replaced, such that `parse` gives it back."""

    def quoted(name: str) -> str:
        mark = next((mark for mark in "\"'`" if mark not in name), "`")
        return mark + name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") + mark

    def corrected(name: str) -> str:
        return (
            meant if name == typed else "+".join(meant if part == typed else part for part in name.split("+"))
        )

    names = [quoted(corrected(name)) for name in command.names or [""]]
    return " ".join(names if command.verb == "compare" else [command.verb, *names])


def as_typed(text: str) -> str:
    """Undoes Slack's markup. It escapes three characters, and turns names such as `row.id` into links."""
    text = _LINK.sub(lambda link: link[1] or link[2] or "", text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _words(text: str) -> list[Word]:
    text = as_typed(text)
    # A whole command pasted as code.
    if re.fullmatch(r"\s*`[^`]*\s[^`]*`\s*", text):
        text = text.replace("`", "")
    words = []
    for match in _WORD.finditer(text):
        bare = match[4]
        word = bare.lstrip(_QUOTES).rstrip('"“”`') if bare else match[match.lastindex or 0].strip()
        if word:
            words.append(Word(word, bare is None))
    return words


def _pooled(words: list[Word]) -> list[str]:
    """`a1 + a2` is `a1+a2`."""
    names: list[str] = []
    joining = False
    for position, word in enumerate(words):
        plus = word == Word("+", False) and 0 < position < len(words) - 1
        if plus or joining:
            names[-1] += word.text
        else:
            names.append(word.text)
        joining = plus
    return names


def _subscription(words: list[Word], slash: str) -> Command:
    usage = f"{slash} subscribe PROJECT [changes] [branch:GLOB]"
    if not words:
        raise UserError("usage", f"Name the project: {usage}")
    command = Command("subscribe", [words[0].text])
    for word in words[1:]:
        if word.text.lower() == "changes":
            command = command._replace(changes_only=True)
        elif word.text.lower().startswith("branch:") and (glob := word.text[7:].strip(_QUOTES)):
            command = command._replace(branch=glob)
        else:
            raise UserError(
                "usage",
                f"“{word.text[:60]}” is not an option. Use {usage}, with quotes around a name with spaces.",
            )
    return command

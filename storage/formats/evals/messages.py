"""Simplifies chat messages, which several tools record in the same way."""

from typing import Any


def content_text(content: Any) -> Any:
    """Join the text of a message's typed parts, leaving out image data and the model's hidden reasoning."""
    if not isinstance(content, list):
        return content
    parts = [part if isinstance(part, dict) else {"text": part} for part in content]
    return "\n".join(str(p.get("text", f"[{p.get('type')}]")) for p in parts if p.get("type") != "reasoning")


def conversation(messages: Any) -> Any:
    """Keep only each message's role and text.

    A message's id differs in every run, and would look like a changed input.
    """
    if not isinstance(messages, list) or not all(isinstance(m, dict) and "content" in m for m in messages):
        return messages
    turns = [{"role": m.get("role"), "content": content_text(m["content"])} for m in messages]
    return turns[0]["content"] if len(turns) == 1 else turns

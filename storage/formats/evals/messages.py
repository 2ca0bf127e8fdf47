"""Chat messages, as several tools record them."""

from typing import Any


def content_text(content: Any) -> Any:
    """The text of typed parts. A picture's data and a model's hidden reasoning are left out."""
    if not isinstance(content, list):
        return content
    parts = [part if isinstance(part, dict) else {"text": part} for part in content]
    return "\n".join(str(p.get("text", f"[{p.get('type')}]")) for p in parts if p.get("type") != "reasoning")


def conversation(messages: Any) -> Any:
    """Roles and texts only: a message's own id is new in every run, and would look like a changed input."""
    if not isinstance(messages, list) or not all(isinstance(m, dict) and "content" in m for m in messages):
        return messages
    turns = [{"role": m.get("role"), "content": content_text(m["content"])} for m in messages]
    return turns[0]["content"] if len(turns) == 1 else turns

"""Sets up logging: one JSON object per line, or plain text on a terminal.

The log never contains tokens or item text.
"""

import json
import logging
import re
import sys
import traceback
from collections.abc import Sequence
from datetime import UTC, datetime

_OWN_PACKAGES = ("bot", "handlers", "storage")
_TOKEN = r"xox[a-z]-[\w-]+|xapp-[\w-]+|rct-\w{8,}|sk-[\w-]{8,}|(?<=ticket=)[\w-]+"


class _Formatter(logging.Formatter):
    def __init__(self, secrets: Sequence[str], *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        # Very short secrets are not redacted: they would match ordinary words, which would reveal them.
        known = sorted((secret for secret in secrets if len(secret) >= 6), key=len, reverse=True)
        self._secret = re.compile("|".join([*map(re.escape, known), _TOKEN]))

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.name.partition(".")[0] not in _OWN_PACKAGES:
            # Libraries log whole payloads, so cut their messages at the first bracket, quote or line break.
            message = re.split(r"[{\[\n]|b?['\"]", message, maxsplit=1)[0][:200].rstrip(" :(")
        fields = {
            "time": f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z",
            "level": record.levelname,
            "logger": record.name,
            "message": self._secret.sub("[secret]", message),
        }
        trace = _without_messages(record.exc_info[1]) if record.exc_info else ""
        if self._as_json:
            return json.dumps(fields | ({"traceback": trace} if trace else {}))
        return "{time} {level} {logger}: {message}".format(**fields) + (f"\n{trace}" if trace else "")


def start_logging(level: int, secrets: Sequence[str] = (), style: str = "text") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter(secrets, as_json=style == "json" or (style == "auto" and not sys.stderr.isatty()))
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    for package in _OWN_PACKAGES:
        logging.getLogger(package).setLevel(level)


def _without_messages(error: BaseException | None) -> str:
    """Format a traceback without exception messages, which often quote the data that caused the error."""
    parts: list[str] = []
    while error and len(parts) < 10:
        if type(error).__name__ == "_RemoteTraceback":
            # A traceback from a worker process arrives as text.
            parts.append(
                "".join(re.findall(r'^  File "[^"\n]+", line \d+, in \S+\n', str(error), re.MULTILINE))
            )
        else:
            parts.append("".join(traceback.format_tb(error.__traceback__)) + type(error).__qualname__)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\nCaused by:\n".join(parts)

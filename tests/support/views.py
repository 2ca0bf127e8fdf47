"""Checks a rendered message or view by the sandbox's rules and by a second library."""

from sandbox import attention, blockkit
from tests.support import independent


def check_message(fields):
    assert blockkit.message_problems(fields["blocks"]) == []
    assert blockkit.text_length(fields["blocks"]) <= blockkit.MAX_MESSAGE_TEXT
    assert [*attention.pings(fields), *attention.unfurls(fields)] == []
    independent.check_message(fields)


def check_view(view):
    assert blockkit.view_problems(view, view["type"]) == []
    assert not blockkit.view_is_too_large(view)
    independent.check_view(view)

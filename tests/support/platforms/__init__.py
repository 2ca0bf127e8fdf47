"""Loopback stand-ins for the evaluation platforms. Each gives the same experiments in its own API's shape."""

import pytest

from tests.support.platforms.braintrust import Braintrust
from tests.support.platforms.langfuse import Langfuse
from tests.support.platforms.langsmith import LangSmith
from tests.support.platforms.phoenix import Phoenix

STAND_INS = {one.type: one for one in (Phoenix, Langfuse, LangSmith, Braintrust)}


def on(*types):
    """Runs a test with the `platform` fixture for these platforms, or for all."""
    return pytest.mark.parametrize("platform", types or list(STAND_INS), indirect=True)

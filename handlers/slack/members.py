"""Distinguishes the workspace's members from its guests, and from outsiders in shared channels."""

import asyncio
import logging
import time
from collections.abc import Collection
from typing import NamedTuple

from cachetools import TTLCache
from slack_bolt.async_app import AsyncBoltContext

from bot.delivery.slack import Account, RefusedError, Slack, SlackError
from handlers.slack.payloads import Body
from storage.errors import UserError

log = logging.getLogger(__name__)

_UNKNOWN = "unknown"
# The lookup comes before the acknowledgement, for which Slack allows three seconds.
_LOOKUP_TIMEOUT_S = 1.5
_FRESH_S, _USABLE_S = 600, 24 * 3600


class Admitted(NamedTuple):
    """Who may use the app besides the workspace's members."""

    teams: Collection[str]
    guests: Collection[str]
    """Their member ids, or `all`."""


class Members:
    def __init__(self, slack: Slack, admitted: Admitted, *, has_scope: bool | None) -> None:
        """`has_scope` is whether the app has users:read, if that is known."""
        self._slack, self._admitted, self._has_scope = slack, admitted, has_scope
        self._accounts: TTLCache[str, tuple[float, Account]] = TTLCache(10_000, _USABLE_S)

    async def check(self, body: Body, context: AsyncBoltContext) -> None:
        """Raise UserError if the request comes from an outsider, or from a guest who is not admitted."""
        own, user = context.authorize_result, context.user_id or ""
        team_id, enterprise_id = (own.team_id, own.enterprise_id) if own else (None, None)
        foreign = _teams(body) - {team_id, enterprise_id, *self._admitted.teams}
        if foreign and not (enterprise_id and await self._enterprise(body, user) == enterprise_id):
            raise _outsider_error(foreign, on_grid=bool(enterprise_id))
        if {"all", user}.isdisjoint(self._admitted.guests):
            account = await self._account(user)
            if account and account.is_guest:
                log.info("Refused the guest %s. RUNCOMPARE_GUESTS can admit them", user)
                raise UserError(
                    "guest",
                    "Guests can read what runcompare posts in their channels, but cannot use it. A member "
                    "can share items to the thread, or whoever runs it can add you to RUNCOMPARE_GUESTS.",
                )

    async def _enterprise(self, body: Body, user: str) -> str | None:
        """Return the person's organisation. A click names just one of their workspaces, maybe not ours."""
        # Only a command's enterprise id is the person's. In other payloads it is the installation's.
        if "command" in body:
            return body.get("enterprise_id")
        account = await self._account(user)
        return account.enterprise_id if account else None

    async def _account(self, user: str) -> Account | None:
        """Return None if the app may not look people up, or the person is another workspace's.

        While Slack does not answer, an earlier answer stands. Without one, the request is refused.
        """
        looked_up_at, known = self._accounts.get(user, (0.0, None))
        if known and time.monotonic() - looked_up_at < _FRESH_S:
            return known
        try:
            async with asyncio.timeout(_LOOKUP_TIMEOUT_S):
                account = await self._slack.account_of(user)
        except (SlackError, TimeoutError) as error:
            code = error.code if isinstance(error, RefusedError) else None
            if code == "missing_scope":
                self._has_scope = False
            if known or self._has_scope is False or code in ("user_not_found", "user_not_visible"):
                return known
            log.warning("Cannot look up %s (%s)", user, code or type(error).__name__)
            text = "Slack did not say in time whether you are a member of this workspace. Try again."
            raise UserError("membership_unknown", text) from None
        self._accounts[user], self._has_scope = (time.monotonic(), account), True
        return account


def _outsider_error(teams: Collection[str], *, on_grid: bool) -> UserError:
    refused = ", ".join(sorted(teams))
    log.warning("Refused a request from another workspace (%s). RUNCOMPARE_TEAMS can admit it", refused)
    text = "Only members of the workspace that runs runcompare can use it."
    if _UNKNOWN in teams:
        text += " Slack did not say which one this message came from. Try a direct message to the app."
    elif on_grid:
        text += f" If {refused} is part of this organisation, ask for it to be added to RUNCOMPARE_TEAMS."
    return UserError("outsider", text)


def _teams(body: Body) -> set[str]:
    """Return the ids of the request's workspace and of the person's own. Either can be an organisation's."""
    event, user = body.get("event") or {}, body.get("user") or {}
    installed = (body.get("authorizations") or [{}])[0].get("team_id")
    workspace = installed or body.get("team_id") or (body.get("team") or {}).get("id")
    # A message with files can lack its team id, in which case only the files name the sender's team.
    file_teams = [
        one.get("user_team") for one in event.get("files") or () if one.get("user") == event.get("user")
    ]
    person = next(
        filter(None, (user.get("team_id"), event.get("user_team"), event.get("team"), *file_teams)), None
    )
    if not person and not body.get("is_ext_shared_channel"):
        person = body.get("team_id") or workspace
    return {workspace or person or _UNKNOWN, person or _UNKNOWN}

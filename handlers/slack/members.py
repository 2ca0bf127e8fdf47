"""Distinguishes the workspace's members from outsiders, in shared channels and on Enterprise Grid."""

import asyncio
import logging
from collections.abc import Collection

from cachetools import TTLCache
from slack_bolt.async_app import AsyncBoltContext

from bot.delivery.slack import RefusedError, Slack, SlackError
from handlers.slack.payloads import Body
from storage.errors import UserError

log = logging.getLogger(__name__)

_UNKNOWN = "unknown"
# The lookup comes before the acknowledgement, for which Slack allows three seconds.
_LOOKUP_TIMEOUT_S = 1.5


class Members:
    def __init__(self, slack: Slack, other_teams: Collection[str]) -> None:
        self._slack = slack
        self._other_teams = other_teams
        self._enterprises: TTLCache[str, str | None] = TTLCache(10_000, 3600)

    async def check(self, body: Body, context: AsyncBoltContext) -> None:
        """Raise UserError if the request comes from an outsider."""
        own = context.authorize_result
        team_id, enterprise_id = (own.team_id, own.enterprise_id) if own else (None, None)
        foreign = _teams(body) - {team_id, enterprise_id, *self._other_teams}
        if not foreign or (enterprise_id and await self._enterprise(body, context) == enterprise_id):
            return
        refused = ", ".join(sorted(foreign))
        log.warning("Refused a request from another workspace (%s). RUNCOMPARE_TEAMS can admit it", refused)
        text = "Only members of the workspace that runs runcompare can use it."
        if _UNKNOWN in foreign:
            text += " Slack did not say which one this message came from. Try a direct message to the app."
        elif enterprise_id:
            text += f" If {refused} is part of this organisation, ask for it to be added to RUNCOMPARE_TEAMS."
        raise UserError("outsider", text)

    async def _enterprise(self, body: Body, context: AsyncBoltContext) -> str | None:
        """Return the person's organisation. A click names just one of their workspaces, maybe not ours."""
        # Only a command's enterprise id is the person's. In other payloads it is the installation's.
        if "command" in body:
            return body.get("enterprise_id")
        if (user := context.user_id) is None:
            return None
        if user not in self._enterprises:
            try:
                async with asyncio.timeout(_LOOKUP_TIMEOUT_S):
                    self._enterprises[user] = await self._slack.enterprise_of(user)
            except RefusedError:
                return None
            except (SlackError, TimeoutError):
                text = "Slack did not say in time which organisation you belong to. Try again."
                raise UserError("membership_unknown", text) from None
        return self._enterprises.get(user)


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

"""The Web API's views: triggers that expire, a stack three deep, and hashes."""

import copy
import secrets
import time

from sandbox import blockkit
from sandbox.blockkit import Json
from sandbox.workspace import APP_ID, TEAM_ID, ApiError, Trigger, Workspace, new_id, with_ids

_DEEPEST = 3


def open_view(workspace: Workspace, arguments: Json) -> Json:
    view = _accepted(workspace, arguments.get("view"), new_id("V"))
    workspace.modals[_redeem(workspace, arguments).user] = [view]
    workspace.touch()
    return {"view": view}


def push_view(workspace: Workspace, arguments: Json) -> Json:
    trigger = _redeem(workspace, arguments)
    if not trigger.in_view:
        raise ApiError("not_found")
    return {"view": push(workspace, trigger.user, arguments.get("view"))}


def update_view(workspace: Workspace, arguments: Json) -> Json:
    for stack in workspace.modals.values():
        for old in stack:
            if old["id"] == arguments.get("view_id"):
                if arguments.get("hash") not in (None, old["hash"]):
                    raise ApiError("hash_conflict")
                return {"view": replace(workspace, stack, old, arguments.get("view"))}
    raise ApiError("not_found")


def push(workspace: Workspace, user: str, view: object) -> Json:
    stack = workspace.modals.get(user)
    if not stack:
        raise ApiError("not_found")
    if len(stack) >= _DEEPEST:
        raise ApiError("push_limit_reached")
    stack.append(_accepted(workspace, view, new_id("V")))
    workspace.touch()
    return stack[-1]


def replace(workspace: Workspace, stack: list[Json], old: Json, view: object) -> Json:
    new = stack[stack.index(old)] = _accepted(workspace, view, old["id"])
    workspace.touch()
    return new


def _accepted(workspace: Workspace, view: object, view_id: str) -> Json:
    if problems := blockkit.view_problems(view):
        workspace.invalid += problems
        raise ApiError(
            "invalid_arguments", response_metadata={"messages": [f"[ERROR] {p}" for p in problems]}
        )
    if blockkit.view_is_too_large(view):
        workspace.invalid.append("view_too_large")
        raise ApiError("view_too_large")
    assert isinstance(view, dict)
    accepted: Json = {"callback_id": "", "private_metadata": "", **copy.deepcopy(view)}
    with_ids(accepted["blocks"])
    return accepted | {"id": view_id, "hash": secrets.token_hex(8), "team_id": TEAM_ID, "app_id": APP_ID}


def _redeem(workspace: Workspace, arguments: Json) -> Trigger:
    trigger = workspace.triggers.get(str(arguments.get("trigger_id")))
    if trigger is None:
        raise ApiError("invalid_trigger_id")
    if trigger.used:
        raise ApiError("exchanged_trigger_id")
    if time.time() - trigger.issued_at > workspace.timings.trigger:
        raise ApiError("expired_trigger_id")
    trigger.used = True
    return trigger

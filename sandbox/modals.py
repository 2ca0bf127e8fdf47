"""Implements the Web API's view methods, with expiring triggers, the modal stack, hashes and the Home tab."""

import copy
import secrets
import time

from sandbox import blockkit, controls, files
from sandbox.blockkit import Json
from sandbox.workspace import APP_ID, BOT_ID, TEAM_ID, ApiError, Trigger, Workspace, new_id, with_ids

_MAX_STACK_DEPTH = 3


def open_view(workspace: Workspace, arguments: Json) -> Json:
    view = _validated(workspace, arguments.get("view"), "modal")
    trigger = _use_trigger(workspace, arguments)
    workspace.modals[trigger.user] = [_with_stack_ids(view, None, trigger.channel_id)]
    workspace.touch()
    return {"view": view}


def push_view(workspace: Workspace, arguments: Json) -> Json:
    trigger = _use_trigger(workspace, arguments)
    if not trigger.in_view:
        raise ApiError("not_found")
    return {"view": push(workspace, trigger.user, arguments.get("view"))}


def update_view(workspace: Workspace, arguments: Json) -> Json:
    for user, home in workspace.homes.items():
        if home["id"] == arguments.get("view_id"):
            return publish_view(workspace, {**arguments, "user_id": user})
    for stack in workspace.modals.values():
        for index, old in enumerate(stack):
            if old["id"] == arguments.get("view_id"):
                stack[index] = _updated_view(workspace, old, arguments)
                workspace.touch()
                return {"view": stack[index]}
    raise ApiError("not_found")


def publish_view(workspace: Workspace, arguments: Json) -> Json:
    user = str(arguments.get("user_id"))
    if user not in workspace.users:
        raise ApiError("invalid_arguments", response_metadata={"messages": ["invalid `user_id`"]})
    if not workspace.has_tab("home"):
        raise ApiError("not_enabled")
    if old := workspace.homes.get(user):
        workspace.homes[user] = _updated_view(workspace, old, arguments)
    else:
        workspace.homes[user] = _with_stack_ids(_validated(workspace, arguments.get("view"), "home"), None)
    return {"view": workspace.homes[user]}


def push(workspace: Workspace, user: str, view: object) -> Json:
    stack = workspace.modals.get(user)
    if not stack:
        raise ApiError("not_found")
    if len(stack) >= _MAX_STACK_DEPTH:
        raise ApiError("push_limit_reached")
    stack.append(_with_stack_ids(_validated(workspace, view, "modal"), stack[-1]))
    workspace.touch()
    return stack[-1]


def _with_stack_ids(view: Json, below: Json | None, channel_id: str | None = None) -> Json:
    view["id"] = new_id("V")
    view["root_view_id"] = below["root_view_id"] if below else view["id"]
    view["previous_view_id"] = below["id"] if below else None
    view["state"] = {"values": controls.values_of(view["blocks"], {}, channel_id)}
    return view


def _updated_view(workspace: Workspace, old: Json, arguments: Json) -> Json:
    if arguments.get("hash") not in (None, old["hash"]):
        raise ApiError("hash_conflict")
    new = _validated(workspace, arguments.get("view"), old["type"])
    new |= {key: old[key] for key in ("id", "root_view_id", "previous_view_id")}
    return new | {"state": {"values": controls.values_of(new["blocks"], old["state"]["values"])}}


def _validated(workspace: Workspace, view: object, kind: str) -> Json:
    if problems := blockkit.view_problems(view, kind):
        workspace.invalid += problems
        raise ApiError(
            "invalid_arguments", response_metadata={"messages": [f"[ERROR] {p}" for p in problems]}
        )
    if blockkit.view_is_too_large(view):
        workspace.invalid.append("view_too_large")
        raise ApiError("view_too_large")
    assert isinstance(view, dict)
    if problems := files.image_problems(workspace, view["blocks"], "/view/blocks"):
        raise ApiError("invalid_arguments", response_metadata={"messages": problems})
    accepted: Json = {"callback_id": "", "private_metadata": "", **copy.deepcopy(view)}
    with_ids(accepted["blocks"])
    return accepted | {"hash": secrets.token_hex(8), "team_id": TEAM_ID, "app_id": APP_ID, "bot_id": BOT_ID}


def _use_trigger(workspace: Workspace, arguments: Json) -> Trigger:
    trigger = workspace.triggers.get(str(arguments.get("trigger_id")))
    if trigger is None:
        raise ApiError("invalid_trigger_id")
    if trigger.used:
        raise ApiError("exchanged_trigger_id")
    if time.time() - trigger.issued_at > workspace.timings.trigger:
        raise ApiError("expired_trigger_id")
    trigger.used = True
    return trigger

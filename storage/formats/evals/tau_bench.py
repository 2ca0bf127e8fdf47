"""Reads the results of tau-bench and tau2-bench. The simulated user's cost is not the agent's."""

import math
from typing import Any

from msgspec.structs import replace

from storage.formats.common import values
from storage.formats.common.configuration import labels_of
from storage.formats.common.found import Found, at
from storage.formats.common.short_names import disambiguate_ids
from storage.formats.common.values import mapping, sequence
from storage.formats.evals.document import Document
from storage.formats.evals.messages import conversation
from storage.formats.evals.reader import Reader, each, required_id
from storage.formats.evals.wording import brief
from storage.model.runs import Item

Json = dict[str, Any]
# The second list summarises simulations that are stored as files of their own.
_LISTS = ("simulations", "simulation_index")
_NOT_THE_AGENTS_FAULT = ("user_error", "infrastructure_error", "unexpected_error")


def recognises(document: Document) -> bool:
    keys = document.keys_under(*_LISTS)
    first = {"task_id", "reward", "info"} <= keys and bool({"traj", "trial"} & keys)
    second = {"task_id", "termination_reason"} <= keys and (
        "reward_info" in keys or _LISTS[1] in document.whole
    )
    return (first or second) and not document.sheet


def read(document: Document) -> list[Found]:
    items = each(document.items_under(*_LISTS), "trial", _item)
    with at("the run's info"):
        info = mapping(document.whole.get("info"), "info")
        agent, user, environment = (
            mapping(info.get(key), key) for key in ("agent_info", "user_info", "environment_info")
        )
        settings = {
            **mapping(agent.get("llm_args"), "llm_args"),
            "model": agent.get("llm"),
            "agent": agent.get("implementation"),
            "user_model": user.get("llm"),
        }
        tasks = [mapping(task, "tasks") for task in sequence(document.whole.get("tasks"), "tasks")]
    scenarios = {values.identifier(task.get("id")): task.get("user_scenario") for task in tasks}
    # A trial that broke off does not record its task.
    scenarios |= {item.id: item.input for item in items if item.input}
    # tau2-bench writes a cost of 0 when it does not know the price.
    priced = any(item.cost for item in items)
    items = [
        replace(item, input=item.input or scenarios.get(item.id), cost=item.cost if priced else None)
        for item in items
    ]
    return [Found(disambiguate_ids(items), labels_of(environment.get("domain_name"), settings))]


def _item(trial: Json) -> Item:
    info = mapping(trial.get("info"), "info")
    graded = mapping(trial.get("reward_info"), "reward_info")
    reward = values.number(trial.get("reward", graded.get("reward")), "reward")
    ending = values.text(trial.get("termination_reason"))
    error = None
    if "error" in info and not reward:
        error = brief(values.text(info["error"]) or "The trial broke off.")
    elif ending in _NOT_THE_AGENTS_FAULT:
        error = f"The trial broke off ({ending})."
    messages = sequence(trial.get("traj") or trial.get("messages"), "messages")
    spoken = [m for m in messages if isinstance(m, dict) and m.get("role") in ("user", "assistant")]
    return Item(
        id=required_id(trial, "task_id"),
        input=mapping(info.get("task"), "task").get("instruction"),
        output=conversation([message for message in spoken if message.get("content")]) or None,
        error=error,
        cost=values.amount(trial.get("agent_cost"), "agent_cost"),
        passed=None if reward is None else math.isclose(reward, 1, abs_tol=1e-6),
    )


READER = Reader("tau-bench", recognises, read)

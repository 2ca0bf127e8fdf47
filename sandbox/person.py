"""What a member of the workspace can do. The page and the tests both act through this."""

import html
import secrets
import time

from sandbox import chat, modals
from sandbox.blockkit import Json, walk
from sandbox.transport import Transport, UndeliveredError
from sandbox.workspace import APP_ID, TEAM_ID, ApiError, Channel, ResponseUrl, Trigger, Workspace

SYSTEM_USER = "USLACKBOT"


class Person:
    def __init__(self, workspace: Workspace, transport: Transport, user_id: str, name: str) -> None:
        self._workspace = workspace
        self._transport = transport
        self.id = user_id
        self.name = name

    @property
    def modals(self) -> list[Json]:
        return self._workspace.modals.setdefault(self.id, [])

    async def say(self, channel: Channel, text: str, thread_ts: str | None = None) -> None:
        """Types into the message box."""
        command, _, rest = text.strip().replace("\xa0", " ", 1).partition(" ")
        if not command.startswith("/"):
            escaped = html.escape(text, quote=False)
            self._workspace.add_message(
                channel, user=self.id, username=self.name, text=escaped, thread_ts=thread_ts
            )
        elif thread_ts:
            self._tell(channel, f"{command} is not supported in threads.", thread_ts)
        elif command == "/invite" and channel.kind != "im":
            channel.has_bot = True
            self._tell(channel, f"{self._workspace.bot_name} was added to the channel.")
        elif command not in self._workspace.commands:
            self._tell(channel, f"{command} is not a valid command.")
        else:
            await self.send_command(channel, self.command_payload(channel, command, rest))

    def command_payload(self, channel: Channel, command: str, text: str) -> Json:
        return {
            "command": command,
            "text": html.escape(text, quote=False),
            "team_id": TEAM_ID,
            "api_app_id": APP_ID,
            "channel_id": channel.id,
            "channel_name": channel.name,
            "user_id": self.id,
            "user_name": self.name,
            "trigger_id": self._trigger(in_view=False),
            "response_url": self._response_url(channel, None),
        }

    async def send_command(self, channel: Channel, payload: Json) -> None:
        try:
            if answer := await self._transport.deliver("slash_commands", payload):
                self._workspace.calls.append(("ack", answer))
                private = None if answer.get("response_type") == "in_channel" else self.id
                chat.from_bot(
                    self._workspace, channel, **chat.content(self._workspace, answer), visible_to=private
                )
        except (UndeliveredError, ApiError) as error:
            self._tell(channel, f"{payload['command']} failed with the error “{error}”.")

    async def use(
        self, surface: Json, block_id: str, action_id: str, chosen: list[str], state: Json | None = None
    ) -> None:
        """Works a control of a message or a view. `chosen` are the values of the options picked."""
        block = next((block for block in surface["blocks"] if block["block_id"] == block_id), None)
        control = next((node for node in walk(block) if node.get("action_id") == action_id), None)
        if control is None:
            raise LookupError("That control is no longer there.")
        action = {"block_id": block_id, "action_id": action_id, "action_ts": f"{time.time():.6f}"}
        if control["type"] == "button":
            action |= {key: control[key] for key in ("type", "text", "value", "url") if key in control}
        else:
            action |= _value(control, chosen)

        where: Json
        if surface["type"] == "modal":
            where = {
                "container": {"type": "view", "view_id": surface["id"]},
                "view": _with_state(surface, state or {}),
            }
        else:
            channel = next(c for c in self._workspace.channels.values() if c.find(surface["ts"]))
            private = "visible_to" in surface
            where = {
                "container": {
                    "type": "message",
                    "message_ts": surface["ts"],
                    "channel_id": channel.id,
                    "is_ephemeral": private,
                },
                "channel": {"id": channel.id, "name": channel.name},
                "response_url": self._response_url(channel, surface),
                **({} if private else {"message": surface}),
            }
        await self._interact("block_actions", {**where, "actions": [action]})

    async def press(self, surface: Json, label: str, nth: int = 0) -> None:
        """Presses the button, or picks the option, whose label starts so."""
        found = [
            (block["block_id"], control["action_id"], [labelled.get("value")])
            for block in surface["blocks"]
            for control in walk(block)
            if "action_id" in control
            for labelled in control.get("options", [control])
            if labelled.get("text", {}).get("text", "").startswith(label)
        ]
        if nth >= len(found):
            raise LookupError(f"No control is labelled “{label}”.")
        await self.use(surface, *found[nth])

    async def submit(self, state: Json) -> Json:
        """`state` maps each input block's id to its text or chosen values. Returns the errors by block."""
        view = self.modals[-1]
        required = [b["block_id"] for b in view["blocks"] if b["type"] == "input" and not b.get("optional")]
        if missing := {
            block: "Please complete this required field."
            for block in required
            if not any(state.get(block, ()))
        }:
            return missing
        answer = await self._interact("view_submission", {"view": _with_state(view, state)})
        match answer.get("response_action"):
            case "errors":
                return dict(answer["errors"])
            case "update":
                modals.replace(self._workspace, self.modals, view, answer["view"])
            case "push":
                modals.push(self._workspace, self.id, answer["view"])
            case action:
                self.close_modal(everything=action == "clear")
        return {}

    def close_modal(self, *, everything: bool = False) -> None:
        del self.modals[0 if everything else -1 :]
        self._workspace.touch()

    async def _interact(self, kind: str, fields: Json) -> Json:
        payload = {
            "type": kind,
            "team": {"id": TEAM_ID, "domain": "sandbox"},
            "user": {"id": self.id, "username": self.name, "name": self.name, "team_id": TEAM_ID},
            "api_app_id": APP_ID,
            "trigger_id": self._trigger(in_view="view" in fields),
            **fields,
        }
        return await self._transport.deliver("interactive", payload)

    def _tell(self, channel: Channel, text: str, thread_ts: str | None = None) -> None:
        text = html.escape(text, quote=False)
        self._workspace.add_message(
            channel, user=SYSTEM_USER, username="Sandbox", text=text, visible_to=self.id, thread_ts=thread_ts
        )

    def _trigger(self, *, in_view: bool) -> str:
        trigger_id = f"{int(time.time())}.{secrets.token_hex(12)}"
        self._workspace.triggers[trigger_id] = Trigger(self.id, in_view)
        return trigger_id

    def _response_url(self, channel: Channel, clicked: Json | None) -> str:
        key = secrets.token_hex(12)
        self._workspace.response_urls[key] = ResponseUrl(self.id, channel, clicked)
        return f"{self._workspace.base_url}/respond/{key}"


def _value(control: Json, chosen: list[str]) -> Json:
    if control["type"] == "plain_text_input":
        return {"type": control["type"], "value": "".join(chosen) or None}
    options = [option for option in control["options"] if option["value"] in chosen]
    if control["type"] == "checkboxes":
        return {"type": control["type"], "selected_options": options}
    return {"type": control["type"], "selected_option": options[0] if options else None}


def _with_state(view: Json, state: Json) -> Json:
    values = {
        block["block_id"]: {
            block["element"]["action_id"]: _value(block["element"], state.get(block["block_id"], []))
        }
        for block in view["blocks"]
        if block["type"] == "input"
    }
    return {**view, "state": {"values": values}}

"""Describes files as Slack does, and decides which of them the bot may read or show."""

import mimetypes
from pathlib import PurePath
from urllib.parse import quote

from aiohttp import web

from sandbox.blockkit import Json, problem
from sandbox.workspace import BOT_USER, TEAM_ID, ApiError, File, Workspace, new_id

# This uses Python's built-in table, so that the result does not depend on the machine's settings.
_TYPES = mimetypes.MimeTypes()


def describe(workspace: Workspace, file: File) -> Json:
    suffix = PurePath(file.name).suffix.lower()
    mimetype = _TYPES.types_map[True].get(suffix, "application/octet-stream")
    filetype = suffix.lstrip(".") or "binary"
    folder, name = f"{workspace.base_url}/files-pri/{TEAM_ID}-{file.id}", quote(file.name, safe="")
    return {
        "id": file.id,
        "created": file.created,
        "name": file.name,
        "title": file.title or file.name,
        # Slack learns a file's type a moment after the upload.
        "mimetype": mimetype if file.ready else "",
        "filetype": filetype if file.ready else "",
        "user": file.user,
        "user_team": workspace.teams.get(file.user, TEAM_ID),
        "size": file.length,
        "mode": "hosted",
        "is_external": False,
        "file_access": "visible",
        "url_private": f"{folder}/{name}",
        "url_private_download": f"{folder}/download/{name}",
        "permalink": f"{workspace.base_url}/files/{file.id}",
    }


def readable(workspace: Workspace, file_id: object) -> File | None:
    """Return the file if the bot may read it: it is the bot's own, or shared where the bot is a member."""
    file = workspace.files.get(str(file_id))
    if file is None or file.ready_at is None:
        return None
    return file if file.user == BOT_USER or (file.shared_in and file.shared_in.has_bot) else None


def info(workspace: Workspace, arguments: Json) -> Json:
    file = readable(workspace, arguments.get("file"))
    if file is None:
        raise ApiError("file_not_found")
    shared = {
        key: [file.shared_in.id] if file.shared_in and file.shared_in.kind == kind else []
        for key, kind in (("channels", "public"), ("groups", "private"), ("ims", "im"))
    }
    return {"file": describe(workspace, file) | shared}


def start_upload(workspace: Workspace, arguments: Json) -> Json:
    if not arguments.get("filename") or not str(arguments.get("length", "")).isdigit():
        raise ApiError("invalid_arguments")
    if not int(arguments["length"]):
        raise ApiError("missing_argument")
    file = File(new_id("F"), arguments["filename"], int(arguments["length"]))
    workspace.files[file.id] = file
    return {"file_id": file.id, "upload_url": f"{workspace.base_url}/upload/{file.id}"}


def as_download(file: File) -> web.Response:
    """Serve a file as an attachment, so that uploaded HTML cannot run in the sandbox's origin."""
    disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
    return web.Response(
        body=file.data, content_type="application/octet-stream", headers={"Content-Disposition": disposition}
    )


def image_problems(workspace: Workspace, blocks: list[Json], pointer: str) -> list[str]:
    def can_show(block: Json) -> bool:
        file = readable(workspace, block["slack_file"]["id"])
        return bool(file and file.ready and file.is_image)

    return [
        problem("invalid slack file", f"{pointer}/{index}/slack_file")
        for index, block in enumerate(blocks)
        if block["type"] == "image" and not can_show(block)
    ]


def images_in(workspace: Workspace, message: Json) -> list[File]:
    blocks = [block for block in message["blocks"] if block["type"] == "image"]
    return [workspace.files[block["slack_file"]["id"]] for block in blocks]

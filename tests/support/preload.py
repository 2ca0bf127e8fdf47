"""Imports all that a command may need, once, in the process that commands are forked from."""

import gc
import importlib
import pkgutil

import aiosqlite  # noqa: F401
import alembic.command  # noqa: F401
import openai.resources.chat  # noqa: F401

for package in map(importlib.import_module, ("bot", "handlers", "storage")):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)

# Otherwise a fork's first collection copies every page.
gc.freeze()

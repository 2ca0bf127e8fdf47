"""The settings that are read once at start-up, from the environment or `.env`."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Literal

from dotenv import dotenv_values
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from handlers.startup.config import Config, load_config
from handlers.startup.tokens import Token, hash_of
from storage.errors import UserError
from storage.formats.common.limits import MEGABYTE, Limits


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore", frozen=True
    )

    slack_bot_token: SecretStr | None = None
    slack_app_token: SecretStr | None = None
    slack_signing_secret: SecretStr | None = None
    slack_api_url: str = "https://slack.com/api/"
    database_url: str = "sqlite:///runcompare.db"
    port: int = Field(default=3000, ge=0, le=65535)
    runcompare_api_token: SecretStr = SecretStr("")
    runcompare_url: str | None = None
    runcompare_command: str = "/compare"
    runcompare_main_branches: str = "main,master"
    runcompare_max_file_mb: float = Field(default=1024, gt=0, allow_inf_nan=False)
    runcompare_max_items: int = Field(default=Limits().items, gt=0)
    runcompare_max_requests: int = Field(default=Limits().requests, gt=0)
    runcompare_max_depth: int = Field(default=Limits().depth, ge=10, le=400)
    runcompare_max_name: int = Field(default=Limits().name, ge=40, le=600)
    runcompare_max_imports: int = Field(default=32, gt=0)
    runcompare_shard_wait_minutes: float = Field(default=120, gt=0, allow_inf_nan=False)
    runcompare_stop_after_hours: float = Field(default=24, gt=0, allow_inf_nan=False)
    runcompare_keep_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    runcompare_read_timeout: float = Field(default=30, gt=0, allow_inf_nan=False)
    runcompare_teams: str = ""
    runcompare_guests: str = ""
    runcompare_charts: Literal["message", "thread"] = "message"
    runcompare_log: Literal["auto", "json", "text"] = "auto"
    runcompare_config: Path | None = None
    runcompare_ai: Literal["on", "metrics-only", "off"] = "on"
    runcompare_ai_model: str = "gpt-6-luna"
    runcompare_ai_timeout: float = Field(default=90, gt=0, allow_inf_nan=False)
    runcompare_ai_max_tokens: int = Field(default=24_000, ge=3000)
    runcompare_ai_questions_per_day: int = Field(default=30, ge=0)
    openai_api_key: SecretStr | None = None
    openai_base_url: str | None = None

    @field_validator(
        "slack_bot_token", "slack_app_token", "slack_signing_secret", "runcompare_api_token", "openai_api_key"
    )
    @classmethod
    def _secret(cls, secret: SecretStr | None) -> SecretStr | None:
        """Strip and check a secret. Secret stores often add a trailing line break."""
        if secret is None:
            return None
        text = secret.get_secret_value().strip()
        if not (text.isascii() and text.isprintable()):
            raise ValueError("it must be one line of plain characters")
        return SecretStr(text)

    @field_validator("slack_api_url")
    @classmethod
    def _api_url(cls, url: str) -> str:
        if not re.match(r"https?://[^/]", url):
            raise ValueError("it must be an http(s) address ending in /api/")
        return url.rstrip("/") + "/"

    @field_validator("openai_base_url")
    @classmethod
    def _model_url(cls, url: str | None) -> str | None:
        if url and not re.match(r"https?://[^/]", url.strip()):
            raise ValueError("it must be an http(s) address, such as http://127.0.0.1:8080/v1")
        return url and url.strip()

    @field_validator("runcompare_ai", "runcompare_charts", mode="before")
    @classmethod
    def _mode(cls, mode: str) -> str:
        return mode.strip().lower().replace("_", "-")

    @field_validator("runcompare_command")
    @classmethod
    def _slash_command(cls, command: str) -> str:
        if not re.fullmatch(r"/[a-z0-9_-]{1,31}", command):
            raise ValueError("it must be a slash and up to 31 small letters, digits or dashes")
        return command

    @field_validator("runcompare_main_branches")
    @classmethod
    def _some_branch(cls, branches: str) -> str:
        if not _split(branches):
            raise ValueError("it must name at least one branch")
        return branches

    @field_validator("runcompare_guests")
    @classmethod
    def _guests(cls, guests: str) -> str:
        if not all(re.fullmatch("all|[UW][A-Z0-9]{2,20}", guest) for guest in _split(guests)):
            raise ValueError("it must be all, or member ids such as U0123456789, separated by commas")
        return guests

    @cached_property
    def config(self) -> Config:
        return load_config(self.runcompare_config)

    @property
    def uses_ai(self) -> bool:
        return self.runcompare_ai != "off" and bool(self.openai_api_key or self.openai_base_url)

    @property
    def charts_in_thread(self) -> bool:
        return self.runcompare_charts == "thread"

    @property
    def api_tokens(self) -> tuple[str, ...]:
        return _split(self.runcompare_api_token.get_secret_value())

    @property
    def tokens(self) -> list[Token]:
        """All API tokens. One that runcompare.toml limits comes first, in case it is in both places."""
        return [*self.config.tokens, *(Token(hash_of(secret)) for secret in self.api_tokens)]

    @property
    def guests(self) -> tuple[str, ...]:
        return _split(self.runcompare_guests)

    @property
    def other_teams(self) -> tuple[str, ...]:
        return _split(self.runcompare_teams)

    @property
    def secrets(self) -> list[str]:
        """The values that must never be logged."""
        held = [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]
        password = re.search(r"://[^:/]*:(.+)@", self.database_url)
        return list(filter(None, [*held, *self.api_tokens, password and password[1]]))

    @property
    def main_branches(self) -> tuple[str, ...]:
        return _split(self.runcompare_main_branches)

    @property
    def limits(self) -> Limits:
        return Limits(
            int(self.runcompare_max_file_mb * MEGABYTE),
            self.runcompare_max_items,
            self.runcompare_max_requests,
            self.runcompare_max_depth,
            self.runcompare_max_name,
        )


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise UserError(
            "bad_setting", f"The setting {str(first['loc'][0]).upper()} is wrong: {cause}."
        ) from None
    except UnicodeDecodeError:
        raise UserError("bad_setting", "The .env file is not UTF-8. Save it as UTF-8.") from None


def export_other_variables() -> None:
    """Put the rest of `.env` into the environment, where sources look for their keys."""
    for name, value in dotenv_values(".env", encoding="utf-8-sig").items():
        if value and name.lower() not in Settings.model_fields and not os.environ.get(name):
            os.environ[name] = value


def _split(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (part.strip() for part in text.split(","))))

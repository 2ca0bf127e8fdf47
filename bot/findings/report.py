"""The shape of the report, whoever writes it."""

from typing import Literal

from msgspec import Struct


class Part(Struct, frozen=True):
    summary: str
    points: tuple[str, ...]


class Report(Struct, frozen=True):
    author: Literal["rules", "ai"]
    findings: Part
    recommendations: Part
    explore: Part

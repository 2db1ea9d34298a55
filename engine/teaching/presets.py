"""Ready-made playground setups for the lessons and the operators that are taught in depth, working and broken."""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

from engine.teaching.lessons import lessons
from engine.teaching.link import read_link, topic_link, write_link
from engine.teaching.playground import Playground
from engine.teaching.setup import Setup


class Preset(NamedTuple):
    topic: str
    title: str
    link: str
    notice: str = ""
    gives: list[int] | None = None  # the shape of the stage's first output
    breaks: str | None = None  # instead of `gives`, the rule that it violates
    view: str | None = None
    stage: str | None = None
    after: Sequence[str] = ()  # operators behind a node whose error this case explains

    @property
    def setup(self) -> Setup:
        return read_link(topic_link(self.topic) | dict(parse_qsl(self.link)))


@cache
def presets() -> dict[str, list[Preset]]:
    """By operator."""
    tables = tomllib.loads(Path(__file__).with_name("presets.toml").read_text("utf-8"))
    return {kind: [Preset(kind, title, **case) for title, case in cases.items()] for kind, cases in tables.items()}


def cases_of(topic: str) -> list[Preset]:
    if lesson := lessons().get(topic):
        return [Preset(topic, title, **case) for title, case in lesson.cases.items()]
    return presets().get(topic, [])


@cache
def _links(topic: str) -> list[dict[str, str]]:
    return [write_link(Playground(preset.setup).setup) for preset in cases_of(topic)]


def preset_of(setup: Setup, view: str | None = None) -> Preset | None:
    """The preset that equals this setup, if any. A preset's notice is true only of its exact setup."""
    link = write_link(setup)
    same = [preset for preset, own in zip(cases_of(setup.topic), _links(setup.topic)) if own == link]
    return next((preset for preset in same if preset.view == view), next(iter(same), None))

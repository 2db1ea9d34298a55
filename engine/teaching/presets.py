"""Ready-made playground setups for the operators that are taught in depth, working and broken."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

from engine.teaching.link import read_link, write_link
from engine.teaching.playground import Playground
from engine.teaching.setup import Setup


class Preset(NamedTuple):
    kind: str
    title: str
    link: str
    notice: str
    gives: list[int] | None = None  # the shape of the first output
    breaks: str | None = None  # instead of `gives`, the rule that it violates
    view: str | None = None

    @property
    def setup(self) -> Setup:
        return read_link({"op": self.kind, **dict(parse_qsl(self.link))})


@cache
def presets() -> dict[str, list[Preset]]:
    tables = tomllib.loads(Path(__file__).with_name("presets.toml").read_text("utf-8"))
    return {kind: [Preset(kind, title, **case) for title, case in cases.items()] for kind, cases in tables.items()}


@cache
def _links(kind: str) -> list[dict[str, str]]:
    return [write_link(Playground(preset.setup).setup) for preset in presets().get(kind, ())]


def preset_of(setup: Setup, view: str | None = None) -> Preset | None:
    """The preset that equals this setup, if any. A preset's notice is true only of its exact setup."""
    link = write_link(setup)
    same = [preset for preset, own in zip(presets().get(setup.kind, ()), _links(setup.kind)) if own == link]
    return next((preset for preset in same if preset.view == view), next(iter(same), None))

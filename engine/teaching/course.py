"""The course: operators, lessons and exercises in order, from course.toml."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl


class CourseStep(NamedTuple):
    chapter: str
    title: str
    link: str  # also its name in a student's progress
    task: str

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.link))

    @property
    def is_exercise(self) -> bool:
        return "exercise" in self.query


@cache
def course() -> list[CourseStep]:
    chapters = tomllib.loads(Path(__file__).with_name("course.toml").read_text("utf-8"))
    return [CourseStep(chapter, **step) for chapter, steps in chapters.items() for step in steps]


def step_at(query: Mapping[str, str]) -> CourseStep | None:
    """The step that a link belongs to, whatever has been edited there."""
    same_page = (step for step in course() if step.is_exercise == ("exercise" in query))
    return next((step for step in same_page if step.query.items() <= query.items()), None)


def step_after(step: CourseStep) -> CourseStep | None:
    return next(iter(course()[course().index(step) + 1 :]), None)

"""Finds operators by family, or by what they are called here and in other frameworks."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from engine.opdef.aliases import Alias, aliases_of
from engine.ops import OPERATORS
from engine.teaching.setup import Setup

_OWN = "MindSpore Lite"
_FRAMEWORKS = {
    "ONNX": "onnx",
    "PyTorch": r"pytorch|torch|torchvision|aten|f(?=\.)",
    "TensorFlow": "tensorflow|tflite|tf|keras",
    "Caffe": "caffe",
    "Kaldi": "kaldi",
}
_FRAMEWORK = re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in _FRAMEWORKS.items()), re.IGNORECASE)
_WORD = re.compile(r"[123][dD](?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_DIMENSIONS = ("1d", "2d", "3d")
_LEAST_SPELLING = 0.8  # difflib's ratio


class Likeness(IntEnum):
    """How a name matches, best first. All but the first two are guesses."""

    OWN_NAME = 0
    ALIAS = 1
    OTHER_FRAMEWORK = 2  # the same name, but not in the framework that was asked for
    OTHER_RANK = 3  # such as Conv3d for Conv2d
    WORDS = 4
    SPELLING = 5
    PART = 6  # a name that has all the words and more, or a family
    LESSON = 7


class Match(NamedTuple):
    kind: str
    mode: Mapping[str, Any]
    name: str  # the one that matched, with its framework
    guess: bool

    def setup(self) -> Setup:
        """The operator's example, in the mode that the name stands for."""
        setup = Setup.of(self.kind)
        for name, value in self.mode.items():
            setup = setup.with_shape(name, value) if name in setup.tensors else setup.with_parameter(name, value)
        return setup


class _Name(NamedTuple):
    """nn.functional.max_pool2d and MaxPool2d both have the words max, pool and 2d."""

    text: str
    words: tuple[str, ...]
    letters: str
    stem: str  # the letters without a number of dimensions

    @staticmethod
    def of(path: str) -> "_Name":
        text = re.split(r"\.|::", path.partition("(")[0].strip(".: "))[-1].strip("_ ")
        words = [word.lower() for word in _WORD.findall(text)]
        plain = [word for word in words if word not in _DIMENSIONS]
        return _Name(text, tuple(dict.fromkeys(plain)), "".join(words), "".join(plain))


def families() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for kind, definition in sorted(OPERATORS.items()):
        found.setdefault(definition.family, []).append(kind)
    return dict(sorted(found.items()))


@cache
def _names(kind: str) -> list[tuple[Alias, _Name]]:
    own = [Alias(_OWN, name, {}) for name in (kind, kind.removesuffix("Fusion"))]
    return [(alias, _Name.of(alias.name)) for alias in (*aliases_of(OPERATORS[kind]), *own)]


def search(text: str) -> list[Match]:
    """Best first, with each operator once, under its best name."""
    named = _FRAMEWORK.search(text[:100])
    framework = named.lastgroup if named else None
    wanted = _Name.of(_FRAMEWORK.sub("", text[:100]))
    if not wanted.stem:
        return []
    ranked = []
    for kind in OPERATORS:
        if found := list(_candidates(kind, wanted, framework)):
            ranked.append(min(found, key=lambda entry: entry[0]))
    ranked.sort(key=lambda entry: entry[0])
    return [match for _, match in ranked]


def _candidates(kind: str, wanted: _Name, framework: str | None) -> Iterator[tuple[tuple[Any, ...], Match]]:
    """Each with its place in the ranking. Among equals, the operator whose own name is the most alike wins."""
    definition = OPERATORS[kind]
    found = [(alias, name, _likeness(wanted, framework, alias, name)) for alias, name in _names(kind)]
    lesson = " ".join((definition.__doc__ or "").lower().split())
    if wanted.letters == definition.family or re.search(rf"\b{re.escape(wanted.text.lower())}\b", lesson):
        found.append(
            (*_names(kind)[-2], (Likeness.PART if wanted.letters == definition.family else Likeness.LESSON, 0))
        )
    for alias, name, likeness in found:
        if likeness:
            how, share = likeness
            alike = SequenceMatcher(None, wanted.letters, _names(kind)[-1][1].letters).ratio()
            trains = definition.family == "training"
            place = (how, -share, trains, name.text != wanted.text, alias.framework != framework, -alike)
            yield place, Match(kind, alias.mode, f"{alias.framework} {alias.name}", how > Likeness.ALIAS)


def _likeness(wanted: _Name, framework: str | None, alias: Alias, name: _Name) -> tuple[Likeness, float] | None:
    """How the names match, and what share of them does."""
    if name.letters == wanted.letters:
        if framework is None:
            return Likeness.OWN_NAME if alias.framework == _OWN else Likeness.ALIAS, 1
        return Likeness.ALIAS if alias.framework == framework else Likeness.OTHER_FRAMEWORK, 1
    if name.stem == wanted.stem:
        return Likeness.OTHER_RANK, 1
    pairs = [(word, other) for word in wanted.words for other in name.words if _same_word(word, other)]
    asked, known = len({word for word, _ in pairs}), len({other for _, other in pairs})
    share = (asked + known) / (len(wanted.words) + len(name.words))
    if known == len(name.words) and 2 * asked >= len(wanted.words):
        return Likeness.WORDS, share
    most = 2 * sum(letter in name.stem for letter in wanted.stem) / len(wanted.stem + name.stem)  # spares difflib
    if most >= _LEAST_SPELLING and (ratio := SequenceMatcher(None, wanted.stem, name.stem).ratio()) >= _LEAST_SPELLING:
        return Likeness.SPELLING, ratio
    return (Likeness.PART, share) if asked == len(wanted.words) else None


def _same_word(one: str, other: str) -> bool:
    """Names shorten words to their first three letters or more: mat for matrix, pool for pooling."""
    return one[:3] == other[:3] and (one.startswith(other) or other.startswith(one))

"""A model's sizes as the command line and the page show them."""

import re
from collections.abc import Mapping, Sequence
from itertools import count, product
from string import ascii_uppercase
from typing import NamedTuple

from engine.base.errors import Diagnostic
from engine.inference.infer import check
from engine.model.model import Model
from engine.sizing.assumed import at_assumed_sizes
from engine.sizing.axes import with_free_pictures
from engine.sizing.baked.pins import Pin, pins
from engine.sizing.formulas import Formulas, Sizes, sizes

_LABEL_LENGTH = 19  # characters that fit beside an edge


class Survey(NamedTuple):
    own: Sizes
    errors: list[Diagnostic]  # at the model's own sizes, or at the best that were found for it
    pins: list[Pin]  # of a fixed model
    free: Sizes | None  # whose conditions to show: for a fixed model that nothing pins, with any height and width

    @property
    def heading(self) -> str:
        """What leads up to the conditions."""
        if self.free is None:
            return ""
        if self.free is not self.own:
            return "With another height and width, the shapes pass" + (" where:" if self.free.rules else " too.")
        if self.free.doubts:
            return "It needs:" if self.free.rules else "No condition was found."
        return "It runs exactly where:" if self.free.rules else "It runs at every size."

    @property
    def failure(self) -> str:
        return "No size was found at which the shapes pass." if self.own.axes else "The shapes do not pass."


def survey(model: Model) -> Survey:
    own, errors = sizes(model), check(at_assumed_sizes(model)).errors
    if own.axes:
        return Survey(own, errors, [], None if errors else own)
    pinned, freed = pins(at_assumed_sizes(model)), with_free_pictures(model)
    usable = not pinned and freed is not model and not check(at_assumed_sizes(freed)).errors
    return Survey(own, errors, pinned, sizes(freed) if usable else None)


def formula_words(shape: Formulas | None) -> str:
    """Such as "[n, (h + 7) // 8, ?]"."""
    return "?" if shape is None else f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def compact(formula: int | str | None) -> str:
    """As mathematics has it: "⌈h/8⌉·⌈w/8⌉"."""

    def rounded(found: re.Match[str]) -> str:
        return f"⌈{found[1]}/{found[3]}⌉" if int(found[2]) + 1 == int(found[3]) else found[0]

    text = re.sub(r"(?<!\w)\((\w+) \+ (\d+)\) // (\d+)", rounded, "?" if formula is None else str(formula))
    text = re.sub(r"(?<![\w)])(\w+) // (\d+)", r"⌊\1/\2⌋", text)
    return re.sub(r"(?<!\w)\(([⌈⌊][\w/]+[⌉⌋])\)", r"\1", text).replace(" * ", "·").replace(" ", "")


def edge_labels(shapes: Mapping[int, Sequence[int | str | None]]) -> tuple[dict[int, str], dict[str, str]]:
    """A short label for each tensor, and what the letters stand for that replace formulas too long for one."""
    texts = {shape: [compact(size) for size in shape] for shape in map(tuple, shapes.values())}
    names = ("".join(letters) for length in count(1) for letters in product(ascii_uppercase, repeat=length))
    letters: dict[str, str] = {}

    def label(parts: list[str]) -> str:
        parts = [letters.get(part, part) for part in parts]
        return "×".join(f"({part})" if re.search("[-+%]|//", part) else part for part in parts) or "scalar"

    for parts in texts.values():
        for part in sorted(parts, key=len, reverse=True):
            if len(label(parts)) > _LABEL_LENGTH and len(part) > 3 and not part.isdecimal() and part not in letters:
                letters[part] = next(names)
    labels = {shape: label(parts) for shape, parts in texts.items()}
    return {index: labels[tuple(shape)] for index, shape in shapes.items()}, {v: k for k, v in letters.items()}

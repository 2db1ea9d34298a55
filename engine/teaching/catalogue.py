"""Finds operators by family, or by what they are called here and in other frameworks."""

import re
from difflib import get_close_matches

from engine.ops import OPERATORS

_FRAMEWORKS = re.compile(r"\b(onnx|pytorch|torch|tensorflow|tflite|tf|keras|caffe|kaldi)\b", re.IGNORECASE)


def families() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for kind, definition in sorted(OPERATORS.items()):
        found.setdefault(definition.family, []).append(kind)
    return dict(sorted(found.items()))


def _normalised(name: str) -> str:
    """nn.functional.max_pool2d and MaxPool2d are one name."""
    return re.sub(r"[\W_]", "", name.strip(". ()").rpartition(".")[2]).lower()


def _names(kind: str) -> list[str]:
    elsewhere = _FRAMEWORKS.sub("", OPERATORS[kind].aliases).replace(",", " ").split()
    return [_normalised(name) for name in (kind.removesuffix("Fusion"), kind, *elsewhere)]


def search(text: str) -> list[str]:
    """Best first: an operator's own name, a name elsewhere, part of one, words of its lesson, then a near miss."""
    words = _FRAMEWORKS.sub("", text[:100]).strip().lower()
    wanted = _normalised(words)
    if not wanted:
        return []

    def matches(kind: str) -> list[bool]:
        names = _names(kind)
        definition = OPERATORS[kind]
        return [
            wanted in names[:2],
            wanted in names,
            any(name.startswith(wanted) for name in names),
            wanted == definition.family,
            any(wanted in name for name in names),
            words in " ".join((definition.__doc__ or "").lower().split()),
        ]

    ranks = {kind: found.index(True) for kind in OPERATORS if any(found := matches(kind))}
    near = (kind for kind in OPERATORS if get_close_matches(wanted, _names(kind), cutoff=0.8))
    return sorted(ranks, key=ranks.__getitem__) or list(near)

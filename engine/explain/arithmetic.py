"""Reads the record that a Dim keeps: what went into it, and its arithmetic as a person would write it."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from engine.base.dim import Dim
from engine.base.errors import phrase
from engine.base.traversal import post_order

_SUM, _PRODUCT, _ATOM = 1, 2, 3
_LONGEST = 100  # characters; a longer part is shown as its value
# Per formula, the terms that change nothing: their place, and their text.
_NEUTRAL = {
    "{} + {}": ((1, "0"), (0, "0")),
    "{} - {}": ((1, "0"),),
    "{} * {}": ((1, "1"), (0, "1")),
    "{} // {}": ((1, "1"),),
    "ceil({} / {})": ((1, "1"),),
}


class _Written(NamedTuple):
    text: str
    precedence: int
    before_less_one: "_Written | None" = None  # x, if this is `x - 1`


def parts(number: Any) -> Iterator[Any]:
    """Every term below `number` and then itself, each once."""
    return post_order([number], lambda term: getattr(term, "terms", ()), key=id)


def origins(number: Any) -> dict[Any, Any]:
    """The origin and value of each leaf, from left to right."""
    return {term.origin: plain(term) for term in parts(number) if getattr(term, "origin", None) is not None}


def plain(number: Any) -> Any:
    return int(number) if isinstance(number, Dim) else number


def written(number: Any) -> str:
    """Such as `(13 - 2) // 2 + 1`: without terms that change nothing, and with only the parentheses that it needs."""
    done: dict[int, _Written] = {}
    for term in parts(number):
        found = _joined(term.formula, [done[id(t)] for t in term.terms]) if getattr(term, "terms", ()) else None
        too_long = found is None or len(found.text) > _LONGEST
        done[id(term)] = _Written(phrase(plain(term)), _ATOM) if found is None or too_long else found
    return done[id(number)].text


def _joined(formula: str, terms: Sequence[_Written]) -> _Written:
    for place, neutral in _NEUTRAL.get(formula, ()):
        if terms[place].text == neutral:
            return terms[1 - place]
    if formula == "{} + {}":
        for first, second in (terms, terms[::-1]):
            if second.text == "1" and first.before_less_one:
                return first.before_less_one
    pieces = formula.split("{}")
    text = pieces[0] + "".join(_bracketed(term, *around) + around[1] for term, around in zip(terms, pairwise(pieces)))
    less_one = formula == "{} - {}" and terms[1].text == "1"
    return _Written(text, _precedence(text), terms[0] if less_one else None)


def _bracketed(term: _Written, before: str, after: str) -> str:
    """The term, in parentheses if the signs on either side of it bind more tightly than its own."""
    left, right = before.rstrip()[-1:], after.lstrip()[:1]
    needed = max(
        {"+": _SUM, "-": _PRODUCT, "*": _ATOM, "/": _ATOM, "%": _ATOM}.get(left, 0),
        _PRODUCT if right in ("*", "/", "%") else 0,
        _ATOM if before == "-" else 0,
    )
    after_sign = term.text.startswith("-") and left not in ("", "(", ",")
    return f"({term.text})" if term.precedence < needed or after_sign else term.text


def _precedence(text: str) -> int:
    count = 1
    while count:
        text, count = re.subn(r"\([^()]*\)", "", text)
    return _SUM if " + " in text or " - " in text else _PRODUCT if " " in text else _ATOM

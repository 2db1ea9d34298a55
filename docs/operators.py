"""Writes operators.md from the registry: `python -m docs.operators`."""

import re
from itertools import groupby
from pathlib import Path

from engine.format.schema import OPERATOR_NUMBERS
from engine.ops import OPERATORS
from engine.quirks import QUIRKS

PAGE = Path(__file__).with_suffix(".md")


def _table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in line)} |" for line in lines)


def _row(kind: str) -> list[str]:
    definition = OPERATORS[kind]
    first_sentence = re.split(r"(?<=\.)\s", " ".join((definition.__doc__ or "").split()))[0]
    return [kind, first_sentence, ", ".join(f"`{name}`" for name in definition.parameters)]


def text() -> str:
    missing = sorted(OPERATOR_NUMBERS.keys() - OPERATORS.keys())
    parts = [
        "# Operators",
        "<!-- Written by `python -m docs.operators`. -->",
        f"The engine computes {len(OPERATORS)} of the format's {len(OPERATOR_NUMBERS)} operators."
        " The Learn page has a lesson and a live example for each.",
        "## Not computed",
        "Their attributes show and can be edited, their stored shapes carry on as unverified, and a run stops at them.",
        ", ".join(missing) + ".",
    ]
    ordered = sorted(OPERATORS, key=lambda kind: (OPERATORS[kind].family, kind))
    for family, kinds in groupby(ordered, lambda kind: OPERATORS[kind].family):
        parts += [f"## {family.title()}", _table(["Operator", "What it does", "Parameters"], list(map(_row, kinds)))]
    differences = [
        [", ".join(quirk.kinds) or "any", quirk.when, quirk.runtime, quirk.where, quirk.way_round] for quirk in QUIRKS
    ]
    parts += [
        "## Where the real runtime differs",
        "Each gives a warning or a note at its node, on the builds that it names.",
        _table(["Operator", "If the node (or the model)", "The runtime", "Builds", "Way round"], sorted(differences)),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8", newline="\n")

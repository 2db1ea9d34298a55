"""Where the real runtime departs from an operator's definition. Each file here is a part of the table."""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache

from engine.base.errors import Deferred, Diagnostic
from engine.quirks.table import ANY, SEEN_ON, Quirk, Site

QUIRKS: list[Quirk] = [
    quirk
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for quirk in getattr(importlib.import_module(module.name), "QUIRKS", ())
]


@cache
def quirks_of(kind: str) -> list[Quirk]:
    return [quirk for quirk in QUIRKS if quirk.kinds == ANY or kind in quirk.kinds.split()]


def warnings_at(site: Site) -> Iterator[Diagnostic]:
    node = site.op.node
    for quirk in quirks_of(node.kind):
        try:
            applies = quirk.applies(site)
        except Deferred:
            continue
        if applies:
            facts = {"quirk": quirk}
            yield Diagnostic(quirk.severity, quirk.rule, node.name, f"{node.name} {quirk.sentence}", node.index, facts)


__all__ = ["QUIRKS", "SEEN_ON", "Quirk", "Site", "quirks_of", "warnings_at"]

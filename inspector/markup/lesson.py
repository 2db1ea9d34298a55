"""An operator's lesson, with the numbers of one node put in."""

from inspect import cleandoc

from engine.execution.debugger import Debugger
from engine.explain.trail import arithmetic
from engine.model.model import Model
from engine.opdef.aliases import aliases_of
from engine.ops import OPERATORS
from engine.quirks import quirks_of
from engine.quirks.table import Quirk
from engine.teaching.script import numpy_script
from inspector.markup.tags import Html, inline, joined, prose, table, tag


def summary(kind: str) -> Html:
    return prose(cleandoc(OPERATORS[kind].__doc__ or ""))


def shape_rule(model: Model, node: int) -> Html:
    sums = ((tag("span.muted", step.along), tag("span.sum", step.text)) for step in arithmetic(model, node))
    rule = OPERATORS[model.nodes[node].kind].shape_rule
    return joined(tag("h3", "Shape rule"), tag("p", inline(rule)), table("table", (), sums))


def parameter_meanings(kind: str) -> Html:
    rows = [(tag("code", name), inline(field.doc)) for name, field in OPERATORS[kind].parameters.items()]
    return joined(rows and (tag("h3", "Parameters"), table("table.ruled", (), rows)))


def in_numpy(kind: str, debugger: Debugger | None = None, node: int | None = None) -> Html:
    """On the node's own numbers if a debugger is given, and else on the example's."""
    names: dict[str, list[str]] = {}
    for alias in aliases_of(OPERATORS[kind]):
        names.setdefault(alias.framework, []).append(alias.name)
    elsewhere = "; ".join(f"{framework} {', '.join(own)}" for framework, own in names.items())
    return joined(
        tag("h3", "In numpy" if debugger else "An example in numpy"),
        tag("pre", numpy_script(kind, debugger, node)),
        elsewhere and tag("p.muted", f"Elsewhere: {elsewhere}"),
    )


def runtime_differences(kind: str) -> Html:
    rows = [_difference(quirk) for quirk in quirks_of(kind)]
    return joined(tag("h3", "Where the real runtime differs"), rows or tag("p.muted", "No difference is known."))


def _difference(quirk: Quirk) -> Html:
    return tag(
        "p",
        f"If the node {quirk.when}, the runtime ({quirk.where}) {quirk.runtime}. ",
        quirk.way_round and tag("span.muted", f"{quirk.way_round}."),
    )


def lesson(model: Model, node: int) -> Html:
    kind = model.nodes[node].kind
    if kind not in OPERATORS:
        return tag("p.muted", f"The engine does not compute {kind}, so it has no lesson.")
    return joined(
        summary(kind), shape_rule(model, node), parameter_meanings(kind), in_numpy(kind), runtime_differences(kind)
    )

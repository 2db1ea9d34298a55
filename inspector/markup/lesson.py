"""An operator's lesson, with the numbers of one node put in."""

from inspect import cleandoc

from engine.explain.trail import arithmetic
from engine.model.model import Model
from engine.ops import OPERATORS
from engine.quirks import quirks_of
from engine.quirks.table import Quirk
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


def in_numpy(kind: str) -> Html:
    definition = OPERATORS[kind]
    elsewhere = definition.aliases and tag("p.muted", f"Elsewhere: {definition.aliases}")
    return joined(tag("h3", "In numpy"), tag("pre", cleandoc(definition.numpy)), elsewhere)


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

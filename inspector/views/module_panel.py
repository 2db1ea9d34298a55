"""What a module takes, gives and costs, and what is wrong inside it."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from engine.analysis.costs import Costs
from engine.analysis.modules import Module
from engine.base.errors import counted
from engine.inference.report import grouped
from engine.model.model import Model
from inspector.markup.controls import bar, button
from inspector.markup.node import heading
from inspector.markup.tags import Html, joined, node_link, table, tag
from inspector.node_table import COST_TITLES, cost_words
from inspector.state.outline import Outline
from inspector.state.places import is_output, tensor_of
from inspector.state.session import Session
from inspector.views.folding import select_module, toggle_module
from inspector.wording import dtype_of, others, sizes, tail

_MOST_ROWS = 12
_WORST_FIRST = ("wrong", "blocked", "unverified", "deferred")


class Ends(NamedTuple):
    """Tensors. The main input and output come first."""

    inputs: list[int]
    outputs: list[int]


def ends(outline: Outline, module: Module) -> Ends:
    """What crosses a module's border, apart from constants and shape arithmetic."""
    model, arithmetic = outline.model, outline.tree.arithmetic
    if module.kind == "ports":
        tensors = [tensor_of(box) for box in module.nodes]
        return Ends([], tensors) if is_output(module.nodes[0]) else Ends(tensors, [])
    inside, results = set(module.computing), set(model.output_indices)
    read: dict[int, None] = {}
    made = []
    for node in map(model.nodes.__getitem__, module.computing):
        for tensor in node.inputs:
            maker = model.producers.get(tensor)
            if maker not in inside and maker not in arithmetic and model.tensors[tensor].data is None:
                read[tensor] = None
        for tensor in node.outputs:
            readers = model.consumers.get(tensor, ())
            if tensor in results or not readers or any(r not in inside and r not in arithmetic for r in readers):
                made.append(tensor)
    return Ends(list(read), made[::-1])


def total(costs: Costs, module: Module, field: str) -> tuple[float, bool]:
    """The sum of what is known, and whether that is all."""
    values = [(cost := costs.nodes.get(node)) and getattr(cost, field) for node in module.computing]
    return sum(filter(None, values)), None not in values


def contents(module: Module) -> str:
    if module.kind == "ports":
        return ""
    arithmetic = len(module.nodes) - len(module.computing)
    more = f", and {arithmetic:,} of shape arithmetic" if arithmetic else ""
    return counted(len(module.computing), "node") + more


def panel(session: Session, module: Module, buttons: Html | None) -> Html:
    outline, report = session.folds.outline(session.model), session.observed
    inside = set(module.nodes)
    found = [found for found in (*report.diagnostics, *session.failure) if found.node_index in inside]
    statuses = {resolved.status for node in inside if (resolved := report.nodes.get(node))}
    if any(diagnostic.severity == "error" for diagnostic in found):
        statuses.add("wrong")
    worst = next((status for status in _WORST_FIRST if status in statuses), "fine")
    notes = (
        tag(
            f"div.note.{first.severity}",
            node_link(tail(first.node or "", 40), first.node_index),
            " ",
            first.message.removeprefix(first.node or ""),
            len(group) > 1 and tag("div.muted", others(group)),
        )
        for group in sorted(grouped(found), key=lambda group: group[0].severity != "error")[:_MOST_ROWS]
        if (first := group[0]).severity != "info"
    )
    is_open = module.key in session.folds.opened(session.model)
    way = (
        joined(tag("button.link", outer.name, act=select_module(), value=outer.key), " › ")
        for outer in module.lineage[1:-1]
    )
    controls = bar(
        tag("span.muted", way, contents(module)),
        tag("span.grow"),
        buttons,
        module.parent and button("Fold" if is_open else "Unfold", toggle_module(), "unfold", value=module.key),
        style="small",
    )
    return joined(
        heading(module.name, _kind(session.model, module), worst),
        controls,
        notes,
        _tensors(session, ends(outline, module)),
        module.kind != "ports" and (_costs(session.costs, module), _operators(outline.model, module.computing)),
    )


def _kind(model: Model, module: Module) -> str:
    """Modules are not made again after an edit of a parameter."""
    if module.repeats == 1:
        return "module"
    edited = not {edit.target for edit in model.edits if edit.on == "node"}.isdisjoint(module.nodes)
    return f"{module.repeats:,} blocks, with edits" if edited else f"{module.repeats:,} identical blocks"


def _tensors(session: Session, crossing: Ends) -> Html:
    model, rows = session.model, []
    for role, tensors in zip(("input", "output"), crossing):
        for index in tensors[:_MOST_ROWS]:
            spec, name, maker = session.observed.specs[index], model.tensors[index].name, model.producers.get(index)
            act = ("input", index) if maker is None else ("node", maker)
            shape = tag("span.shape", sizes(spec.dims if spec and spec.trust != "blocked" else None))
            link = tag("button.link", tail(name, 48), act=act, title=name)
            rows.append([tag("span.muted", role), link, dtype_of(spec) if spec else "?", shape])
        if len(tensors) > _MOST_ROWS:
            rows.append(["", tag("span.muted", f"and {len(tensors) - _MOST_ROWS:,} more"), "", ""])
    return table("table.tensors", ("", "tensor", "dtype", "shape"), rows)


def _costs(costs: Costs, module: Module) -> Html:
    rows = []
    for field in ("parameters", "multiply_adds", "activation_bytes", "seconds"):
        (value, complete), whole = total(costs, module, field), getattr(costs.total, field)
        if value:
            share = f"{min(value / whole, 1):.0%}" if whole and field not in costs.partial else ""
            rows.append([COST_TITLES[field], ("" if complete else "≥ ") + cost_words(field, value), share])
    return joined(rows and table("table.ruled", ("cost", "", "of the model"), rows))


def _operators(model: Model, nodes: Iterable[int]) -> Html:
    counts = Counter(model.nodes[node].kind for node in nodes).most_common(_MOST_ROWS)
    return tag("p.muted", " · ".join(f"{count:,} {kind}" for kind, count in counts))

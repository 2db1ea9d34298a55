"""What is known of one node: its tensors, and its parameters as stored and as populated."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from engine.base.errors import Diagnostic
from engine.inference.precision import quant_params_of
from engine.inference.report import Report
from engine.inference.stages import Resolved
from engine.ir.graph import Node
from engine.ir.spec import Spec
from engine.model.model import Model
from engine.ops import OPERATORS
from inspector.findings import size_verdict
from inspector.markup.tags import Html, joined, table, tag
from inspector.wording import dtype_of, quant_params_words, sizes, tail, value_words

_MOST_TENSORS = 40
_STATUS_WORDS = {
    "fine": "shapes pass",
    "wrong": "error",
    "deferred": "deferred until a run",
    "blocked": "blocked by an earlier error",
    "unverified": "not computed, unverified",
}


def run_verdict(report: Report, failure: Sequence[Diagnostic]) -> str:
    """The check's verdict, unless the shapes pass and that would mislead."""
    return (
        f"run stopped at {failure[0].node or 'the graph'}"
        if failure and not report.errors
        else size_verdict(report) or report.verdict
    )


def heading(name: str, kind: str, status: str, words: str | None = None) -> Html:
    chip = tag(f"span.chip.{status}", words or _STATUS_WORDS[status])
    return tag("header", tag("h2", name, title=name), tag("span.kind", kind), chip)


def input_roles(resolved: Resolved) -> list[str]:
    definition, count = OPERATORS.get(resolved.node.kind), len(resolved.node.inputs)
    return definition.input_names(count) if definition else [f"input{place}" for place in range(count)]


def read_by(resolved: Resolved) -> list[tuple[str, Spec]]:
    """The inputs with their roles, as the tensors that the node names: an argument's spec is that of its caller."""
    own = (spec._replace(tensor=index) for spec, index in zip(resolved.inputs, resolved.node.inputs))
    return list(zip(input_roles(resolved), own))


def tensor_table(model: Model, inputs: list[tuple[str, Spec]], outputs: list[Spec]) -> Html:
    """Each tensor's stored shape beside the inferred one, whose sizes can be asked why."""
    rows = [_tensor_row(model, role, spec, incoming=True) for role, spec in inputs[:_MOST_TENSORS]]
    rows += [_tensor_row(model, "output", spec, incoming=False) for spec in outputs[:_MOST_TENSORS]]
    hidden = len(inputs) + len(outputs) - len(rows)
    headings = ("", "tensor", "dtype", "layout", "stored", "inferred")
    return joined(table("table.tensors", headings, rows), hidden > 0 and tag("p.muted", f"and {hidden:,} more"))


def _tensor_row(model: Model, role: str, spec: Spec, incoming: bool) -> list[Html | str]:
    stored = model.stored(spec.tensor).shape
    maker = model.producers.get(spec.tensor) if incoming else None
    name = model.tensors[spec.tensor].name
    act = ("node", maker) if maker is not None else ("input", spec.tensor)
    linked = maker is not None or (incoming and spec.tensor in model.input_indices)
    label = tag("button.link" if linked else "span", tail(name, 36), act=act if linked else None, title=name)
    differs = stored is not None and spec.dims is not None and stored != spec.dims and min(stored, default=0) >= 0
    return [
        tag("span.muted", role),
        label,
        dtype_of(spec),
        spec.letters or "–",
        tag("span.shape.stale" if differs else "span.shape.muted", "–" if stored is None else sizes(stored)),
        _askable(spec),
    ]


def _askable(spec: Spec) -> Html:
    if not spec.dims:
        return tag("span.shape", "scalar" if spec.dims == () else "blocked" if spec.trust == "blocked" else "deferred")
    parts = [
        joined(axis > 0 and "×", tag("button.size", size, act=("why", spec.tensor, axis), title="Why this size?"))
        for axis, size in enumerate(spec.dims)
    ]
    return tag("span.shape", parts, spec.trust == "unverified" and tag("div.muted", "unverified"))


def _held_values(model: Model, node: Node, read: Collection[str]) -> dict[str, str]:
    """In words: the node's attributes, and those of the parameters in `read` that are its inputs."""
    held = {name: value_words(value) for name, value in node.attributes.items() if name != "attr"}
    held |= {name: value_words(value) for name, value in node.attributes.get("attr", ())}
    for name, parameter in model.knobs(node.index).items():
        if parameter.position is not None and parameter.home != "absent" and name in read:
            value = "computed" if parameter.home == "computed" else value_words(parameter.value)
            held[name] = f"{value} (input {parameter.position})"
    return held


class Stages(NamedTuple):
    """One parameter in words. Each is empty where the parameter has no such value."""

    stored: str  # in the file
    held: str  # after the edits
    populated: str


def parameter_stages(model: Model, resolved: Resolved) -> dict[str, Stages]:
    node, populated = resolved.node, resolved.op.populated if resolved.op else {}
    held, in_file = _held_values(model, node, populated), model.original.nodes.get(node.index)
    stored = _held_values(model.original, in_file, populated) if in_file and in_file.kind == node.kind else {}
    return {
        name: Stages(
            stored.get(name, ""), held.get(name, ""), value_words(populated[name]) if name in populated else ""
        )
        for name in dict.fromkeys([*populated, *held, *stored])
    }


def stage_cells(stages: Stages) -> Html:
    """The stored value is coloured if an edit has replaced it, and the populated one bold if it was worked out."""
    stored, held, populated = stages
    return tag(
        "span.stages",
        tag("span.value.muted" if stored == held else "span.value.edited", stored or "–", title=stored),
        tag("span.value" if held.startswith(populated) else "b.value", populated or "–", title=populated),
    )


def also_populated(stages: Mapping[str, Stages]) -> Html | None:
    """The values that have no control, in one paragraph."""
    entries = [
        joined(tag("span.shape", f"{name} ", tag("b", found.populated or found.held or "removed")), " ")
        for name, found in stages.items()
    ]
    return tag("p.derived", "Also populated: ", entries) if entries else None


def stage_captions() -> Html:
    stored = tag("span", "stored", title="As the file has it, before your edits")
    populated = tag("span", "populated", title="As the kernel uses it. A bold value is worked out, or is a default.")
    return tag("div.row.captions", tag("div", "parameter"), tag("span.stages", stored, populated))


def quantisation_table(model: Model, resolved: Resolved) -> Html:
    tensors = [*read_by(resolved), *(("output", spec) for spec in resolved.outputs)][:_MOST_TENSORS]
    rows = [
        (role, quant_params_words(quant_params))
        for role, spec in tensors
        if (quant_params := quant_params_of(model, spec.tensor))
    ]
    return joined(
        rows and (tag("h3", "Quantisation: real = (raw − zero point) × scale"), table("table.ruled", (), rows))
    )

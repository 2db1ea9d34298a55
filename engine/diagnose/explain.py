"""A diagnostic with its numbers lined up and traced, all read from the facts of the broken rule."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.diagnose.derive import Deriver
from engine.diagnose.formulas import origins, parts, written
from engine.diagnose.layouts import mixups
from engine.diagnose.stored import Departure, at_stored_size, departures, fits, stored_shape
from engine.diagnose.tracing import Source, size, traced
from engine.diagnose.trail import Step, Trail, follow, last_change, parameters_among, size_title
from engine.diagnose.values import flat
from engine.dim import Dim
from engine.errors import Diagnostic, Violation, phrase
from engine.knobs import Knob
from engine.model import Model
from engine.spec import Spec
from engine.stages import Resolved

_MOST_ROWS = 6
_ENTRY_NAMES = {"spatial": ("H", "W"), "sides": ("top", "bottom", "left", "right")}


class Row(NamedTuple):
    """A shape or a parameter, to be drawn under the others."""

    label: str
    node: int | None  # that makes the tensor or has the parameter; None for an input or a constant
    tensor: int | None  # None for a parameter
    sizes: tuple[Any, ...]
    axis_names: tuple[str, ...]  # one per size; empty strings where they have no names
    offset: int  # blank columns before the first size
    marked: tuple[int, ...]  # places in `sizes`
    field: str | None = None  # the parameter's name


class Explanation(NamedTuple):
    diagnostic: Diagnostic
    rows: list[Row]
    trails: list[Trail]
    nodes: frozenset[int]  # on any trail, with the failing node
    tensors: frozenset[int]
    departure: Departure | None  # the first node upstream to leave its stored shape, if the inputs have theirs
    hints: list[str]


def explain(model: Model, diagnostic: Diagnostic) -> Explanation:
    """Takes any diagnostic. One that is not about shapes or dtypes has rows at most."""
    derive = Deriver(model)
    resolved = None if diagnostic.node_index is None else derive.report.nodes.get(diagnostic.node_index)
    if resolved is None:
        return Explanation(diagnostic, [], [], frozenset(), frozenset(), None, [])
    index, wrong = resolved.node.index, diagnostic.severity == "error" and resolved.status == "wrong"
    above = upstream(derive, index)
    left = (found for found in departures(model, derive.report) if found.node in above)
    departure = next(left, None) if wrong and at_stored_size(model) else None
    notable = {edit.target for edit in model.edits if edit.on == "node"} | ({departure.node} if departure else set())

    facts = _traced_facts(resolved, diagnostic) if wrong else {}
    numbers = _conflicting(facts)
    trails = [trail for name, n in numbers.items() for trail in _trails(derive, resolved, name, n, notable)]
    named = [fact for fact in facts.values() if isinstance(fact, Spec) and fact.dims is not None]
    marks = {source for number in numbers.values() for source in origins(number)}
    if any(isinstance(fact, np.dtype) for fact in facts.values()):
        trails += [last_change(derive, spec, "dtype", lambda x: x.dtype) for spec in named]
    elif all(source.kind == "setting" for source in marks):
        trails += [last_change(derive, spec, "rank", lambda x: x.rank) for spec in named]

    listed = [source for fact in facts.values() if type(fact) in (tuple, list) for n in fact for source in origins(n)]
    rows = _rows(derive, resolved, named, marks, listed)
    nodes = frozenset({index}).union(*(trail.nodes for trail in trails))
    tensors = frozenset[int]().union(*(trail.tensors for trail in trails))
    return Explanation(diagnostic, rows, trails, nodes, tensors, departure, _hints(model) if wrong else [])


def upstream(derive: Deriver, node: int) -> dict[int, int]:
    """The node and all that feed it, nearest first, with their distance from it."""
    distances, queue = {node: 0}, [node]
    for index in queue:
        resolved = derive.report.nodes[index]
        for spec in (*resolved.inputs, *filter(None, derive.returned(resolved))):
            maker = derive.model.producers.get(spec.tensor)
            if maker is not None and maker not in distances and maker in derive.report.nodes:
                distances[maker] = distances[index] + 1
                queue.append(maker)
    return distances


def _traced_facts(resolved: Resolved, diagnostic: Diagnostic) -> Mapping[str, Any]:
    outcome = traced(resolved) if resolved.op else []
    if isinstance(outcome, Violation):
        unsaid = {
            name for name, n in outcome.facts.items() if isinstance(n, Dim) and f"{{{name}}}" not in outcome.template
        }
        return {name: fact for name, fact in outcome.facts.items() if name not in unsaid}
    # The operator's own rules hold, so its result is impossible: a size is negative, or all together are too large.
    sizes = [number for shape in outcome for number in shape or ()]
    faulty = [number for number in sizes if number < 0] or sorted(sizes)[-1:] * (diagnostic.rule == "too-large")
    return {"size": faulty[0]} if faulty else diagnostic.facts


def _conflicting(facts: Mapping[str, Any]) -> dict[str, Dim]:
    """The traced numbers in the message, without those that are only terms of another."""
    numbers = {name: fact for name, fact in facts.items() if isinstance(fact, Dim)}
    if not any(source.kind != "setting" for number in numbers.values() for source in origins(number)):
        shapes = [fact for fact in facts.values() if type(fact) is tuple]
        if len(shapes) == 2 and len(shapes[0]) == len(shapes[1]):
            pair = next((pair for pair in zip(*shapes) if pair[0] != pair[1]), ())
            numbers |= {name: n for name, n in zip(("size", "other size"), pair) if isinstance(n, Dim)}
    terms = {id(part) for number in numbers.values() for part in parts(number) if part is not number}
    distinct = {id(number): name for name, number in numbers.items() if id(number) not in terms}
    return {name: numbers[name] for name in distinct.values()}


def _trails(derive: Deriver, resolved: Resolved, name: str, number: Dim, notable: set[int]) -> list[Trail]:
    node, sources, formula = resolved.node, origins(number), written(number)
    sized = {s: spec for s in sources if s.kind == "size" and (spec := derive.report.specs[s.owner])}
    parameters = parameters_among(sources)
    text = f"{number} = {formula}" if formula != str(number) else f"{number}"
    if parameters and formula == str(number):
        text += f", written in {parameters[0].field}"
    last = (
        None
        if len(sources) == 1 and formula == str(number) and sized
        else Step(node.index, None, node.name, text, parameters, name)
    )
    if len(sized) == len(sources) > 0:
        # Of the sizes in a product, those that have left the stored shape matter, or else all but the ones.
        stored = {s: stored_shape(derive.model, s.owner) or spec.shape for s, spec in sized.items()}
        moved = [s for s, shape in stored.items() if len(shape) == sized[s].rank and shape[s.place or 0] != sources[s]]
        chosen = moved or [source for source in sized if sources[source] != 1] or list(sized)[:1]
        return [follow(derive, size_title(sized[s], s.place or 0), [s], last, notable) for s in chosen[:_MOST_ROWS]]
    givers = [f"{node.name}.{s.field}" if s.kind == "setting" else str(derive.report.specs[s.owner]) for s in sources]
    title = f"{number} from {' and '.join(list(dict.fromkeys(givers))[:3])}"
    return [follow(derive, title, sources, last, notable)]


def _rows(
    derive: Deriver, resolved: Resolved, named: Sequence[Spec], marks: set[Source], listed: Sequence[Source]
) -> list[Row]:
    model, node, sources = derive.model, resolved.node, sorted({*marks, *listed}, key=str)
    involved = {spec.tensor for spec in named} | {source.owner for source in sources if source.kind == "size"}
    specs = {spec.tensor: spec for spec in resolved.inputs if spec.dims is not None}
    data = {spec.tensor for spec in resolved.op.inputs} if resolved.op else specs
    rows = []
    for spec in [spec for tensor, spec in specs.items() if tensor in (involved or data)][:_MOST_ROWS]:
        marked = tuple(axis for axis in range(spec.rank) if size(spec.tensor, axis) in marks)
        names = tuple(spec.letters or [""] * spec.rank)
        rows.append(Row(spec.origin, model.producers.get(spec.tensor), spec.tensor, spec.shape, names, 0, marked))
    for knob in model.knobs(node.index).values():
        held = resolved.inputs[knob.position] if knob.home == "computed" and knob.position is not None else None
        own = [s for s in sources if s.field == knob.name or (held and s[:2] == ("cell", held.tensor))]
        values = tuple(held.known().ravel().tolist()) if own and held else flat(knob.value) if own else ()
        if values:
            marked = tuple(sorted({source.place or 0 for source in own if source in marks}))
            label = f"{node.name}.{knob.name}"
            rows.append(Row(label, node.index, None, values, _entry_names(knob, values, rows), 0, marked, knob.name))
    return _lined_up(rows)


def _entry_names(knob: Knob, values: tuple[Any, ...], rows: Sequence[Row]) -> tuple[str, ...]:
    axes = rows[0].axis_names[-len(values) :] if rows and knob.role == "per-axis" and len(values) > 1 else ()
    names = _ENTRY_NAMES.get(knob.role, axes)
    return names if len(names) == len(values) else ("",) * len(values)


def _lined_up(rows: Sequence[Row]) -> list[Row]:
    """With the marks in one column if each row has one, else flush right, as broadcasting has it."""
    pivots = [row.marked[0] if all(len(r.marked) == 1 for r in rows) else len(row.sizes) for row in rows]
    return [row._replace(offset=max(pivots) - pivot) for row, pivot in zip(rows, pivots)]


def _hints(model: Model) -> list[str]:
    sentences = {mixup.tensor: mixup.sentence for mixup in mixups(model)}
    for tensor in model.inputs:
        stored, given = model.original.tensors[tensor.index].shape or (), tensor.shape or ()
        if not fits(stored, given):
            sentence = f"{tensor.name} is given as {phrase(given)}, but the model was exported for {phrase(stored)}."
            sentences.setdefault(tensor.index, sentence)
    return list(sentences.values())

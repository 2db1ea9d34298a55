"""A diagnostic with its numbers lined up and traced, all read from the facts of the broken rule."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from engine.base.dim import Dim
from engine.base.errors import Diagnostic, Violation, phrase
from engine.explain.derive import Deriver
from engine.explain.formulas import origins, parts, written
from engine.explain.layouts import mixups
from engine.explain.rows import MOST_ROWS, rows_of
from engine.explain.rows import ShapeRow as ShapeRow
from engine.explain.stored import Departure, at_stored_size, departures, stored_shape
from engine.explain.tracing import Source, traced
from engine.explain.trail import Step, Trail, follow, last_change, parameters_among, size_title
from engine.explain.values import Clues, refitted
from engine.inference.infer import check
from engine.inference.stages import Resolved
from engine.ir.graph import fits
from engine.ir.spec import Spec
from engine.model.model import Model
from engine.model.parameters import flat

_AGREEMENTS = ("broadcast", "same-shape", "inner-size")  # rules that two sizes be equal


class Explanation(NamedTuple):
    diagnostic: Diagnostic
    rows: list[ShapeRow]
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
    innocent = _innocent(model, resolved, numbers)
    trails = [trail for name, n in numbers.items() for trail in _trails(derive, resolved, name, n, notable, innocent)]
    named = [fact for fact in facts.values() if isinstance(fact, Spec) and fact.dims is not None]
    marks = {source for number in numbers.values() for source in origins(number)}
    if any(isinstance(fact, np.dtype) for fact in facts.values()):
        trails += [last_change(derive, spec, "dtype", lambda x: x.dtype) for spec in named]
    elif all(source.kind == "setting" for source in marks):
        trails += [last_change(derive, spec, "rank", lambda x: x.rank) for spec in named]

    listed = [source for fact in facts.values() if type(fact) in (tuple, list) for n in fact for source in origins(n)]
    rows = rows_of(derive, resolved, named, marks - innocent, [*listed, *innocent])
    nodes = frozenset({index}).union(*(trail.nodes for trail in trails))
    tensors = frozenset[int]().union(*(trail.tensors for trail in trails))
    hints = [*_hints(model), *_built_in(derive, trails if diagnostic.rule in _AGREEMENTS else [])] if wrong else []
    return Explanation(diagnostic, rows, trails, nodes, tensors, departure, hints)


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


def _factors(number: Dim) -> dict[Source, int]:
    """The sources of a product of several sizes or settings; none for any other number."""
    is_product = all(getattr(part, "formula", "") in ("", "{} * {}") for part in parts(number))
    return origins(number) if is_product and len(origins(number)) > 1 else {}


def _innocent(model: Model, resolved: Resolved, numbers: Mapping[str, Dim]) -> set[Source]:
    """The factors of two counts of cells that are not why they differ, as far as that can be told."""
    found: set[Source] = set()
    for number, other in permutations(numbers.values()) if len(numbers) == 2 else ():
        factors, spare, unmatched = _factors(number), Counter(origins(other).values()), []
        for source, value in factors.items():
            spare[value] -= 1
            unmatched += [source] * (value != 1 and spare[value] < 0)
        moved = [source for source, value in factors.items() if _meant(model, resolved, source) not in (None, value)]
        misfits = [source for source in unmatched if factors[source] and other % factors[source]]
        found |= factors.keys() - (moved or misfits or unmatched or [s for s in factors if factors[s] != 1] or factors)
    return found


def _meant(model: Model, resolved: Resolved, source: Source) -> int | None:
    """What a size was when the model was exported, or what an entry of a target would be if it had followed."""
    exported, place = check(model.original).nodes.get(resolved.node.index), source.place or 0
    old = exported.inputs[0].dims if exported and exported.inputs and exported.status == "fine" else None
    new = resolved.inputs[0].dims
    if source.kind == "size":
        old = stored_shape(model, source.owner) or old
        known = source.owner == resolved.inputs[0].tensor and old and new and len(old) == len(new)
        return old[place] if old and known else None
    parameter = model.knobs(resolved.node.index).get(source.field)
    if not (parameter and exported and old and new):
        return None
    clues = Clues((), (), (), new, exported.outputs[0].dims, old)
    return next((target[place] for target in refitted(flat(parameter.value), clues)), None)


def _trails(
    derive: Deriver, resolved: Resolved, name: str, number: Dim, notable: set[int], innocent: set[Source]
) -> list[Trail]:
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
        chosen = [s for s in sized if s not in innocent and sources[s] != 1] or [s for s in sized if s not in innocent]
        return [follow(derive, size_title(sized[s], s.place or 0), [s], last, notable) for s in chosen[:MOST_ROWS]]
    givers = [f"{node.name}.{s.field}" if s.kind == "setting" else str(derive.report.specs[s.owner]) for s in sources]
    title = f"{number} from {' and '.join(list(dict.fromkeys(givers))[:3])}"
    return [follow(derive, title, sources, last, notable)]


def _built_in(derive: Deriver, trails: Sequence[Trail]) -> list[str]:
    """Where a size that follows an input meets one that a constant fixes, such as a table of positions."""
    model, sentences = derive.model, []
    sizes = [[source for source in trail.sources if source.kind == "size"] for trail in trails]
    inputs = [{source.owner for source in sources} & set(model.input_indices) for sources in sizes]
    changed = [i for i in sorted(set().union(*inputs)) if model.tensors[i].shape != model.original.tensors[i].shape]
    for sources, own in zip(sizes, inputs) if changed else ():
        held = [source for source in sources if not derive.flows(source)]
        if len(held) == 1 and not own and len({derive(source).value for source in sources}) == 1:
            table, name = model.tensors[held[0].owner], model.tensors[changed[0]].name
            sentences.append(
                f"The {derive(held[0]).value} is built into the model: the constant {table.name} has the shape"
                f" {phrase(table.shape)}, whatever the size of {name}."
            )
    return sentences[:1]


def _hints(model: Model) -> list[str]:
    sentences = {mixup.tensor: mixup.sentence for mixup in mixups(model)}
    for tensor in model.inputs:
        stored, given = model.original.tensors[tensor.index].shape or (), tensor.shape or ()
        if not fits(given, stored):
            sentence = f"{tensor.name} is given as {phrase(given)}, but the model was exported for {phrase(stored)}."
            sentences.setdefault(tensor.index, sentence)
    return list(sentences.values())

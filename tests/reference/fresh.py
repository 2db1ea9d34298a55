"""Seeded models that nobody has recorded, and what the real runtime makes of them."""

import io
import json
import zipfile
from collections import defaultdict
from contextlib import suppress
from random import Random
from typing import NamedTuple

import numpy as np

import engine
import sample_models
from benchmarks import runtime
from benchmarks.recipes import built, mapped, reshaped
from engine.model.parameters import flat
from engine.opdef.samples import Sample
from engine.sizing.assumed import assumed_shapes
from inspector.wording import edit_words
from tests.recorded import Case, assert_agree

TOLERANCE = 1e-4
_DRAWS = 30  # per model that is wanted
_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 33)  # round the widths of the runtime's vector loops


class Fresh(NamedTuple):
    group: str
    note: str
    content: bytes
    inputs: list


def _resized(kind, rng):
    """Sizes that are equal in the example stay equal, and floats keep their range."""
    sizes = defaultdict(lambda: rng.choice([None, rng.choice(_SIZES)]))
    recipe = reshaped(kind, lambda shape: tuple((size > 0 and sizes[size]) or size for size in shape))

    def refilled(sample):
        if sample.dtype != "float32" or sample.constant or rng.random() < 0.3:
            return sample
        old = sample.array()
        old = old[np.isfinite(old)]
        values = np.random.default_rng(rng.getrandbits(32)).uniform(old.min(), old.max(), 997)
        return sample._replace(pattern="listed", numbers=tuple(values))

    return mapped(recipe, refilled)


def _other_value(parameter, rng):
    if parameter.choices:
        return rng.choice(parameter.choices)
    if parameter.type == "bool":
        return not parameter.value
    entries = list(flat(parameter.value))
    if parameter.role == "permutation":
        return rng.sample(entries, len(entries))
    place = rng.randrange(len(entries))
    entries[place] += rng.choice([-2, -1, 1, 1, 2]) * (0.25 if isinstance(entries[place], float) else 1)
    return entries


def _edited(model, rng):
    """One parameter is changed on the loaded file, so that saving has to splice it in."""
    parameters = [
        (node, parameter)
        for node in model.nodes
        for parameter in model.knobs(node.index).values()
        if parameter.used and parameter.doc and flat(parameter.value) and parameter.type != "string"
    ]
    if not parameters:
        return model
    node, parameter = rng.choice(parameters)
    return model.edit(node.index, **{parameter.name: _other_value(parameter, rng)})


def _drawn(group, start, count, seed):
    """Distinct models that the engine runs: the others are refused, and so never give a wrong value."""
    rng, found = Random(f"{group} {seed}"), {}
    for _ in range(count * _DRAWS):
        with suppress(engine.UsageError, engine.ModelError):
            model, inputs = start(rng)
            for _ in range(rng.choice([0, 1, 1, 2]) if found else 0):
                model = _edited(model, rng)
            if not all(y.size for y in engine.run(model, inputs)):
                continue  # the runtime's Python binding crashes on reading an empty output
            edits = "".join(f", {edit.name} {edit_words(edit)}" for edit in model.edits)
            content = engine.to_bytes(model)
            found[content] = Fresh(group, f"Inputs {[list(x.shape) for x in inputs]}{edits}.", content, inputs)
        if len(found) == count:
            break
    return list(found.values())


def from_example(kind, count, seed):
    def start(rng):
        model, inputs = built(kind, _resized(kind, rng))
        return engine.load(engine.to_bytes(model)), inputs

    return _drawn(kind, start, count, seed)


def inputs_for(model, seed):
    return [Sample(x.shape, x.dtype.name, "random").array(seed + x.index) for x in model.inputs]


def from_sample(name, count, seed):
    """A broken sample starts from one of its fixes, and gives no models if no edit mends it."""
    model = engine.load(sample_models.path(name))
    model = model.resize(assumed_shapes(model))
    working = [fix.model for fix in engine.suggest(model)] if engine.check(model).errors else [model]

    def start(rng):
        model = rng.choice(working)
        return model, inputs_for(model, rng.getrandbits(32))

    return _drawn(f"sample-{name}", start, count, seed) if working else []


def cases(models):
    """Each with the runtime's verdict. Where that differs from the engine's result, the engine has to flag it."""
    loaded = [engine.load(fresh.content) for fresh in models]
    answers = runtime.ask([(model, fresh.inputs) for model, fresh in zip(loaded, models)], seconds=2)
    for number, (fresh, model, answer) in enumerate(zip(models, loaded, answers)):
        row = {"name": f"{number:03}", "expect": "match", "runtime": answer.verdict, "note": fresh.note}
        arrays = {f"in{place}": x for place, x in enumerate(fresh.inputs)}
        try:
            assert answer.verdict == "ok", answer.log or "It logs nothing."
            assert len(answer.outputs) == len(model.outputs), "The number of outputs differs."
            assert_agree(engine.run(model, fresh.inputs), answer.outputs, TOLERANCE)
            row["tolerance"] = TOLERANCE
            arrays |= {f"out{place}": y for place, y in enumerate(answer.outputs)}
        except AssertionError as difference:
            why = " ".join(str(difference).split())[:200] or "Shapes or types differ."
            row |= {"expect": "flag", "note": f"{fresh.note} Runtime {answer.verdict}: {why}"}
            if [node.name for node in model.nodes if node.name != "spare"] == [fresh.group]:
                row["node"] = fresh.group
        np.savez(packed := io.BytesIO(), **arrays)
        yield Case(f"{fresh.group}/{row['name']}", row, fresh.content, packed.getvalue())


def record(archive, group):
    """Add one group of cases to an archive, in the form that `tests.recorded` reads."""
    folder = group[0].label.rpartition("/")[0]
    with zipfile.ZipFile(archive, "a", zipfile.ZIP_DEFLATED) as packed:
        assert f"{folder}/cases.json" not in packed.namelist(), f"{archive} has {folder} already: name a new archive."
        packed.writestr(f"{folder}/cases.json", json.dumps([case.row for case in group], indent=0))
        for case in group:
            packed.writestr(f"{case.label}.ms", case.content)
            packed.writestr(f"{case.label}.npz", case.arrays)

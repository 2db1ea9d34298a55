"""Seeded sequences of edits of every kind."""

from contextlib import suppress

import numpy as np

import engine
from engine.model.parameters import flat
from engine.sizing.assumed import at_assumed_sizes


def results(model):
    """The specs of the tensors that nodes make, as far as they are arrays of known shape."""
    report = engine.check(at_assumed_sizes(model))
    outputs = (spec for node in report.nodes.values() for spec in node.outputs)
    return [spec for spec in outputs if spec.trust == "inferred" and spec.dims is not None and spec.dtype != object]


def _pick(random, options):
    if not options:
        raise engine.UsageError("nothing to work on")
    return random.choice(options)


def _data(model, random):
    return _pick(random, [spec for spec in results(model) if spec.dims and spec.dtype in ("float32", "int8")])


def _fresh(model):
    return f"new{model.nodes.next_index}"


def _insert_after(model, random):
    after = _data(model, random).tensor
    return model.insert("Activation", _fresh(model), after=after, activation_type=random.choice(["RELU", "RELU6"]))


def _insert_before(model, random):
    spec = _data(model, random)
    reader = model.nodes[_pick(random, model.consumers.get(spec.tensor, []))]
    if spec.dtype != "float32":
        return model.insert(
            "Reshape", _fresh(model), before=(reader.index, reader.inputs.index(spec.tensor)), shape=spec.dims
        )
    factor = np.float32(random.uniform(0.5, 1.5))
    return model.insert("MulFusion", _fresh(model), factor, before=(reader.index, reader.inputs.index(spec.tensor)))


def _of_kind(model, random, *kinds):
    return _pick(random, [node for node in model.nodes if node.kind in kinds])


def _replace(model, random):
    node = _of_kind(model, random, "Activation", "AddFusion", "MaxPoolFusion")
    if node.kind == "Activation":
        return model.replace(node.index, "Activation", activation_type="RELU6")
    return model.replace(node.index, {"AddFusion": "SubFusion", "MaxPoolFusion": "AvgPoolFusion"}[node.kind])


def _remove(model, random):
    return model.remove(_of_kind(model, random, "Activation", "Softmax", "LayerNormFusion", "AddFusion").index)


def _connect(model, random):
    spec = _data(model, random)
    reader = model.nodes[_pick(random, model.consumers.get(spec.tensor, []))]
    alike = [other.tensor for other in results(model) if (other.dims, other.dtype) == (spec.dims, spec.dtype)]
    return model.connect(reader.index, reader.inputs.index(spec.tensor), random.choice(alike))


def _mark(model, random):
    return model.with_outputs([*model.output_indices, _data(model, random).tensor])


def _unmark(model, random):
    return model.with_outputs(model.output_indices[1:])


def _cut_after(model, random):
    return model.extract(outputs=[max(_data(model, random).tensor for _ in range(3))])


def _cut_before(model, random):
    return model.extract(inputs=[_data(model, random).tensor])


def _freeze(model, random):
    """A computed parameter gets the value that it has at the present size."""
    specs = engine.check(at_assumed_sizes(model)).specs
    computed = [(node, p) for node in model.nodes for p in model.knobs(node.index).values() if p.home == "computed"]
    node, parameter = _pick(random, computed)
    spec = specs[node.inputs[parameter.position]]
    return model if spec is None or spec.value is None else model.edit(node.index, **{parameter.name: spec.value})


def _set(model, random):
    """Mostly on a node that has been edited, so that edits override one another."""
    edited = [edit.target for edit in model.edits if edit.on == "node" and edit.target in model.nodes.indices]
    node = _pick(random, edited if edited and random.random() < 0.7 else list(model.nodes.indices))
    parameter = _pick(random, list(model.knobs(node).values()))
    entries = flat(parameter.value)
    if parameter.home == "constant" and random.random() < 0.3:
        return model.edit(node, **{f"{parameter.name}_dtype": random.choice(["int32", "int64", "float32"])})
    stored = model.original.knobs(node).get(parameter.name) if node in model.original.nodes.indices else None
    numbers = [random.randint(0, 3) for _ in entries or [0]]
    value = random.choice([numbers, [[n] for n in numbers], [numbers], (stored or parameter).value])
    return model.edit(node, **{parameter.name: value})


def _resize(model, random):
    tensor = _pick(random, model.inputs)
    return model.resize({tensor.index: [random.choice([size, size, 2 * abs(size)]) for size in tensor.shape or ()]})


SURGERY = [_insert_after, _insert_before, _replace, _remove, _connect, _mark, _unmark, _cut_after, _cut_before, _freeze]
EVERY_KIND = [*SURGERY, *[_set] * 10, _resize, _resize]


def edited(model, random, count, kinds=EVERY_KIND, accept=lambda model: True):
    """After `count` tries. One that is refused, or finds nothing to work on, is skipped."""
    for _ in range(count):
        with suppress(engine.UsageError):
            trial = random.choice(kinds)(model, random)
            model = trial if accept(trial) else model
    return model

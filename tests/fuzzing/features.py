"""Careless surgery, and the features that search or rewrite, on any model that loads."""

from contextlib import suppress

import numpy as np

import engine
from engine import ModelError, ModelFileError, UsageError
from engine.analysis.accelerators import ACCELERATORS
from engine.files.edits.command import edit_arguments
from engine.files.edits.listing import edits_json, read_edits
from engine.files.file import File
from engine.format.schema import ENUMS, schema_fields
from engine.sizing.assumed import at_assumed_sizes
from tests.fuzzing.damage import REAL, WHOLE
from tests.model import random_edits

REFUSALS = (ModelError, ModelFileError, UsageError)


def _tensor(model, random):
    return random.randrange(len(model.tensors))


def _node(model, random):
    return random.choice([*model.nodes.indices] or [0])


def _value(random):
    whole = random.choice([random.randint(-2, 4)] * 3 + [random.choice(WHOLE)])
    row = [random.randint(-1, 4) for _ in range(random.randrange(5))]
    return random.choice([whole, whole, row, row, [row, row], random.choice(REAL), True, None, "float16"])


def _operand(model, random):
    if random.random() < 0.7:
        return _tensor(model, random)
    shape = [random.randrange(4) for _ in range(random.randrange(5))]
    return np.full(shape, random.randrange(4), random.choice(["float32", "int32", "int64", "int8", "bool"]))


def _operator(model, random):
    """A kind, further inputs and parameters."""
    kind = random.choice(list(engine.operators()))
    fields = [*schema_fields(kind).items()]
    chosen = random.sample(fields, random.randint(0, len(fields)))
    parameters = {n: random.choice([*ENUMS[f.type]]) if f.type in ENUMS else _value(random) for n, f in chosen}
    if random.random() < 0.1:
        parameters[random.choice(["output_scale", "output_count"])] = _value(random)
    return kind, [_operand(model, random) for _ in range(random.choice([0, 0, 1, 2, 3]))], parameters


def _insert(model, random):
    kind, inputs, parameters = _operator(model, random)
    name, before = f"new{model.nodes.next_index}", (_node(model, random), random.randrange(3))
    place = random.choice([{}, {"after": _tensor(model, random)}, {"before": before}])
    return (model.insert if place else model.add)(kind, name, *inputs, **place, **parameters)


def _replace(model, random):
    kind, inputs, parameters = _operator(model, random)
    return model.replace(_node(model, random), kind, inputs or None, **parameters)


def _remove(model, random):
    return model.remove(_node(model, random))


def _connect(model, random):
    return model.connect(_node(model, random), random.randrange(4), _operand(model, random))


def _cut(model, random):
    inputs, outputs = ([_tensor(model, random) for _ in range(random.randrange(3))] for _ in range(2))
    return random.choice([lambda: model.extract(inputs, outputs or None), lambda: model.with_outputs(outputs)])()


def _take_back(model, random):
    return model.without(random.choice(model.edits)) if model.edits else model


CARELESS = [_insert, _insert, _replace, _replace, _remove, _connect, _cut, _take_back]


def operated_on(model, random):
    """With edits that mostly keep it working, or with any at all."""
    kinds = random.choice([random_edits.SURGERY, random_edits.EVERY_KIND, CARELESS, CARELESS + random_edits.SURGERY])
    careful = random.random() < 0.5
    for _ in range(random.choice([1, 2, 4, 8])):
        with suppress(ModelFileError):  # a damaged constant
            model = random_edits.edited(model, random, 1, kinds, lambda m: not (careful and engine.check(m).errors))
    return model


def _sizes(model, random):
    free = {x.index: [random.choice([-1, size]) for size in x.shape or ()] for x in model.inputs}
    with suppress(UsageError):
        model = random.choice([model, model.resize(free)])
    found = engine.sizes(model)
    assert len(found.outputs) == len(model.outputs)
    str((found.conditions, found.rules, found.doubts))


def _other_shapes(model, random):
    def other(size):
        return random.choice([size, size, size, 2 * abs(size), abs(size) + 1, -1, random.choice(WHOLE)])

    return {x.index: [other(size) for size in x.shape or ()] for x in model.inputs if random.random() < 0.8}


def _held_to_its_edits(model, fix):
    """A fix is its edits, has no errors, and can be printed as a command."""
    if fix:
        assert not engine.check(fix.model).errors, fix.description
        assert len(model.apply(fix.edits).nodes) == len(fix.model.nodes)
        edit_arguments(model, fix.edits)


def _retarget(model, random):
    fix = None
    with suppress(*REFUSALS):
        fix = engine.retarget(model, _other_shapes(model, random))
    _held_to_its_edits(model, fix)


def _suggest(model, random):
    with suppress(UsageError):
        model = random.choice([model, model.resize(_other_shapes(model, random))])
    model = at_assumed_sizes(model)
    for fix in engine.suggest(model):
        _held_to_its_edits(model, fix)


def _workaround(model, random):
    _held_to_its_edits(model, engine.workaround(model, random.choice([None, "2.0-x86", "2.7-arm64"])))


def _float16(model, random):
    debugger, fix = engine.Debugger(model, float16=True), None
    engine.audit(debugger)
    with suppress(*REFUSALS), np.errstate(all="ignore"):
        inputs = [debugger.tensor(index) for index in model.input_indices]
        fix = engine.float16_cure(model, [x * x.dtype.type(3e4) if x.dtype.kind == "f" else x for x in inputs])
    _held_to_its_edits(model, fix)


def _accelerators(model, random):
    for accelerator in ACCELERATORS:
        assert engine.placement(model, accelerator).sentence


def _compare(model, random):
    with suppress(*REFUSALS):
        compared = engine.compare_with(model, model.original)
        assert compared.summary
        str(compared.changes)


def _save(model, random):
    """Its list of edits gives the same file."""
    try:
        saved = engine.to_bytes(model)
    except (ModelFileError, UsageError):
        return
    assert len(engine.load(saved).nodes) == len(model.nodes)
    assert engine.to_bytes(model.original.apply(read_edits(File("edits.json", edits_json(model.edits))))) == saved
    edit_arguments(model.original, model.edits)


FEATURES = [_sizes, _retarget, _suggest, _workaround, _float16, _accelerators, _compare, _save]


def use_features(model, random):
    """Gives "errors" or "passes"."""
    for feature in FEATURES:
        feature(model, random)
    return "errors" if engine.check(model).errors else "passes"

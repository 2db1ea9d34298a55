"""What must hold for every operator in the registry."""

import numpy as np
import pytest

import engine
from engine.inference.stages import real_inputs
from engine.ops import OPERATORS

KINDS = engine.operators()
EXACT_FAMILIES = {
    "movement", "shape", "elementwise", "activation", "convolution", "pooling", "resize", "matrix", "reduction",
    "normalisation",
}  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_has_a_lesson(kind):
    definition = OPERATORS[kind]
    assert len(vars(definition).get("__doc__") or "") > 20
    assert definition.shape_rule
    assert all(parameter.doc for parameter in definition.parameters.values())


@pytest.mark.parametrize("kind", KINDS)
def test_example_runs_to_the_inferred_shapes(kind):
    model, inputs = engine.example(kind)
    report = engine.check(model)
    assert not report.errors
    before = [x.copy() for x in inputs]
    for spec, array in zip(report.outputs, engine.run(model, inputs), strict=True):
        assert spec.dtype == array.dtype
        assert spec.shape in (None, array.shape)
    for x, old in zip(inputs, before):
        np.testing.assert_array_equal(x, old)


def _disturbances(array, cell):
    """Other values for one cell, large enough to win a maximum or cross a threshold."""
    if array.dtype == bool:
        return [not array[cell]]
    return [array[cell] + 1, array[cell] - 1, 0, 1000.5, -1000.5, np.nan] if array.dtype.kind == "f" else [0, 1, 2]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if OPERATORS[kind].family not in ("control", "training")])
def test_sources_agree_with_perturbation(kind):
    debugger = engine.Debugger(*engine.example(kind))
    resolved, inputs, outputs = debugger.values(kind)
    op, provenance, shape = resolved.op, debugger.provenance(kind), outputs[0].shape
    data = real_inputs(debugger.sized, resolved, inputs)
    origins = {cell: provenance.behind(cell) for cell in np.ndindex(shape)}
    if op.family in EXACT_FAMILIES:
        assert all(origin.exact for origin in origins.values())

    def first_output(arrays):
        with np.errstate(all="ignore"):
            result = op.compute(*arrays)
        return np.asarray(result[0] if isinstance(result, tuple | list) else result, "f8")

    base = first_output(data)
    for place, position in enumerate(op.positions):
        unexplained = 0
        for cell in np.ndindex(data[place].shape):
            fed = provenance.fed_by(position, cell)[0]
            claimed = np.array([origin.masks[position][cell] for origin in origins.values()]).reshape(shape)
            np.testing.assert_array_equal(fed, claimed)
            changed = np.zeros(shape, bool)
            for value in _disturbances(data[place], cell):
                disturbed = data[place].copy()
                disturbed[cell] = value
                try:
                    result = first_output([*data[:place], disturbed, *data[place + 1 :]])
                except engine.base.errors.Violation:
                    continue
                if result.shape != shape:
                    changed |= claimed
                elif np.isnan(value):  # a product with zero spreads NaN to cells that do not depend on it
                    changed |= claimed & np.isnan(result)
                else:
                    changed |= ~np.isclose(result, base, rtol=1e-5, atol=1e-3, equal_nan=True)
            assert not (changed & ~claimed).any(), f"input {position}, cell {cell} feeds more than is claimed"
            unexplained += (claimed & ~changed).sum()
        total = sum(origin.masks[position].sum() for origin in origins.values())
        # A select or a logical operator may ignore a cell for the values at hand; arithmetic and movement may not.
        ignores = any(x.dtype == bool for x in [*data, outputs[0]]) or outputs[0].dtype.kind != "f"
        if op.family in EXACT_FAMILIES and data[place].dtype.kind == "f":
            assert unexplained <= (total * 3 // 4 if ignores else 0), f"input {position} has cells that feed nothing"

"""The line under the tensors: its arithmetic gives the cell, and its digits tell the values apart."""

import math
import re

import numpy as np
import pytest

import engine
from engine.execution.provenance import numerals
from engine.opdef.samples import Sample, listed
from engine.ops import OPERATORS

NORMS = [kind for kind, definition in OPERATORS.items() if definition.family == "normalisation"]
FUNCTIONS = {"exp": math.exp, "log": math.log, "sqrt": math.sqrt, "abs": abs, "max": max}


def line(kind, cell, **changes):
    debugger = engine.Debugger(*engine.example(kind, {**OPERATORS[kind].example, **changes}))
    return debugger.provenance(kind).behind(cell).sentence


def large_recipe(kind):
    """Groups of more cells than are listed."""
    ones = Sample((12,), pattern="random", constant=True)
    weights = {name: ones for name in ("gamma", "beta") if isinstance(OPERATORS[kind].example.get(name), Sample)}
    shape = (1, 4, 3, 12) if weights or kind == "LRN" else (2, 12)
    wide = {"depth_radius": 6} if kind == "LRN" else {}
    return {**OPERATORS[kind].example, "x": Sample(shape, pattern="random"), **weights, **wide}


@pytest.mark.parametrize(
    ("kind", "large"), [(kind, large) for kind in NORMS for large in (0, 1) if not (large and "Batch" in kind)]
)
def test_the_working_comes_to_the_value(kind, large):
    debugger = engine.Debugger(*engine.example(kind, large_recipe(kind) if large else None))
    y = debugger.values(kind)[2][0]
    for cell in list(np.ndindex(y.shape))[:24]:
        working = debugger.provenance(kind).behind(cell).sentence.split(" = ")[1]
        python = working.replace("×", "*").replace("²", "**2").replace("^", "**")
        assert re.search(r"\d.* [-/] ", working)
        assert eval(python, dict(FUNCTIONS)) == pytest.approx(y[cell], rel=5e-3, abs=3e-3), working


def test_lines():
    assert line("Softmax", (2, 0)) == "y[2,0] = exp(-1) / (exp(-1) + exp(4) + exp(1)) = 0.006377"
    assert line("LayerNormFusion", (1, 3), epsilon=0.0) == (
        "y[1,3] = (50 - 30) / sqrt(400 + 0)×2 + 10 = 12, where 30 and 400 are the mean and variance of 10, 10, 50, 50"
    )
    close = listed([[10001, 10002, 10004, 10003]])
    assert "argmax(10001, 10002, 10004, 10003) = 2" in line("ArgMaxFusion", (0,), x=close, axis=1, keep_dims=False)


def test_values_that_differ_never_look_alike():
    random = np.random.default_rng(0)
    for dtype in ("float16", "float32", "float64") * 30:
        values = (10.0 ** random.integers(-3, 4) * (1 + random.normal(size=6) * 10.0 ** -random.integers(16))).astype(
            dtype
        )
        (texts,) = numerals(values)
        assert len(set(texts)) == len(set(values.tolist()))
        np.testing.assert_allclose(list(map(float, texts)), values.astype(float), rtol=2e-3, atol=1e-7)
    assert numerals(np.float32([0.1, 1, 1.0000001, np.nan])) == [["0.1", "1", "1.0000001", "nan"]]
    assert numerals(np.float32([1 / 3, 2])) == [["0.3333", "2"]]

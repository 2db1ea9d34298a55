"""Small faults among float16 rounding, against what an arm64 device made of the crnn export."""

import numpy as np
import pytest

import engine
from engine.compare.compare import compare
from engine.files.dumps import gather_dump
from engine.files.file import File
from engine.ir.weights import stored_values
from tests import exports
from tests.compare.test_troubles import packed_files
from tests.compare.test_verdicts import dump_of, npz


def device():
    return gather_dump(File(*entry) for entry in packed_files("dumps/crnn.float16/").items())


def with_gain(kind, gain):
    model = exports.load("crnn")
    node = [node for node in model.nodes if node.kind == kind][-1]
    weights = stored_values(model.tensors[node.inputs[1]])
    return model.connect(node.index, 1, weights * np.float32(gain)), node.name


@pytest.mark.parametrize(("kind", "gain"), [("MatMulFusion", 1.04), ("Conv2DFusion", 1.1)])
def test_a_fault_that_moves_the_output_by_far_less_than_a_percent_is_blamed(kind, gain):
    model, name = with_gain(kind, gain)
    result = engine.compare_with(model, device())
    assert (result.verdict, result.blamed.name) == ("diverges", name)
    assert all(judged.difference.largest < 0.005 * judged.difference.peak for judged in result.outputs.values())


def test_a_fault_that_moves_it_less_than_rounding_does_is_named():
    model, name = with_gain("MatMulFusion", 1.01)
    assert f"at {name}, the values are 0.6" in engine.compare_with(model, device()).summary


def test_an_argmax_does_not_hide_a_gross_fault():
    x = np.float16([[1, 5, 2]])
    net = engine.Builder("net")
    model = net.model(net.add("ArgMaxFusion", "top", net.add("Abs", "size", net.input("x", x.shape)), axis=1, top_k=1))
    dump = dump_of(size_input_0=x, size_output_0=x * np.float16(1.2), top_output_0=np.int32([1]))
    assert engine.compare_with(model, dump).blamed.name == "size"


def test_outputs_alone_are_held_to_the_models_own_rounding():
    healthy = engine.compare_with(exports.load("crnn"), device())
    (index,) = healthy.outputs
    ours, theirs = healthy.measured.tensors(index)
    size = np.abs(ours - theirs).max() / np.abs(theirs).max()
    assert f"up to {100 * size:.2g}% of their scale off" in healthy.summary
    tolerance = engine.Tolerance(float16=True)
    assert compare(healthy.debugger, npz(out0=theirs), tolerance).verdict == "agrees"
    spoiled = compare(healthy.debugger, npz(out0=theirs * np.float32(1.012)), tolerance)
    assert spoiled.verdict == "diverges" and "rounding explains" in spoiled.summary


@pytest.mark.parametrize("seed", range(3))
def test_a_long_sum_in_float16_is_rounding(seed):
    random = np.random.default_rng(seed)
    x, w = random.normal(size=(4, 4096)).astype("f2"), random.normal(size=(4096, 32)).astype("f2")
    sums = np.add.accumulate(x[..., None] * w, axis=1)[:, -1]
    net = engine.Builder("long")
    model = net.model(net.add("Neg", "last", net.add("MatMulFusion", "sum", net.input("x", x.shape), w.astype("f4"))))
    result = engine.compare_with(model, dump_of(sum_input_0=x, sum_output_0=sums, last_output_0=-sums))
    assert result.verdict == "agrees" and result.rows[0].own.difference.relative_rms > 0.005
    assert not result.rows[0].own.beyond_rounding

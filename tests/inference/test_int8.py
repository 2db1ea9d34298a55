"""Int8 against recordings of the real runtime, to the bit."""

import numpy as np
import pytest

import engine
from engine.analysis.audit import audit, simulated_nodes
from engine.kernels import fixed_point
from tests import recorded

KERNELS = "Conv2DFusion FullConnection MatMulFusion AddFusion MulFusion AvgPoolFusion MaxPoolFusion Concat Softmax"
CONFORMING = (case for kind in KERNELS.split() for case in recorded.groups("operators.zip")[f"int8-{kind}"])
EXACT = [
    *recorded.groups("precision/recorded.zip")["int8"],
    *(case for case in CONFORMING if case.row["expect"] == "match"),
]


def is_exact(case):
    (y,) = engine.run(engine.load(case.content), case.numbered("in"))
    return np.array_equal(y, case.numbered("out")[0])


@pytest.mark.parametrize("case", EXACT, ids=lambda case: case.label)
def test_a_node_with_an_integer_kernel_is_exact_and_is_said_to_be(case):
    model = engine.load(case.content)
    assert is_exact(case)
    assert simulated_nodes(model, engine.check(model)) == []


def test_a_run_warns_exactly_where_the_runtimes_integers_wrap_round():
    outcomes = set()
    for case in recorded.groups("precision/recorded.zip")["int8-wrapping"]:
        debugger = engine.Debugger(engine.load(case.content), case.numbered("in"))
        (note,) = debugger.report.diagnostics
        assert [found.rule for found in audit(debugger).findings] == ([] if is_exact(case) else [note.rule]), case.label
        outcomes.add((note.rule, is_exact(case)))
    assert len(outcomes) == 4


@pytest.mark.skipif(not recorded.PUBLIC.exists(), reason="needs other people's models")
def test_a_whole_classifier_is_exact():
    path = recorded.PUBLIC / "resnet8_int8.ms"
    (y,) = engine.run(engine.load(path), [np.load(path.with_suffix(".npz"))["in0"]])
    assert y.ravel().tolist() == [float(word) for word in path.with_suffix(".out").read_text().splitlines()[1].split()]


def test_rescaling_is_within_a_step_of_the_real_product():
    random = np.random.default_rng(0)
    x, factors = random.integers(-(2**20), 2**20, 5000), 2.0 ** random.uniform(-40, 6, 5000)
    assert abs(fixed_point.rescale(x, factors) - x * factors).max() <= 0.76


def test_the_other_int8_nodes_are_named_as_simulated():
    net = engine.Builder("mixed")

    def add(kind, name, x, scale, zero_point=0, **parameters):
        return net.quantise(net.add(kind, name, x, quant_type="QUANT_ALL", **parameters), [scale], [zero_point])

    y = add("QuantDTypeCast", "in", net.input("x", (2, 2)), 0.1, src_t=43, dst_t=32)
    y = add("Transpose", "moves", y, 0.1, perm=[1, 0])
    y = add("Reshape", "rescales", y, 0.2, shape=[1, 4])
    y = add("Activation", "bends", y, 0.01, activation_type="TANH")
    y = add("Softmax", "own scale", y, 0.01, axis=[1])
    model = net.model(add("Softmax", "usual scale", y, 1 / 256, -128, axis=[1]))
    assert [node.name for node in simulated_nodes(model, engine.check(model))] == ["rescales", "bends", "own scale"]

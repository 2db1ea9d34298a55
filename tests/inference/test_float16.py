"""Float16 runs, their overflows and the cures."""

import numpy as np
import pytest

import engine
from engine.analysis.audit import audit
from engine.repair.float16 import float16_cure
from tests import exports, recorded
from tests.inference.test_ranges import MEAN, SOFTMAX, chain
from tests.test_docs import ROOT, blocks

RANDOM = np.random.default_rng(0)
SUM = ("ReduceFusion", {"axes": [0], "mode": "ReduceSum"})
NORM = ("LayerNormFusion", np.ones(4, "f4"), np.zeros(4, "f4"), {"begin_norm_axis": -1, "begin_params_axis": -1})
SOFTPLUS = ("Activation", {"activation_type": "SOFTPLUS"})


def half(model, *inputs):
    return engine.run(model, inputs, float16=True)[0]


def test_inputs_and_results_are_rounded_and_stay_float32():
    x, w = RANDOM.normal(size=(2, 2, 4)).astype("f4")
    np.testing.assert_array_equal(
        half(chain(("MulFusion", w)), x), (x.astype("f2") * w.astype("f2")).astype("f4"), strict=True
    )


def test_an_operator_without_a_float16_kernel_runs_in_float32():
    x = np.full((2, 4), 1e6 + 1, "f4")
    np.testing.assert_array_equal(half(chain(("Clip", {"min": 0.0, "max": 1e9})), x), x)


def test_sums_in_vector_lanes_stall_and_the_rest_do_not():
    x = np.ones((3000, 9), "f4")
    assert half(chain(SUM, shape=x.shape), x).tolist() == [2048] * 8 + [3000]
    assert half(chain(MEAN, shape=x.T.shape), x.T * 60000).ravel().tolist() == [60000] * 9


def test_a_variance_that_overflows_gives_zeros_and_softplus_infinity():
    x = np.float32([[300, -300, 300, -300], [1, -1, 1, -1]])
    np.testing.assert_allclose(half(chain(NORM), x), [[0] * 4, [1, -1, 1, -1]], atol=2e-3)
    assert half(chain(SOFTPLUS, shape=(2,)), np.float32([11, 11.2])).tolist() == [11, np.inf]


@pytest.mark.parametrize("name", ["crnn", "shufflenet_v2", "whisper_encoder"])
def test_a_healthy_export_stays_close_and_nothing_overflows(name):
    debugger = engine.Debugger(model := exports.load(name), exports.arrays(name, "in"), float16=True)
    y, expected = debugger.tensor(model.output_indices[0]), exports.arrays(name, "out")[0]
    assert 1e-5 < abs(y - expected).max() / abs(expected).max() < 0.03
    assert audit(debugger).findings == []
    assert float16_cure(model, exports.arrays(name, "in")) is None


def test_the_switch_is_part_of_the_revision_and_of_each_value():
    debugger = engine.Debugger(chain(("Neg",)), [np.full((2, 4), 0.1, "f4")])
    debugger.run()
    revision = debugger.revision
    debugger.float16 = True
    assert debugger.finished and debugger.revision != revision
    assert debugger.tensor("n0")[0, 0] == debugger.fork().tensor("n0")[0, 0] == np.float16(-0.1)
    debugger.float16 = False
    assert debugger.revision == revision and debugger.tensor("n0")[0, 0] == np.float32(-0.1)


def findings(model, *inputs):
    found = audit(engine.Debugger(model, inputs, float16=True)).findings
    return [(each.node, each.severity) for each in found if each.rule == "float16-overflow"]


def test_an_overflow_that_softmax_absorbs_does_not_hide_a_later_one_that_reaches_the_output():
    masked, x = [("AddFusion", np.float32([[0, 0, 0, -3e38]])), SOFTMAX], RANDOM.random((2, 4), "f4")
    assert findings(chain(*masked), x) == [("n0", "info")]
    assert findings(chain(*masked, ("MulFusion", np.float32(5e3)), ("Square",)), x) == [
        ("n0", "info"),
        ("n3", "warning"),
    ]


def rms_norm():
    net = engine.Builder("rms")
    x = net.input("x", (2, 4))
    mean = net.add("ReduceFusion", "mean", net.add("PowFusion", "n0", x, np.float32(2)), **MEAN[1])
    root = net.add("Rsqrt", "root", net.add("AddFusion", "guard", mean, np.float32(4000)))
    return net.model(net.add("MulFusion", "normed", x, root))


LARGE = np.float32([[900, -700, 800, -950], [20, 30, -10, 40]])
POOL = ("AvgPoolFusion", {"global": True})


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (chain(NORM), LARGE),
        (rms_norm(), LARGE),
        (chain(SOFTPLUS), LARGE),
        (chain(POOL, shape=(1, 10, 10, 1)), np.full((1, 10, 10, 1), 1000, "f4")),
        (chain(SUM, ("DivFusion", np.float32(100)), shape=(100, 2)), np.full((100, 2), 1000, "f4")),
        (chain(("MulFusion", np.float32(-3e38)), SOFTMAX), np.float32([[0, 0, 1, 1], [0, 1, 1, 1]])),
    ],
)
def test_a_cure_keeps_the_float32_values_and_gives_them_in_float16(model, x):
    (expected,) = engine.run(model, [x])
    assert findings(model, x) == [("n0", "warning")]
    fix = float16_cure(model, [x])
    cured = engine.load(engine.to_bytes(model.apply(fix.edits)))
    assert (fix.target, fix.doubts) == ("n0", ())
    np.testing.assert_allclose(engine.run(cured, [x])[0], expected, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(half(cured, x), expected, rtol=0.02, atol=1e-3)


@pytest.mark.parametrize("step", [("Square",), ("MulFusion", np.float32(1e5))])
def test_an_output_that_float16_cannot_hold_has_no_cure(step):
    assert findings(chain(step), LARGE) == [("n0", "warning")]
    assert float16_cure(chain(step), [LARGE]) is None


def test_the_mask_of_bert_is_named_and_cured():
    model, inputs = exports.load("bert"), exports.arrays("bert", "in")
    assert findings(model, *inputs) == [("/net/Mul_1", "warning")] and np.isnan(half(model, *inputs)).any()
    expected = exports.arrays("bert", "out")[0]
    np.testing.assert_allclose(
        half(float16_cure(model, inputs).model, *inputs), expected, atol=0.03 * abs(expected).max()
    )


@pytest.mark.parametrize("case", recorded.groups("precision/recorded.zip")["float16"], ids=lambda case: case.label)
def test_softplus_overflows_as_on_the_device_to_the_bit(case):
    np.testing.assert_array_equal(half(engine.load(case.content), *case.numbered("in")), case.numbered("out")[0])


def test_the_manuals_example_holds():
    exec("".join(blocks(ROOT / "docs" / "precision.md", "python")), found := {})
    assert found["fix"].target == "soft"


@pytest.mark.parametrize("kind", engine.operators())
def test_every_example_runs_in_float16_to_the_same_shapes_and_types(kind):
    model, inputs = engine.example(kind)
    rounded, plain = (engine.run(model, inputs, float16) for float16 in (True, False))
    assert [(y.shape, y.dtype) for y in rounded] == [(y.shape, y.dtype) for y in plain]
    assert not [
        found
        for found in audit(engine.Debugger(model, inputs, float16=True)).findings
        if found.rule == "float16-overflow"
    ]


def test_a_product_that_overflows_in_the_middle_of_its_sum_is_found():
    x = np.full((1, 4), 200, "f4")
    for signs, overflows in (([1, 1, -1, -1], True), ([1, -1, 1, -1], False)):
        w = np.float32([signs, [0.001] * 4]) * 200
        in_numpy = np.add.accumulate((x * w).astype("f2"), axis=1, dtype="f4")
        assert (abs(in_numpy).max() > 65520) == overflows
        window = {"kernel_size": (1, 2), "stride": (1, 1), "dilation": (1, 1), "group": 1}
        for kind, shape, weights, parameters in (
            ("FullConnection", (1, 4), w, {}),
            ("MatMulFusion", (1, 4), w.T.copy(), {}),
            ("MatMulFusion", (1, 4), w, {"transpose_b": True}),
            ("Conv2DFusion", (1, 1, 2, 2), w.reshape(2, 1, 2, 2), window),
        ):
            net = engine.Builder("sums")
            model = net.model(net.add(kind, "sum", net.input("x", shape), weights, **parameters))
            np.testing.assert_allclose(half(model, x.reshape(shape)).ravel(), [np.inf if overflows else 0, 160], 1e-2)
            findings = audit(engine.Debugger(model, [x.reshape(shape)], float16=True)).findings
            assert [(found.node, "on the way" in found.message) for found in findings] == [("sum", True)] * overflows

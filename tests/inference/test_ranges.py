"""Value ranges hold every value that a run gives, and notes appear only where their cause is possible."""

import numpy as np
import pytest

import engine
from engine.analysis.audit import Audit, audit
from engine.inference.ranges import Ranges, result_range
from engine.inference.stages import real_inputs
from engine.ir.interval import Interval
from engine.kernels.activations import FUNCTIONS
from engine.ops import OPERATORS
from tests import exports
from tests.inference.test_control_flow import looping

FLOAT16 = "2.7-arm64-float16"
WITH_RANGES = [kind for kind, operator in OPERATORS.items() if operator.value_range or operator.moves]
WITH_RANGES.remove("QuantDTypeCast")  # its example gives int8, whose range follows from the scale
VARIANTS = [
    *((kind, {}) for kind in WITH_RANGES),
    *(("Activation", {"activation_type": name, "alpha": a, "max_val": 2.0}) for name in FUNCTIONS for a in (-0.7, 1.5)),
    *(
        ("ReduceFusion", {"mode": f"Reduce{mode}", "coeff": -2.0})
        for mode in ("Mean", "Prod", "SumSquare", "ASum", "L2")
    ),
    ("PadFusion", {"constant_value": 99.0}),
    ("CumSum", {"exclusive": True}),
    ("ExpFusion", {"base": 0.5, "scale": 2.0}),
]


def holds(found, values):
    values = values[np.isfinite(values)].astype("f8")
    slack = 1e-5 * (1 + abs(values))
    return ((found.low - slack <= values) & (values <= found.high + slack)).all()


@pytest.mark.parametrize(("kind", "parameters"), VARIANTS)
def test_an_operators_range_holds_its_results(kind, parameters):
    model, inputs = engine.example(kind)
    model, random = model.edit(kind, **parameters) if parameters else model, np.random.default_rng(0)
    for low, high in [(None, None), (0.1, 0.4), (2, 5), (-5, -2), (-3, 3)]:
        varied = [x if low is None or x.dtype.kind != "f" else random.uniform(low, high, x.shape) for x in inputs]
        resolved, arrays, outputs = engine.Debugger(model, varied).values(kind)
        tensors = (resolved.inputs[position].tensor for position in resolved.op.positions)
        given = dict(zip(tensors, map(Interval.of, real_inputs(model, resolved, arrays))))
        found = result_range(resolved, lambda spec, given=given: given[spec.tensor])
        assert holds(found, outputs[0]), (low, high, found)


@pytest.mark.parametrize("name", ["bert", "gpt2_kv", "whisper_encoder", "yolo"])
def test_the_ranges_of_an_export_hold_its_values(name):
    model = exports.load(name)
    report, debugger = engine.check(model), engine.Debugger(model, exports.arrays(name, "in"))
    ranges = Ranges(model, report.nodes)
    specs = [spec for resolved in report.nodes.values() for spec in resolved.outputs]
    assert all(holds(ranges[spec], debugger.tensor(spec.tensor)) for spec in specs)
    assert any(ranges[spec].low >= 0 for spec in specs)


def chain(*steps, shape=(2, 4)):
    net = engine.Builder("chain")
    y = net.input("x", shape)
    for number, (kind, *rest) in enumerate(steps):
        parameters = rest.pop() if rest and isinstance(rest[-1], dict) else {}
        y = net.add(kind, f"n{number}", y, *rest, **parameters)
    return net.model(y)


def notes(model, runtime=None):
    return [(found.node, found.rule) for found in engine.check(model, runtime=runtime).diagnostics]


MEAN = ("ReduceFusion", {"axes": [1], "mode": "ReduceMean", "keep_dims": True})
RELU, SIGMOID = (("Activation", {"activation_type": name}) for name in ("RELU", "SIGMOID"))


@pytest.mark.parametrize(
    ("steps", "rule"),
    [
        ([("Sqrt",)], "outside-domain"),
        ([("Square",), MEAN, ("Sqrt",)], None),
        ([("PowFusion", np.float32(2)), MEAN, ("AddFusion", np.float32(1e-5)), ("Sqrt",), ("Reciprocal",)], None),
        ([("PowFusion", np.float32(3)), ("Sqrt",)], "outside-domain"),
        ([RELU, ("Reciprocal",)], "outside-domain"),
        ([RELU, *[("Transpose", {"perm": [1, 0]})] * 9, ("Log",)], None),
        ([RELU, ("SubFusion", np.float32(0.5)), ("Log",)], "outside-domain"),
        ([RELU, ("SubFusion", np.float32(0.5)), ("Log1p",)], None),
        ([SIGMOID, ("Round",)], "round-halves"),
        ([SIGMOID, ("MulFusion", np.float32(0.4)), ("Round",)], None),
    ],
)
def test_a_note_appears_only_where_its_cause_is_possible(steps, rule):
    assert notes(chain(*steps)) == ([(f"n{len(steps) - 1}", rule)] if rule else [])


@pytest.mark.parametrize(("value", "count"), [(16, 0), (-16, 1)])
def test_a_constant_is_judged_by_its_value(value, count):
    net = engine.Builder("scaled")
    model = net.model(net.add("DivFusion", "div", net.input("x", (2,)), net.add("Sqrt", "root", np.float32([value]))))
    assert len(notes(model)) == count


@pytest.mark.parametrize("name", ["bert", "gpt2_kv", "whisper_encoder", "segformer", "hifigan", "yolo"])
def test_healthy_exports_get_no_notes_on_their_values(name):
    model = exports.load(f"{name}.dynamic").resize([x.shape for x in exports.arrays(name, "in")])
    assert [found.rule for found in engine.check(model).diagnostics if found.severity == "info"] == []


def audited(model, *inputs):
    found = Audit(model)
    engine.run(model, inputs, watch=found.see)
    assert found.findings == audit(engine.Debugger(model, inputs)).findings
    return found


def test_a_run_confirms_or_refutes_a_note_and_names_the_first_nan():
    model, x = chain(("Neg",), ("Sqrt",), ("Abs",)), -np.ones((2, 4), "f4")
    quiet = audited(model, x)
    assert quiet.findings == [] and [note.node for note in quiet.refuted] == ["n1"]
    x[0, 0] = 1
    loud = audited(model, x)
    assert [(found.node, found.rule) for found in loud.findings] == [("n1", "first-nan"), ("n1", "outside-domain")]
    assert "1 of 8 cells" in loud.first_nan.message and loud.refuted == []
    assert "already in x" in audited(model, x * np.nan).first_nan.message


def test_an_infinity_is_no_nan_until_a_node_makes_one_of_it():
    model = chain(("AddFusion", np.float32(-np.inf)), ("MulFusion", np.float32(0)))
    assert audited(model, np.ones((2, 4), "f4")).first_nan.message.startswith("n1 makes the first NaN")


INDICES = {
    "GatherNd": lambda net, indices: net.add("GatherNd", "n", np.ones((3, 2), "f4"), indices),
    "ScatterNdUpdate": lambda net, i: net.add("ScatterNdUpdate", "n", np.ones(3, "f4"), i, np.ones(2, "f4")),
    "ScatterNd": lambda net, indices: net.add("ScatterNd", "n", indices, np.ones(2, "f4"), np.int32([3])),
}


@pytest.mark.parametrize(
    ("kind", "rule", "bad"),
    [
        ("GatherNd", "negative-coordinate", -1),
        ("ScatterNdUpdate", "scatter-unchecked", -1),
        ("ScatterNd", "scatter-repeats", 0),
    ],
)
def test_indices_from_the_data_are_noted_and_then_tested(kind, rule, bad):
    net = engine.Builder("indexed")
    model = net.model(INDICES[kind](net, net.input("i", (2, 1), "int32")))
    assert ("n", rule) in notes(model)
    assert audited(model, np.int32([[0], [1]])).findings == []
    assert [found.rule for found in audited(model, np.int32([[0], [bad]])).findings] == [rule]


def test_coordinates_that_where_found_are_not_negative():
    net = engine.Builder("found")
    x = net.input("x", (3, 2))
    y = net.add("GatherNd", "n", x, net.add("Where", "found", net.add("Greater", "above", x, np.float32(0))))
    assert ("n", "negative-coordinate") not in notes(net.model(y))


SOFTMAX = ("Softmax", {"axis": [-1]})


@pytest.mark.parametrize(
    ("mask", "runtime", "rule"),
    [(np.float16(-np.inf), None, "infinite-constant"), (np.float32(-3e38), FLOAT16, "float16-overflow")],
)
def test_an_infinite_constant_is_flagged_where_it_does_harm(mask, runtime, rule):
    assert notes(chain(("AddFusion", mask), ("MulFusion", np.float32(2)), SOFTMAX), runtime) == []
    assert notes(chain(("MulFusion", mask), SOFTMAX), runtime) == [("n0", rule)]
    assert notes(chain(("AddFusion", -mask), SOFTMAX), runtime) == [("n1", rule)]
    assert notes(chain(("AddFusion", mask)), runtime) == [("n0", rule)]


def test_the_mask_of_bert_is_a_fault_only_in_float16():
    assert notes(exports.load("bert"), "2.7-arm64") == []
    assert notes(exports.load("bert"), FLOAT16) == [("/net/Mul_1", "float16-overflow")]


def test_an_epsilon_of_0_is_flagged():
    assert {rule for _, rule in notes(exports.load("vit_opset17"))} == {"zero-epsilon"}
    saved, tiny = (
        chain(("Square",), MEAN, ("AddFusion", e), ("Sqrt",)) for e in (np.float16(1e-12), np.float32(1e-12))
    )
    assert [found.rule for found in engine.check(saved).warnings] == ["zero-epsilon"]
    assert (notes(tiny), notes(tiny, FLOAT16)) == ([], [("n2", "zero-epsilon")])
    assert notes(chain(("AddFusion", np.float16(0)))) == []


def test_a_loops_first_value_does_not_vouch_for_later_turns():
    def body(net, state, turn):
        return net.add("SubFusion", "less", net.add("Sqrt", "root", state), np.float32(5))

    model = looping(body, start=lambda net, x: net.add("Abs", "positive", x))
    assert ("root", "outside-domain") in notes(model)


def int8_sigmoid():
    net = engine.Builder("gate")
    x = net.quantise(net.input("x", (2,)), [0.05], [0])
    return net.model(net.quantise(net.add("Activation", "n0", x, activation_type="SIGMOID"), [1 / 256], [-128]))


def suppression():
    net = engine.Builder("boxes")
    boxes = np.float32([[[0, 0, 1, 1], [2, 2, 3, 3]]])
    return net.model(
        net.add("NonMaxSuppression", "n0", boxes, net.input("x", (1, 1, 2)), np.int32([2]), np.float32([0.5]))
    )


@pytest.mark.parametrize(
    ("model", "rule", "sound", "faulty"),
    [
        (chain(("Round",), shape=(2,)), "round-halves", [1.5, 2.2], [1.5, 2.5]),
        (chain(("Reciprocal",), shape=(2,)), "outside-domain", [1, -1], [1, 0]),
        (int8_sigmoid(), "int8-sigmoid-top", [-128, 126], [0, 127]),
        (suppression(), "nms-no-threshold", [[[0.1, 0.2]]], [[[0.1, 0]]]),
    ],
)
def test_a_note_comes_true_only_on_its_data(model, rule, sound, faulty):
    assert ("n0", rule) in notes(model)
    assert audited(model, np.array(sound)).findings == []
    assert [found.rule for found in audited(model, np.array(faulty)).findings] == [rule]


@pytest.mark.parametrize(
    ("steps", "runtime", "expected"),
    [
        ([("Cos",)], "2.0-x86", [("n0", "approximated")]),
        ([("Cos",)], "2.7-arm64", []),
        ([("Abs",), ("Rsqrt",)], "2.7-arm64", [("n1", "approximated")]),
        ([("Activation", {"activation_type": "SOFTPLUS"})], FLOAT16, [("n0", "float16-overflow")]),
        ([SIGMOID, ("Activation", {"activation_type": "SOFTPLUS"})], FLOAT16, []),
    ],
)
def test_a_note_knows_its_build(steps, runtime, expected):
    assert notes(chain(*steps), runtime) == expected


def test_a_run_tells_whether_an_epsilon_of_0_matters():
    options = {"begin_norm_axis": -1, "begin_params_axis": -1, "epsilon": 0.0}
    model = chain(("LayerNormFusion", np.ones(4, "f4"), np.zeros(4, "f4"), options))
    x = np.arange(8, dtype="f4").reshape(2, 4)
    assert audited(model, x).findings == []
    assert [(found.rule, found.severity) for found in audited(model, x / 1000).findings] == [
        ("zero-epsilon", "warning")
    ]


def test_an_infinite_bias_is_named_by_the_check_and_an_infinite_weight_by_a_run():
    w, bias, x = np.ones((3, 4), "f2"), np.zeros(3, "f2"), np.ones((2, 4), "f4")
    clipped = {"activation_type": "RELU6", "has_bias": True}  # which hides the infinity from the outputs
    assert audited(chain(("FullConnection", w, bias, clipped)), x).findings == []
    model = chain(("FullConnection", w, bias + np.float16([0, np.inf, 0]), clipped))
    assert notes(model) == [("n0", "infinite-constant")]
    assert audited(model, x).findings == []  # it is not said twice
    w[1, 2] = np.inf
    (found,) = audited(chain(("FullConnection", w, bias, clipped)), x).findings
    assert (found.node, found.rule) == ("n0", "infinite-constant")
    assert "in 1 cell" in found.message


def test_a_run_names_an_infinite_mask_only_if_an_output_suffers():
    mask, x = np.float32([0, 0, -np.inf, 0]), np.ones((2, 4), "f4")
    assert audited(chain(("AddFusion", mask), SOFTMAX), x).findings == []
    found = audited(chain(("MulFusion", mask), ("Neg",), SOFTMAX), x).findings
    assert [(d.node, d.rule) for d in found] == [("n0", "infinite-constant"), ("n2", "first-nan")]


def test_a_run_finds_a_channel_whose_variance_cancels():
    net = engine.Builder("style")
    x = net.input("x", (1, 4, 8, 8), layout="NCHW")
    model = net.model(net.add("InstanceNorm", "norm", x, np.ones(4, "f4"), np.zeros(4, "f4"), epsilon=1e-5))
    x = np.random.default_rng(0).normal(300, 3, (1, 4, 8, 8)).astype("f4")
    assert audited(model, x).findings == []
    x[0, 2] = 300 + (x[0, 2] - 300) / 300  # on which the x86 build gives NaN
    assert [(found.node, found.rule) for found in audited(model, x).findings] == [("norm", "variance-cancels")]

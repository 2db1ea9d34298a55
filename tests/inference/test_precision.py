"""Float16 and int8 around operators, against arithmetic that is spelled out here."""

import numpy as np
import pytest

import engine
from engine import Builder
from engine.inference import precision
from engine.inference.stages import real_inputs

RANDOM = np.random.default_rng(0)


def int8s(*shape):
    return RANDOM.integers(-128, 128, shape).astype("int8")


def rules(model):
    return [found.rule for found in engine.check(model).diagnostics]


def reloaded(model):
    return engine.load(engine.to_bytes(model))


def product(weights, scales, zero_points, **parameters):
    net = Builder("product")
    w = net.quantise(net.constant("w", weights), scales, zero_points)
    return net.model(net.add("MatMulFusion", "product", net.input("x", (2, 20)), w, **parameters))


@pytest.mark.parametrize("transposed", [False, True])
def test_scales_lie_along_the_output_channels(transposed):
    weights, scales, zeros = int8s(20, 20), RANDOM.random(20) + 0.1, RANDOM.integers(-9, 9, 20)
    model = reloaded(product(weights.T if transposed else weights, scales, zeros, transpose_b=transposed))
    x, real = RANDOM.random((2, 20), "f4"), (weights - zeros) * scales
    np.testing.assert_allclose(engine.run(model, [x])[0], x @ real, rtol=1e-4, atol=1e-3)
    index, stored = model.tensor("w").index, weights.T if transposed else weights
    np.testing.assert_allclose(precision.real_values(model, index, stored), real.T if transposed else real, rtol=1e-6)
    np.testing.assert_array_equal(precision.quant_params_of(model, index).zero_points.ravel(), zeros)
    assert not precision.has_int8_nodes(model)


def test_real_weights_are_one_read_only_object_from_run_to_run():
    model = reloaded(product(int8s(20, 30), [0.5], [1]))

    def weights():
        resolved, inputs, _ = engine.Debugger(model).values("product")
        return real_inputs(model, resolved, inputs)[1]

    assert weights() is weights()
    assert not weights().flags.writeable


def test_scales_that_fit_no_axis_are_an_error():
    assert rules(product(int8s(20, 4), [1, 1, 1], [0, 0, 0])) == ["quantisation-channels"]


@pytest.mark.parametrize("bias_has_scales", [True, False])
def test_int8_product_agrees_with_integer_arithmetic(bias_has_scales):
    x, weights, bias = int8s(5, 12), int8s(3, 12), np.array([900, -4000, 7], "int32")
    scales, net = np.array([0.01, 0.02, 0.005]), Builder("dense")
    tensors = [
        net.quantise(net.input("x", x.shape), [0.1], [-3]),
        net.quantise(net.constant("w", weights), scales, [0, 0, 0]),
        net.constant("b", bias),
    ]
    if bias_has_scales:
        net.quantise(tensors[2], 0.1 * scales, [0, 0, 0], "int32")
    y = net.add("MatMulFusion", "dense", *tensors, transpose_b=True, quant_type="QUANT_ALL")
    model = reloaded(net.model(net.quantise(y, [0.37], [11])))
    sums = (x.astype(int) + 3) @ weights.T.astype(int) + bias
    (result,) = engine.run(model, [x])
    assert result.dtype == np.int8
    np.testing.assert_array_equal(result, np.clip(np.round(sums * 0.1 * scales / 0.37) + 11, -128, 127))
    assert precision.has_int8_nodes(model)


@pytest.mark.parametrize(("scale", "rule"), [(None, "quantisation-missing"), (0, "quantisation-scale")])
def test_an_int8_result_needs_a_usable_scale(scale, rule):
    net = Builder("flat")
    y = net.add("Reshape", "flat", net.quantise(net.input("x", (2, 2)), [0.1], [0]), shape=[4])
    assert rules(net.model(y if scale is None else net.quantise(y, [scale], [0]))) == [rule]


def test_int8_without_any_scales_is_plain_integers():
    net, x = Builder("flat"), int8s(2, 2)
    model = net.model(net.add("Reshape", "flat", net.input("x", (2, 2), "int8"), shape=[4]))
    np.testing.assert_array_equal(engine.run(model, [x])[0], x.ravel(), strict=True)


def test_dynamic_int8_keeps_its_grid_through_moves_and_the_debuggers_cache():
    x, weights, net = RANDOM.standard_normal((6, 4), "f4"), int8s(7, 3), Builder("dynamic")
    moved = net.add("Transpose", "turn", net.add("DynamicQuant", "fit", net.input("x", x.shape)), perm=[1, 0])
    padded = net.add("PadFusion", "pad", moved, paddings=[[0, 0], [0, 1]])
    w = net.quantise(net.constant("w", weights), [0.02], [0])
    model = net.model(net.add("MatMulFusion", "product", padded, w, quant_type="QUANT_DYNAMIC"))
    scale = (x.max() - x.min()) / 255
    zero = round(-128 - x.min() / scale)
    steps = np.clip(np.round(x / scale) + zero, -128, 127)
    expected = ((steps - zero) * scale).T @ weights[:6] * 0.02
    np.testing.assert_allclose(engine.run(model, [x])[0], expected, rtol=1e-4, atol=1e-4)
    debugger = engine.Debugger(model, [x])
    np.testing.assert_array_equal(debugger.tensor(moved), steps.T)
    np.testing.assert_allclose(debugger.tensor("product"), expected, rtol=1e-4, atol=1e-4)
    assert precision.quant_params_of(model, moved, debugger.tensor(moved)).zero_points == zero


@pytest.mark.parametrize("values", [[0, 0], [3, 3], [-2, -2], []])
def test_dynamic_int8_holds_equal_values_exactly(values):
    net, x = Builder("equal"), np.array(values, "f4")
    model = net.model(y := net.add("DynamicQuant", "fit", net.input("x", x.shape)))
    np.testing.assert_allclose(precision.real_values(model, y, engine.Debugger(model, [x]).tensor(y)), x)


def test_float16_weights_widen_and_float16_results_round():
    weights, x = np.array([0.1, 1000], "f2"), np.array([1e-4, 0.3], "f4")
    for dtype in ("float32", "float16"):
        net = Builder("half")
        model = net.model(net.add("AddFusion", "add", net.input("x", (2,), dtype), net.constant("w", weights)))
        expected = (x.astype(dtype).astype("f4") + weights).astype(dtype)
        np.testing.assert_array_equal(engine.run(model, [x.astype(dtype)])[0], expected, strict=True)


def test_a_cast_from_float16_gives_the_type_that_it_names():
    net = Builder("widen")
    model = net.model(net.add("Cast", "widen", net.input("x", (2,), "float16"), net.constant("to", [43])))
    assert engine.check(model).outputs[0].dtype == np.float32


def test_a_quantised_parameter_is_read_as_its_real_value():
    net = Builder("pad")
    value = net.quantise(net.constant("value", np.array([14], "int8")), [0.5], [4])
    y = net.add("PadFusion", "pad", net.input("x", (1,)), net.constant("paddings", [[0, 1]]), value)
    assert engine.run(net.model(y), [np.ones(1, "f4")])[0].tolist() == [1, 5]


def test_quantising_rounds_after_adding_the_zero_point_and_saturates():
    model, _ = engine.example("QuantDTypeCast")  # scale 0.25, zero point 10
    x = np.array([0.125, -0.125, 0.1, 1e30, -np.inf, np.nan], "f4")
    assert engine.run(model, [x])[0].tolist() == [11, 10, 10, 127, -128, 10]


def test_fake_quantisation_shifts_its_range_so_that_zero_is_a_step():
    net = Builder("fake")
    y = net.add(
        "FakeQuantWithMinMaxVars", "fake", net.input("x", (6,)), np.float32(-0.1), np.float32(63.65), num_bits=8
    )
    x = np.array([-0.1, 0, 0.1, 0.26, 63.75, 63.9], "f4")
    np.testing.assert_allclose(engine.run(net.model(y), [x])[0], [0, 0, 0, 0.25, 63.75, 63.75], atol=1e-5)


def test_weights_that_the_runtime_refuses_are_flagged():
    assert rules(product(int8s(20, 4), [0.5], [0], quant_type="QUANT_WEIGHT")) == ["quantised-weights"]


@pytest.mark.parametrize(
    ("kind", "shapes", "expected"),
    [
        ("AddFusion", [(2, 3, 4), (1, 3, 4)], []),
        ("AddFusion", [(2, 3, 4), (2, 1, 4)], ["int8-add-broadcast"]),
        ("MulFusion", [(3, 1), (1, 3)], ["int8-equal-counts"]),
        ("MulFusion", [(2, 1, 1, 4), (2, 3, 3, 4)], ["int8-mul-batch"]),
        ("MulFusion", [(1, 1, 1, 4), (1, 3, 3, 4)], []),
        ("Maximum", [(2,), (2,)], ["int8-kernel"]),
    ],
)
def test_faults_of_the_int8_kernels_are_flagged(kind, shapes, expected):
    net = Builder("pair")
    inputs = [net.quantise(net.input(name, shape), [0.1], [0]) for name, shape in zip("ab", shapes)]
    assert rules(net.model(net.quantise(net.add(kind, kind, *inputs, quant_type="QUANT_ALL"), [0.2], [0]))) == expected

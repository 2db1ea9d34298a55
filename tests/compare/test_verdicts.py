"""Attempts to make "agrees" lie, and "diverges" cry wolf."""

import io
import re

import numpy as np
import pytest

import engine
from engine.compare.compare import compare
from engine.compare.tolerance import Tolerance
from engine.files.dumps import gather_dump
from engine.files.file import File
from engine.files.preprocessing import PRESETS

RANDOM = np.random.default_rng(0)


def npz(**arrays):
    np.savez(out := io.BytesIO(), **arrays)
    return File("expected.npz", out.getvalue())


def negating(*shapes):
    net = engine.Builder("net")
    return net.model(*(net.add("Neg", f"y{n}", net.input(f"x{n}", shape)) for n, shape in enumerate(shapes)))


def verdict_on(ours, theirs, **tolerance):
    ours = np.asarray(ours, "f4")
    debugger = engine.Debugger(negating(ours.shape), [-ours])
    return compare(debugger, npz(out0=np.asarray(theirs, "f4")), Tolerance(**tolerance)).verdict


def dump_of(**tensors):
    names = {
        key: f"{key}_shape_{''.join(f'{n}_' for n in x.shape)}{x.dtype.name.title()}.bin" for key, x in tensors.items()
    }
    return gather_dump(File(names[key], array.tobytes()) for key, array in tensors.items())


@pytest.mark.parametrize("float16", [False, True])
@pytest.mark.parametrize("arrange", [np.asarray, np.transpose, lambda boxes: boxes[:1], np.ravel])
def test_boxes_do_not_hide_scores(arrange, float16):
    random = np.random.default_rng(1)
    detections = np.hstack([random.uniform(20, 600, (50, 4)), random.uniform(0.2, 0.6, (50, 2))])
    wrong = detections + np.array([0, 0, 0, 0, 0.3, 0])
    rounded = detections * (1 + random.normal(0, 3e-3 if float16 else 1e-6, detections.shape))
    assert verdict_on(arrange(wrong), arrange(detections), float16=float16) == "diverges"
    assert verdict_on(arrange(rounded), arrange(detections), float16=float16) == "agrees"


@pytest.mark.parametrize(("noise", "float16"), [(1e-5, False), (5e-3, True)])
@pytest.mark.parametrize("shape", [(1, 10), (1, 1000), (1, 4, 300), (1, 7, 7, 32)])
def test_noise_near_zero_is_no_part_of_its_own(shape, noise, float16):
    random = np.random.default_rng(2)
    for activation in (np.asarray, lambda x: np.maximum(x, 0)) * 5:
        values = random.normal(0, 4, shape)
        noisy = values + random.uniform(-1, 1, shape) * noise * np.abs(values).max()
        assert verdict_on(activation(noisy), activation(values), float16=float16) == "agrees"


@pytest.mark.parametrize("scores", [[0.48, 0.52], [100, 103, 101], [0.1, 0.44, 0.46]])
def test_flipped_classes_diverge_even_in_float16(scores):
    flipped = np.array(scores)[np.r_[: len(scores) - 2, -1, -2]]
    assert verdict_on([flipped], [scores], float16=True) == "diverges"


def test_a_mask_does_not_hide_the_other_values():
    assert verdict_on([1, 2, -3e38], [1, 3, -3e38]) == "diverges"


@pytest.mark.parametrize(("held", "verdict"), [((0, 1), "agrees"), ((0,), "incomplete"), ((0, 1, 2), "incomplete")])
def test_every_output_of_either_side_counts(held, verdict):
    x = np.arange(3, dtype="f4")
    debugger = engine.Debugger(negating((3,), (3,)), [x, x])
    assert compare(debugger, npz(**{f"out{n}": -x for n in held})).verdict == verdict


def test_a_square_output_is_never_transposed_to_match():
    x = RANDOM.random((1, 4, 4, 4), "f4")
    assert verdict_on(x, x.transpose(0, 3, 1, 2)) == "diverges"
    model = negating(x.shape)
    turned = model.insert("Transpose", "turn", after="y0", perm=(0, 3, 1, 2))
    for other in (model, engine.load(engine.to_bytes(model))):
        assert compare(engine.Debugger(turned), other).first_divergence.name == "turn"


def test_another_models_extra_last_node_is_not_overlooked():
    model = negating((1, 5))
    longer = engine.load(engine.to_bytes(model.insert("Softmax", "soft", after="y0", axis=[-1])))
    assert compare(engine.Debugger(model), longer).verdict == "diverges"


def test_the_unedited_model_is_not_resized():
    model = negating((1, 4))
    with pytest.raises(engine.UsageError, match=r"unedited model takes x0 as \[1, 4\]"):
        compare(engine.Debugger(model.resize([(1, 8)])), model)


def three_nodes():
    net = engine.Builder("net")
    x = net.input("x", (1, 6))
    return net.model(net.add("Sin", "c", net.add("Neg", "b", net.add("Abs", "a", x))))


@pytest.mark.parametrize(
    ("edit", "verdict", "blamed", "only_one_has"),
    [
        (lambda model: model.insert("Cos", "new", after="a"), "diverges", "new", ["new"]),
        (lambda model: model.insert("Abs", "new", after="a"), "agrees", None, ["new"]),
        (lambda model: model.remove("b"), "diverges", "c", ["b"]),
        (lambda model: model.replace("b", "Cos"), "diverges", "b", []),
        (lambda model: model.with_outputs(["a", "c"]), "agrees", None, []),
        (lambda model: model.extract(outputs=["b"]), "incomplete", None, ["c"]),
    ],
)
def test_before_the_edits_of_the_graph(edit, verdict, blamed, only_one_has):
    model = three_nodes()
    result = compare(engine.Debugger(edit(model)), model)
    assert (result.verdict, result.blamed and result.blamed.name) == (verdict, blamed)
    assert [change.name for change in result.changes if change.what == "node"] == only_one_has


def test_a_mask_of_minus_infinity_is_harmless_and_a_later_fault_is_not():
    x, mask = RANDOM.random((1, 4), "f4"), np.array([0, 0, -3e38, 0], "f4")
    net = engine.Builder("net")
    weights = net.add("Softmax", "soft", net.add("AddFusion", "mask", net.input("x", (1, 4)), mask), axis=[-1])
    debugger = engine.Debugger(net.model(net.add("Neg", "last", weights)), [x])
    masked = np.where(mask < 0, -np.inf, x).astype("f2")
    soft = np.exp(masked) / np.exp(masked).sum()
    for last, blamed in ((-soft, None), (soft, "last")):
        result = compare(debugger, dump_of(mask_output_0=masked, soft_output_0=soft, last_output_0=last))
        assert (result.blamed and result.blamed.name, result.rows[0].status) == (blamed, "harmless")


def test_an_argmax_does_not_hide_a_fault_but_a_later_node_may_undo_one():
    net = engine.Builder("net")
    shifted = net.add("AddFusion", "up", net.input("x", (1, 6)), np.float32(1))
    model = net.model(
        net.add("ArgMaxFusion", "top", net.add("AddFusion", "down", shifted, np.float32(-1)), axis=1, top_k=1)
    )
    faulty = model.connect("up", 1, np.float32(2))
    assert engine.compare_with(faulty, model).blamed.name == "up"
    assert engine.compare_with(faulty.connect("down", 1, np.float32(-2)), model).verdict == "agrees"


def test_our_own_float16_run_gets_the_float16_tolerance():
    result = compare(engine.Debugger(three_nodes(), float16=True), three_nodes())
    assert {row.status for row in result.rows} == {"agrees"} and result.rows[-1].total.error > 1e-5


def test_a_tolerance_changes_without_the_reference():
    x = np.arange(1, 5, dtype="f4")
    result = engine.compare_with(negating((4,)), npz(in0=x, out0=-1.01 * x))
    assert (result.verdict, result.at(Tolerance(0.02)).verdict) == ("diverges", "agrees")
    assert result.table().largest_error.tolist() == pytest.approx([0.04], rel=1e-3)
    assert result.unmatched_table().empty and result.changes_table().empty


# Quantised models


def layers(quantised=False, **scales):
    """Three products, whose values all stay within ±2."""
    net, random = engine.Builder("int8" if quantised else "float"), np.random.default_rng(3)

    def rounded(name, tensor):
        return net.quantise(tensor, [scales.get(name, 1 / 64)], [0]) if quantised else tensor

    x = net.input("x", (1, 256))
    x = rounded("q", net.add("QuantDTypeCast", "q", x, src_t=43, dst_t=32)) if quantised else x
    for name in "abc":
        factors = random.integers(90, 128, 256).astype("i1")
        weights = net.constant(f"{name}.weights", factors if quantised else factors / np.float32(100))
        x = rounded(name, net.add("MulFusion", name, x, net.quantise(weights, [0.01], [0]) if quantised else weights))
    return net.model(net.add("QuantDTypeCast", "dq", x, src_t=32, dst_t=43) if quantised else x)


@pytest.mark.parametrize(
    ("scales", "blamed", "words"),
    [
        ({}, None, "No divergence"),
        ({"q": 1 / 160}, "q", "saturate"),
        ({"q": 0.3}, "q", "level"),
        ({"b": 0.4}, "b", "level"),
    ],
)
def test_only_the_node_that_loses_values_is_blamed(scales, blamed, words):
    result = compare(engine.Debugger(layers(True, **scales)), layers())
    assert [row.name for row in result.rows if row.status == "diverges"] == ([blamed] if blamed else [])
    assert words in result.summary


def test_the_quantised_side_may_be_the_reference():
    result = compare(engine.Debugger(layers()), layers(True, q=1 / 160))
    assert result.blamed.name == "a" and "quantises its input" in result.summary
    assert compare(engine.Debugger(layers()), layers(True)).verdict == "agrees"


def test_exports_that_fuse_differently():
    def export(fused, last):
        net = engine.Builder("export")
        x = net.input("x", (1, 8))
        y = net.add("Activation", "gate", x, activation_type="SWISH" if fused else "SIGMOID")
        return net.model(net.add(last, "last", y if fused else net.add("MulFusion", "product", x, y)))

    assert {row.status for row in compare(engine.Debugger(export(True, "Sin")), export(False, "Sin")).rows} == {
        "agrees"
    }
    assert compare(engine.Debugger(export(True, "Cos")), export(False, "Sin")).blamed.name == "last"


def test_the_coarse_layer_is_the_one_to_keep_in_float():
    """Its reader has to stay in float too, or a quantiser in front of that would round to the same steps."""
    result = compare(engine.Debugger(layers(True, b=0.12)), layers())
    ranking = result.rank_layers(result.random_inputs(0))
    assert (ranking.config_line, ranking.samples, len(ranking.layers)) == ("skip_quant_node=b,c", 4, 3)
    # Rounding to steps of s leaves an error of s / sqrt(12), on values of about 0.69 at the root of the mean square.
    assert ranking.layers[0].effect == pytest.approx(0.12 / 12**0.5 / 0.69, rel=0.2)
    assert ranking.error_if_kept < ranking.error / 2 and ranking.table().keep_in_float.tolist() == [True, True, False]


# Causes

PIXELS = RANDOM.integers(0, 256, (1, 6, 8, 3))
UNIT, IMAGENET = PRESETS["0 to 1"], PRESETS["ImageNet"]


@pytest.mark.parametrize(
    ("ours", "apps", "words"),
    [
        (UNIT, PIXELS[..., ::-1] / 255, "BGR"),
        (IMAGENET, (PIXELS[..., ::-1] / 255 - IMAGENET.mean) / IMAGENET.deviation, "BGR"),
        (UNIT, PIXELS, "'raw 0 to 255', not as '0 to 1'"),
        (IMAGENET, PIXELS / 127.5 - 1, "'-1 to 1', not as 'ImageNet'"),
        (UNIT, PIXELS[..., ::-1] / 127.5 - 1, "'-1 to 1'.*BGR"),
        (UNIT, PIXELS.transpose(0, 3, 1, 2).reshape(PIXELS.shape) / 255, "written channels-first"),
        (UNIT, PIXELS.reshape(1, 3, 6, 8).transpose(0, 2, 3, 1) / 255, "read as channels-first"),
        (UNIT, PIXELS / 255 * (1 + RANDOM.normal(0, 3e-3, PIXELS.shape)), "float16"),
    ],
)
def test_the_usual_mistakes(ours, apps, words):
    result = compare(engine.Debugger(negating(PIXELS.shape), [ours.scaled(PIXELS)]), npz(out0=-apps.astype("f4")))
    cause = result.likely_cause()
    assert result.verdict == "diverges" and re.search(words, cause.sentence)
    assert result.supposing(cause).verdict == "agrees"


def test_exchanged_inputs_and_no_cause_at_all():
    a, b = RANDOM.random((2, 1, 9), "f4")
    debugger = engine.Debugger(negating(a.shape, b.shape), [a, b])
    assert "x0 and x1 are exchanged" in compare(debugger, npz(out0=-b, out1=-a)).likely_cause().sentence
    assert compare(debugger, npz(out0=-a, out1=b)).likely_cause() is None


def test_an_overflow_in_float16_is_the_cause():
    net = engine.Builder("net")
    model = net.model(net.add("Reciprocal", "y", net.add("Square", "square", net.input("x", (2,)))))
    result = compare(engine.Debugger(model, [np.array([240, 300], "f4")]), npz(out0=np.array([240.0**-2, 0], "f4")))
    assert "float16" in result.likely_cause().sentence


def test_an_output_that_is_infinite_throughout_is_no_agreement():
    assert verdict_on([np.inf] * 3, [np.inf] * 3) == "diverges"
    assert verdict_on([1, -np.inf, 2], [1, -np.inf, 2]) == "agrees"


def test_an_output_with_nothing_in_it_is_said_to_show_little():
    for x, is_blank in (([0, 0], True), ([0, 1], False)):
        result = engine.compare_with(negating((2,)), npz(in0=np.float32(x), out0=-np.float32(x)))
        assert ("shows little" in result.summary) == is_blank


def test_small_outputs_are_compared_by_their_own_size():
    y = np.float32([1, -2, 3]) * 1e-9
    assert verdict_on(y, -y) == verdict_on(y, 1.05 * y) == "diverges"
    assert verdict_on(y, y * (1 + 1e-6)) == "agrees"


def test_what_is_left_of_a_cancellation_is_noise_also_nodes_later():
    net = engine.Builder("cancelling")
    left = net.add("SubFusion", "left", net.input("a", (3,)), net.input("b", (3,)))
    model = net.model(net.add("Abs", "size", net.add("Neg", "negated", left)))
    a = np.float32([0.3, 0.7, 0.9])
    debugger = engine.Debugger(model, [a, np.nextafter(a, np.float32(1))])
    assert compare(debugger, npz(out0=np.float32([0, 2e-7, 1e-7]))).verdict == "agrees"


def test_large_values_that_agree_excuse_no_error_in_the_small_ones():
    random = np.random.default_rng(0)
    detections = np.hstack([random.uniform(0, 600, (50, 4)), random.uniform(0, 0.01, (50, 1))])
    assert verdict_on(detections * [1, 1, 1, 1, 2], detections) == "diverges"
    assert verdict_on(detections + random.normal(0, 1e-3, detections.shape), detections) == "agrees"
    masked = np.triu(np.full((8, 8), -1e6), 1) + np.tril(random.normal(size=(8, 8)))
    assert verdict_on(masked + np.tril(np.full((8, 8), 0.3)), masked) == "diverges"


def test_a_small_object_that_is_lost_is_no_tie():
    net = engine.Builder("labels")
    model = net.model(net.add("Abs", "map", net.input("x", (256, 256), "int32")))
    labels = np.zeros((256, 256), "int32")
    labels[:20, :20] = 3
    shifted, debugger = np.roll(labels, 1, 0), engine.Debugger(model, [labels])
    assert compare(debugger, npz(out0=0 * labels), Tolerance(float16=True)).verdict == "diverges"
    assert compare(debugger, npz(out0=shifted), Tolerance(float16=True)).verdict == "agrees"


def test_outputs_in_another_order_are_said_to_be():
    model = negating((2,), (2,))
    ours, same, swapped = (
        engine.load(engine.to_bytes(m)) for m in (model, model, model.with_outputs(["y1:0", "y0:0"]))
    )
    assert "another order" not in engine.compare_with(ours, same).summary
    assert "outputs in another order, as y1:0" in engine.compare_with(ours, swapped).summary

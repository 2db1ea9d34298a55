from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import engine
from benchmarks.faults import as_found, faults, measure
from engine.repair.fixes import search
from engine.sizing.assumed import assumed_shapes
from sample_models import FOLDER, networks
from sample_models.broken import BROKEN
from sample_models.layers import random_conv, weights
from tests.explain.test_trails import MYSTERIES, NETWORKS, mystery, network

fixes = engine.suggest


def reloaded(model):
    return engine.load(engine.to_bytes(model))


def changes(fix):
    return {(edit.name, edit.field): edit.after for edit in fix.edits}


def sizes(model):
    return [tensor.shape for tensor in model.inputs]


def keeping_the_size(model):
    return [fix for fix in fixes(model) if sizes(fix.model) == sizes(model)]


@pytest.mark.parametrize("name", MYSTERIES)
def test_the_true_cause_comes_first_and_every_fix_runs(name):
    model = mystery(name)
    found = fixes(model)
    assert found[0].target == MYSTERIES[name].row["culprits"][0]
    assert len({fix.edits for fix in found}) == len(found)
    for fix in found:
        saved = reloaded(fix.model)
        assert not [d for d in engine.check(saved).diagnostics if d.severity != "info"]
        assert all(y.size for y in engine.run(saved, [np.zeros(x.shape, x.dtype) for x in saved.inputs]))
        assert model.apply(fix.edits).edits == fix.model.edits
        assert "shapes then pass" in fix.description and "correct" not in fix.description and fix.evidence
        assert all(len(set(edit.after)) == 1 for edit in fix.edits if getattr(edit, "field", "").startswith("stride"))


def test_no_fix_brings_a_runtime_warning():
    net = engine.Builder("crop")
    x, like = net.input("x", (1, 6, 6, 6)), net.input("like", (1, 4, 4, 4))
    model = net.model(net.add("Crop", "trim", x, like, axis=1, offsets=[3]))
    assert engine.check(model.edit("trim", offsets=[2])).warnings  # the smallest change would
    assert fixes(model) and not any(engine.check(fix.model).warnings for fix in fixes(model))


@pytest.mark.parametrize(
    ("kind", "accepted", "refused"),  # by the real runtime
    [
        ("AvgPoolFusion", {"is_global": True, "strides": (1, 1)}, {"strides": None}),
        (
            "StridedSlice",
            {"begin": (0, 0), "end": (1, 3), "strides": (1, 1), "shrink_axis_mask": 1},
            {"strides": (0, 1)},
        ),
        ("Fill", {"shape": (2, 1)}, {"shape": ()}),
        ("Fill", {"shape": (2, 1)}, {"shape": (2, 0)}),
        ("QuantDTypeCast", {"src_t": 43, "dst_t": 32}, {"dst_t": 43}),
    ],
)
def test_values_that_the_runtime_refuses_have_a_warning_to_keep_them_out_of_fixes(kind, accepted, refused):
    net = engine.Builder("one")
    y = net.add(kind, "node", net.input("x", (1,) if kind == "Fill" else (1, 4, 4, 2)), **accepted)
    model = net.model(net.quantise(y, [0.2], [0]) if kind == "QuantDTypeCast" else y)
    assert not engine.check(model).diagnostics
    assert [found.severity for found in engine.check(model.edit("node", **refused)).diagnostics] == ["warning"]


def test_a_healthy_model_needs_no_fix():
    assert engine.suggest(network("002")) == []


def test_the_last_edit_is_the_first_suspect():
    model = network("000")
    padded = [node for node in model.nodes if node.attributes.get("pad_list") == (1, 1, 1, 1)]
    edits = (model.edit(node.index, pad_list=[0, 0, 0, 0]) for node in padded)
    first = fixes(next(edited for edited in edits if engine.check(edited).errors))[0]
    assert first.model.edits == () and "last edit" in first.evidence[0]


def test_several_errors_get_one_fix():
    healthy = network("001")
    joins = [node.name for node in healthy.nodes if node.kind == "Concat"]
    broken = healthy.edit(joins[0], axis=4).edit("Reshape_27", shape=[1, 2, 12, 12, 15]).edit(joins[-1], axis=5)
    first = fixes(reloaded(broken))[0]
    assert {edit.name for edit in first.edits} == {joins[0], "Reshape_27", joins[-1]}
    assert engine.check(first.model).outputs == engine.check(healthy).outputs


def test_an_edit_is_taken_back_along_with_a_fix_for_the_file():
    broken = reloaded(network("001").edit("Reshape_40", shape=[1, 2, 12, 12, 15]))
    first = fixes(broken.edit("Reshape_14", shape=[1, 7, 5, 3, 2]))[0]
    assert changes(first) == {("Reshape_14", "shape"): (1, 2, 12, 12, 16), ("Reshape_40", "shape"): (1, 2, 12, 12, 16)}


def encoder_decoder(levels, side):
    net = engine.Builder("unet")
    x, skips = net.input("image", (1, side, side, 1)), []
    for level in range(levels):
        skips.append(x)
        x = net.add("MaxPoolFusion", f"down{level}", x, kernel_size=(2, 2), strides=(2, 2))
    for level in range(levels):
        x = net.add("Resize", f"up{level}", x, np.float32([1, 2, 2, 1]), method="NEAREST")
        x = net.add("Concat", f"skip{level}", x, skips.pop(), axis=3)
    return net.model(x)


def test_the_nearest_sizes_and_their_condition():
    first, second, *_ = fixes(encoder_decoder(5, 224).resize([(1, 250, 300, 1)]))
    assert sizes(first.model) == [(1, 256, 288, 1)] and sizes(second.model) == [(1, 224, 320, 1)]
    assert any("height and width" in reason and "32" in reason for reason in first.evidence)


def test_a_new_batch_and_size_are_written_into_every_reshape():
    healthy = network("001")
    fix = keeping_the_size(healthy.resize([(2, 64, 96, 3)]))[0]
    assert {edit.name for edit in fix.edits} == {node.name for node in healthy.nodes if node.kind == "Reshape"}
    # Shapes could also pass with the batch mixed into another axis.
    batch = np.random.default_rng(0).random((2, 48, 64, 3), "float32")
    together = engine.run(keeping_the_size(healthy.resize([batch.shape]))[0].model, [batch])[0]
    np.testing.assert_allclose(together, [engine.run(healthy, [x[None]])[0][0] for x in batch], atol=1e-4)


def test_a_fix_for_an_assumed_size_still_works_when_saved():
    model = mystery("keyword_spotter").original
    saved = reloaded(keeping_the_size(model.assume({model.input_indices[0]: (3, 8, 6, 1)}))[0].model)
    assert engine.check(saved).outputs[0].shape == (3, 3)


def test_a_larger_picture_never_spills_into_the_batch():
    assert all(engine.check(fix.model).outputs[0].shape == (1, 10) for fix in fixes(mystery("digit_classifier")))
    larger = mystery("digit_classifier").resize([(1, 24, 24, 1)])
    assert all(engine.check(fix.model).outputs[0].shape == (1, 10) for fix in fixes(larger))


def test_inputs_change_together():
    model = network("006")
    first = fixes(model.resize({model.inputs[0].name: (1, 20)}))[0]
    assert [tensor.shape for tensor in first.model.inputs] == [(1, 20), (1, 20)]


def test_open_inputs_follow_the_one_that_is_given():
    model = network("006").original
    for shape in ((3, 11), (1, 5000)):  # the second passes at no size of the other input
        given = model.resize({model.inputs[0].name: shape})
        assert assumed_shapes(given) == {model.inputs[1].index: shape}


def test_a_size_that_passes_by_coincidence_does_not_hide_a_wrong_parameter():
    broken = network("006").original.edit("Transpose_135", perm=(1, 2, 0, 3))  # it passes with a batch of 4
    found = fixes(replace(broken, edits=(), edited_from=None).resize([(1, 16)] * 2))
    assert changes(found[0]) == {("Transpose_135", "perm"): (0, 2, 1, 3)}


def test_a_far_limit_is_found():
    model = network("006")
    limit = next(n for n in count(16) if engine.check(model.resize([(1, n + 1)] * 2)).errors)
    assert [tensor.shape for tensor in fixes(model.resize([(1, 5000)] * 2))[0].model.inputs] == [(1, limit)] * 2


def test_stored_shapes_tell_the_size_that_a_file_had():
    patched = replace(mystery("small_unet"), edits=(), edited_from=None)
    assert fixes(patched)[0].model.inputs[0].shape == (1, 12, 12, 1)


def test_a_file_that_was_saved_at_a_bad_size_is_offered_a_good_one_and_the_condition():
    first = fixes(reloaded(encoder_decoder(5, 224).resize([(1, 250, 310, 1)])))[0]
    assert sizes(first.model) == [(1, 256, 320, 1)]
    assert any("height and width" in reason and "32" in reason for reason in first.evidence)


@pytest.mark.parametrize("sample", BROKEN, ids=lambda sample: sample.name)
def test_a_broken_sample_gets_its_true_repair_first(sample):
    healthy = reloaded(sample.healthy())
    (mistake,) = sample.mistake(healthy).edits
    first = fixes(engine.load(FOLDER / f"{sample.name}.ms"))[0]
    assert changes(first) == {(mistake.name, mistake.field): mistake.before}


@pytest.mark.parametrize("shape", [(1, 16, 16, 1), (16, 16, 3), (1, 3, 16, 16), (1, 24, 24, 3), (4, 16, 16, 3)])
@pytest.mark.parametrize("saved", [False, True])
def test_the_size_that_a_classifier_was_made_for_is_found(shape, saved):
    model = networks.digit_reader().resize([shape])
    first = fixes(replace(reloaded(model), size_note=None) if saved else model)[0]  # as another tool would save it
    # Only a new batch can be kept, and only if the file shows the size that the model was made for.
    assert sizes(first.model) == [shape if shape == (4, 16, 16, 3) and not saved else (1, 16, 16, 3)]
    assert bool(first.doubts) == saved


def test_a_fix_that_keeps_a_bad_size_spoils_no_sound_convolution():
    for name in ("broken_unet", "broken_flatten"):
        model = engine.load(FOLDER / f"{name}.ms")
        convolutions = [node for node in model.nodes if node.kind == "Conv2DFusion"]
        assert all(fix.model.knobs(n.index) == model.knobs(n.index) for fix in fixes(model) for n in convolutions)


def stem(net, depth=4):
    return random_conv(net, "stem", net.input("image", (1, 6, 6, 3)), 3, depth)


def split(net):
    kept, worked = net.add_many("Split", "culprit", 2, stem(net, 12), axis=3, output_num=2, size_splits=(4, 8))
    return net.add("Concat", "join", kept, random_conv(net, "branch", worked, 8, 8), axis=3)


def tile(net):
    x = stem(net)
    mean = net.add("ReduceFusion", "mean", x, axes=(1, 2), mode="ReduceMean", keep_dims=True)
    return net.add("Concat", "join", x, net.add("TileFusion", "culprit", mean, multiples=(1, 6, 6, 1)), axis=3)


def pad(net):
    x = stem(net)
    padded = net.add("PadFusion", "culprit", x, paddings=((0, 0), (1, 1), (1, 1), (0, 0)))
    return net.add("AddFusion", "join", x, random_conv(net, "conv", padded, 4, 4, pad_list=(0, 0, 0, 0)))


def centring(net):
    x = net.input("x", (1, 5, 8))
    mean = net.add("ReduceFusion", "culprit", x, axes=(2,), mode="ReduceMean", keep_dims=True)
    return net.add("SubFusion", "centre", x, mean)


def attention(net):
    x = net.input("x", (1, 5, 6))
    query, key, value = (net.add("MatMulFusion", name, x, weights(name, 6, 4)) for name in "qkv")
    return net.add("MatMulFusion", "mix", net.add("MatMulFusion", "culprit", query, key, transpose_b=True), value)


def patches(net):
    x = net.input("image", (1, 16, 16, 3))
    x = random_conv(net, "culprit", x, 3, 8, 4, stride=(4, 4), pad_list=(0, 0, 0, 0))
    return net.add("AddFusion", "place", net.add("Reshape", "tokens", x, shape=(1, -1, 8)), weights("table", 1, 16, 8))


@pytest.mark.parametrize(
    ("build", "mistake"),
    [
        (split, {"size_splits": (6, 6)}),
        (tile, {"multiples": (1, 1, 6, 6)}),
        (pad, {"paddings": ((0, 0), (0, 0), (1, 1), (1, 1))}),
        (centring, {"keep_dims": False}),
        (attention, {"transpose_a": True, "transpose_b": False}),
        (patches, {"stride": (2, 2)}),
    ],
)
def test_the_true_values_are_found_without_stored_shapes(build, mistake):
    net = engine.Builder("net")
    broken = net.model(build(net)).edit("culprit", **mistake)
    first = fixes(replace(broken, edits=(), edited_from=None))[0]
    assert changes(first) == {(edit.name, edit.field): edit.before for edit in broken.edits}


def test_an_order_that_gives_the_same_shape_in_another_layout_is_no_stand_in():
    broken = reloaded(network("014").edit("Conv_0_pre_0", perm=(3, 1, 2, 0)))
    assert changes(fixes(broken)[0]) == {("Conv_0_pre_0", "perm"): (0, 2, 3, 1)}


def test_a_flag_is_turned_on_in_words():
    assert fixes(mystery("box_decoder"))[0].description.startswith("Turn on keep_dims in best_class.")


def test_a_search_can_be_stopped_and_says_so():
    model = mystery("small_unet")
    whole = search(model)
    assert not whole.cut_short
    assert search(model, lambda: True)[:3] == ([], 0, True)
    for patience in range(0, 40, 3):
        asked = count()
        part = search(model, lambda: next(asked) >= patience)  # noqa: B023
        assert part.cut_short == (next(asked) > patience)
        assert not any(engine.check(fix.model).errors for fix in part.fixes)


def long_chain(length):
    net = engine.Builder("chain")
    x = net.input("x", (1, 8, 8, 2))
    for place in range(length):
        x = net.add("MaxPoolFusion", f"pool{place}", x, kernel_size=(1, 1), strides=(1, 1))
    return net.model(net.add("AddFusion", "place", x, weights("table", 1, 8, 8, 2)))


def test_the_exported_size_comes_at_the_first_trial_however_large_the_graph():
    asked = count()
    found = search(long_chain(3000).resize([(1, 9, 9, 2)]), lambda: next(asked) > 0)
    assert found.trials == 1 and [sizes(fix.model) for fix in found.fixes] == [[(1, 8, 8, 2)]]


def test_suggest_says_when_the_budget_ran_out(monkeypatch):
    model = mystery("residual_block")
    assert not fixes(model).cut_short
    monkeypatch.setattr("engine.repair.trials._BUDGET", 0)
    monkeypatch.setattr("engine.repair.trials._FEWEST_TRIALS", 2)
    assert fixes(model).cut_short and "cut short" in repr(fixes(model))


def test_searches_in_threads_agree_with_one_alone():
    models = [mystery(name) for name in MYSTERIES]
    alone = [[fix.edits for fix in fixes(replace(model))] for model in models]
    with ThreadPoolExecutor(4) as pool:
        assert [[fix.edits for fix in found] for found in pool.map(fixes, models * 2)] == alone * 2


def test_the_benchmark_hides_the_answer():
    for fault in faults([network("002"), network("005")], 15, seed=0):
        bare = as_found(fault, stored=False)
        assert bare.edits == () and bare.original.nodes is bare.nodes and engine.check(bare).errors
        assert all(bare.original.tensors[index].shape is None for index in bare.producers)


def test_injected_faults_are_found(tmp_path):
    for name in ("002", "004", "005", "008"):
        (tmp_path / f"{name}.ms").write_bytes(NETWORKS[name].content)
    results = measure([tmp_path], count=30, seed=0)
    for tally in (results["with stored shapes"], results["without stored shapes"]):
        assert tally["faults"] == 30 and tally["first"] >= 0.75 * 30 and tally["top_three"] >= 0.9 * 30


@pytest.mark.parametrize(("shape", "target", "mended"), [((1, 4, 4, 1), (3, 5), (1, 16)), ((2, 6), (5, 2), (6, 2))])
def test_a_target_with_nothing_to_go_by_is_mended_in_plain_sizes(shape, target, mended):
    net = engine.Builder("fold")
    found = fixes(net.model(net.add("Reshape", "fold", net.input("x", shape), shape=target)))
    offered = [fix.edits[0].after for fix in found if fix.target == "fold"]
    assert mended in offered and not any(0 in sizes for sizes in offered)


@pytest.mark.parametrize("mistake", [{"arguments3": -3}, {"arguments3_dtype": "float32"}, {"first_dtype": "float32"}])
def test_a_constant_that_is_passed_into_a_loop_is_a_suspect(mistake):
    first = fixes(reloaded(network("013").edit("partial_Loop_1_cond_graph", **mistake)))[0]
    assert [(edit.name, edit.field) for edit in first.edits] == [("partial_Loop_1_cond_graph", *mistake)]


@pytest.mark.parametrize("mistake", [{"dilation": (0, 0)}, {"pad_mode": "VALID"}])
def test_a_node_that_had_a_warning_when_it_was_sound_is_mended_all_the_same(mistake):
    first = fixes(reloaded(network("005").edit("convolution1", **mistake)))[0]
    assert [(edit.name, edit.field) for edit in first.edits] == [("convolution1", *mistake)]
    assert any("leaves 1 warning" in doubt for doubt in first.doubts)

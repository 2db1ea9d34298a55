import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import engine
from benchmarks.faults import as_found, faults, measure
from engine.diagnose.fixes import search
from engine.diagnose.patterns import Pattern, sentences
from tests.test_trails import MYSTERIES, NETWORKS, mystery, network


def fixes(model):
    return search(model, math.inf).fixes


def reloaded(model):
    return engine.load(engine.to_bytes(model))


def changes(fix):
    return {(edit.name, edit.field): edit.after for edit in fix.edits}


def keeping_the_size(model):
    return [fix for fix in fixes(model) if fix.edits[0].on == "node"]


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
        assert all(len(set(edit.after)) == 1 for edit in fix.edits if edit.field.startswith("stride"))


def test_no_fix_brings_a_runtime_warning():
    net = engine.Builder("crop")
    x, like = net.input("x", (1, 6, 6, 6)), net.input("like", (1, 4, 4, 4))
    model = net.model(net.add("Crop", "trim", x, like, axis=1, offsets=[3]))
    assert engine.check(model.edit("trim", offsets=[2])).warnings  # the smallest change would
    assert fixes(model) and not any(engine.check(fix.model).warnings for fix in fixes(model))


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


def test_the_nearest_sizes_and_their_pattern():
    model = encoder_decoder(5, 224).resize([(1, 250, 300, 1)])
    found = search(model, math.inf)
    assert found.fixes[0].model.inputs[0].shape == (1, 256, 288, 1)
    assert sentences(found.patterns)[0].startswith("height and width must be multiples of 32")
    for pattern in found.patterns:
        assert pattern.passing == tuple(n for n in range(pattern.low, pattern.high + 1) if n % 32 == 0)


@pytest.mark.parametrize(
    ("passing", "words"),
    [
        ((7,), "must be 7"),
        ((4, 8, 12, 16, 20), "must be a multiple of 4"),
        ((12, 16, 20), "must be a multiple of 4, from 12 on"),
        ((1, 9, 17), "must be 1 more than a multiple of 8"),
        ((4, 8, 12), "must be one of 4, 8, 12"),
        ((12, 13, 14), "must be from 12 to 14"),
        ((18, 19, 20), "must be at least 18"),
        ((3, 4, 7, 8), "must be one of 3 to 4, 7 to 8"),
    ],
)
def test_a_pattern_claims_only_what_was_tried(passing, words):
    assert sentences([Pattern(((0, 1),), "height", 1, 20, passing)]) == [f"height {words} (tried every size 1 to 20)"]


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


def test_a_far_limit_is_found():
    model = network("006")
    limit = next(n for n in count(16) if engine.check(model.resize([(1, n + 1)] * 2)).errors)
    assert [tensor.shape for tensor in fixes(model.resize([(1, 5000)] * 2))[0].model.inputs] == [(1, limit)] * 2


def test_stored_shapes_tell_the_size_that_a_file_had():
    patched = replace(mystery("small_unet"), edits=(), edited_from=None)
    assert fixes(patched)[0].model.inputs[0].shape == (1, 12, 12, 1)


def test_a_file_that_was_saved_at_a_bad_size_is_offered_a_good_one():
    saved = reloaded(encoder_decoder(5, 224).resize([(1, 250, 310, 1)]))
    assert (1, 256, 320, 1) in [fix.model.inputs[0].shape for fix in fixes(saved)]


def test_a_search_can_be_stopped_and_says_so():
    model = mystery("small_unet")
    whole = search(model, math.inf)
    assert not whole.cut_short
    assert search(model, 0)[:3] == ([], 0, True)
    for patience in range(0, 150, 7):
        asked = count()
        part = search(model, math.inf, lambda: next(asked) >= patience)  # noqa: B023
        assert part.cut_short == (next(asked) > patience)
        assert not any(engine.check(fix.model).errors for fix in part.fixes)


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
    results = measure([tmp_path], count=30, seed=0, seconds=math.inf)
    for tally in (results["with stored shapes"], results["without stored shapes"]):
        assert tally["faults"] == 30 and tally["first"] >= 0.75 * 30 and tally["top_three"] >= 0.9 * 30

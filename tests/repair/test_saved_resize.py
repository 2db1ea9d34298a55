"""A file that is saved after a plain resize still says that it holds its old size."""

from dataclasses import replace

import numpy as np
import pytest

import engine
from engine.repair.mend import mend
from engine.sizing.baked.check import holds_old_size
from tests import exports
from tests.repair.test_retarget_rules import built, cut, in_pixels, mean_by_hand, stale

OLD, NEW = (1, 12, 12, 4), (1, 20, 16, 4)


def reopened(model):
    return engine.load(engine.to_bytes(model))


def two_places(b, x, n, h, w, c):
    return mean_by_hand(b, b.add("Abs", "size", cut(b, "all", x, 1, h, 1)), n, h - 1, w, c)


def test_a_real_export_keeps_its_warnings_and_is_mended_from_the_saved_file():
    (x,), expected = exports.arrays("segformer.new", "in"), exports.arrays("segformer.new", "out")[0]
    resized = exports.load("segformer").resize([x.shape])
    saved = reopened(resized)
    assert engine.check(saved).needs_fix and stale(saved) == stale(resized) and not saved.edits
    for fix in (engine.suggest(saved)[0], engine.retarget(saved, [x.shape])):
        mended = reopened(fix.model)
        assert not fix.doubts and mended.size_note is None
        np.testing.assert_allclose(engine.run(mended, [x])[0], expected, atol=2e-3 * abs(expected).max())


def test_the_first_size_counts_however_often_the_file_is_resized_and_saved():
    model = built(mean_by_hand, OLD)
    saved = reopened(reopened(model.resize([(1, 8, 8, 4)])).resize([NEW]))
    assert engine.check(saved).warnings == engine.check(model.resize([NEW])).warnings
    assert holds_old_size(engine.check(saved)) and saved.name == model.name
    assert engine.to_bytes(saved.resize([OLD])) == engine.to_bytes(model)
    assert stale(engine.retarget(saved, [NEW]).model.resize([OLD])) == ["mean"]


def test_a_repair_by_hand_over_several_files_is_warned_of_until_it_is_whole():
    first = reopened(built(two_places, OLD).resize([NEW]))
    assert stale(first) == ["all", "mean"]
    second = reopened(first.edit("all", end=[20]).remove("size"))
    assert stale(second) == ["mean"] and holds_old_size(engine.check(second))
    assert stale(reopened(second.resize([(2, 20, 16, 4)]))) == ["mean"]
    assert any("mean still held" in doubt for doubt in engine.retarget(second, [(2, 20, 16, 4)]).doubts)
    assert reopened(second.connect("mean", 1, 19.0 * 16)).size_note is None


def test_what_an_error_hides_is_noted_too():
    def write(b, x, n, h, w, c):
        return mean_by_hand(b, b.add("Reshape", "same", b.add("Abs", "size", x), shape=(n, h, w, c)), n, h, w, c)

    broken = reopened(built(write, OLD).resize([NEW]).replace("size", "Neg"))
    assert stale(broken.edit("same", shape=NEW)) == ["mean"]


@pytest.mark.parametrize("other_edit", [False, True])
def test_a_doubt_stays_a_doubt(other_edit):
    resized = built(in_pixels, OLD).resize([NEW])
    saved = reopened(resized.edit("mean", keep_dims=True) if other_edit else resized)
    assert stale(saved) == ["culprit"] and not holds_old_size(engine.check(saved))


def test_mending_keeps_the_size_that_was_saved():
    mended = mend(reopened(built(mean_by_hand, OLD).resize([NEW])))
    assert mended.model.inputs[0].shape == NEW and not mended.report.needs_fix
    left = mend(reopened(built(in_pixels, OLD).resize([NEW])))
    assert not left.made and left.report.needs_fix


def test_a_resize_that_leaves_nothing_behind_gets_no_note():
    assert b"baked" not in engine.to_bytes(built(mean_by_hand, OLD).resize([(3, 12, 12, 4)]))


@pytest.mark.parametrize(
    "note",
    ["made for 1,2", "made for ,;;-", "made for 1,0,-1,4", "made for " + "9" * 5000, "at nodes 77; perhaps at ,"],
)
def test_a_note_that_makes_no_sense_says_nothing(note):
    net = engine.Builder("x")
    model = net.model(net.add("Abs", "size", net.input("x", OLD)))
    assert not engine.check(reopened(replace(model, name=f"x [baked-size: {note}]"))).diagnostics

"""Each warning names the right cause. `test_against_runtime` holds the same models to the real runtime."""

import pytest

import engine
from tests.reference import corners, edges

EDGES = edges.fresh() + corners.fresh()


def rules(model, **options):
    report = engine.check(model, **options)
    assert not report.errors
    return {found.rule for found in report.warnings}


@pytest.mark.parametrize("rule, case", EDGES, ids=[case.note for _, case in EDGES])
def test_edge_has_its_warning_and_no_other(rule, case):
    model = engine.load(case.content).resize([x.shape for x in case.inputs])
    assert rules(model, runtime="2.0-x86") == ({rule} if rule else set())


def test_a_warning_says_on_which_builds_it_holds():
    model, _ = corners.typed("Concat", "bool", xs=[corners.cells(2, dtype="bool")] * 2, axis=0)
    (warning,) = engine.check(model).warnings
    assert warning.runtimes == ("2.7-arm64", "2.7-arm64-float16")
    assert "(2.7-arm64, 2.7-arm64-float16)" in warning.message
    assert not rules(model, runtime="2.0-x86")
    assert not engine.check(model, runtime="2.0-x86").nodes[0].diagnostics


def test_float16_is_not_among_the_default_builds():
    model, _ = engine.example("GRU")
    assert not rules(model)
    assert rules(model, runtime="2.7-arm64-float16") == {"gru-float16"}


def test_a_maximum_that_cannot_be_negative_has_no_warning():
    model, _ = corners.single("ReduceFusion", (3, 4), axes=(0,), mode="ReduceMax")
    assert rules(model) == {"reduce-max-negative"}
    assert not rules(model.insert("Activation", "relu", after="x0", activation_type="RELU"))


def test_an_unknown_build_is_refused_with_the_choices():
    with pytest.raises(engine.UsageError, match=r"2\.7-arm64-float16"):
        engine.check(engine.example("Abs")[0], runtime="arm")


def test_a_pattern_follows_the_readers_of_a_node_that_is_not_inferred_again():
    model, _ = corners.swapping()
    assert rules(model) == {"transpose-deleted"}
    parted = model.insert("Abs", "between", before=("flat", 0))
    swap = model.node("swap").index
    assert engine.check(parted).inferred[swap] is engine.check(model).inferred[swap]
    assert not rules(parted)
    assert rules(parted.remove("between"), like=engine.check(parted)) == {"transpose-deleted"}


@pytest.mark.parametrize(
    "table, dtype, rule",
    [((9, 4), "int32", None), ((9, 4), "float32", "lookup-fused"), ((9, 2, 2), "int32", "lookup-fused")],
)
def test_a_summed_lookup_is_warned_of_where_the_fused_kernel_cannot_take_it(table, dtype, rule):
    net = engine.Builder("bag")
    indices = net.add("Cast", "whole", net.input("tokens", (2, 3), dtype), dst_type=34)
    rows = net.add("Gather", "rows", corners.weights(*table), indices, [0])
    model = net.model(net.add("ReduceFusion", "sum", rows, [1], mode="ReduceSum", keep_dims=True))
    assert rules(model, runtime="2.7-arm64") == ({rule} if rule else set())
    assert not rules(model, runtime="2.0-x86")
    if rule:
        assert not rules(engine.workaround(model).model)


def test_a_workaround_holds_for_the_file_that_is_saved_at_a_fixed_size():
    dynamic = engine.load(engine.to_bytes(corners.halving(7, added=1)[0].resize([(-1, 2)])))
    pinned = dynamic.resize([(7, 2)])
    assert not rules(pinned)
    assert rules(engine.load(engine.to_bytes(pinned))) == {"shape-division"}
    fix = engine.workaround(pinned)
    assert not fix.doubts and not rules(engine.load(engine.to_bytes(fix.model)))
    assert engine.to_bytes(pinned.apply(fix.edits)) == engine.to_bytes(fix.model)
    assert engine.workaround(dynamic) is None

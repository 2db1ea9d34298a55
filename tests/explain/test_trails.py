from collections import Counter

import numpy as np
import pytest

import engine
from engine.base.dim import Dim, ceil_div
from engine.explain.arithmetic import written
from engine.explain.explain import explain
from engine.explain.tracing import parameter_entry, size
from engine.explain.trail import MOST_STEPS, arithmetic, why
from engine.model.parameters import flat
from engine.sizing.assumed import assumed_shapes
from sample_models import FOLDER
from tests.recorded import groups

MYSTERIES = {case.row["name"]: case for case in groups("mysteries.zip")[""]}
NETWORKS = {case.row["name"]: case for case in groups("networks.zip")["networks"]}


def mystery(name):
    case = MYSTERIES[name]
    return engine.load(case.content).resize([x.shape for x in case.numbered("in")])


def network(name):
    model = engine.load(NETWORKS[name].content)
    return model.assume(assumed_shapes(model))


def explained(model):
    return explain(model, engine.check(model).errors[0])


def texts(trail):
    return [f"{step.name}: {step.text}" for step in trail.steps]


def test_a_formula_is_written_as_a_person_would():
    n, zero, one, k = Dim(13), Dim(0), Dim(1), Dim(3)
    assert written((n + zero + zero - ((Dim(2) - 1) * one + 1)) // 2 + 1) == "(13 - 2) // 2 + 1"
    assert written((n - ((k - 1) * 2 + 1)) // one) == "13 - ((3 - 1) * 2 + 1)"
    assert written(ceil_div(n - 1, k * 2)) == "ceil((13 - 1) / (3 * 2))"
    assert written(n + Dim(-2)) == "13 + (-2)"


def test_any_written_formula_evaluates_to_its_value():
    rng = np.random.default_rng(0)
    for _ in range(500):
        terms = [Dim(int(n)) for n in rng.integers(-2, 6, 7)]
        while len(terms) > 1:
            a, b = (terms.pop(rng.integers(len(terms))) for _ in range(2))
            options = [a + b, a - b, a * b, -a, *([a // b, a % b] if b else [])]
            terms.append(options[rng.integers(len(options))])
        assert eval(written(terms[0])) == terms[0]


def test_a_unet_at_an_odd_size_is_traced_to_its_input():
    model = mystery("small_unet")
    found = explained(model)
    assert [(row.label, row.sizes, row.marked) for row in found.rows] == [
        ("up2", (1, 6, 6, 4), (1,)),
        ("enc2", (1, 7, 6, 4), (1,)),
    ]
    short, skip = found.trails
    assert texts(skip) == ["scan: 14, as given", "down1: 7 = (14 - 2) // 2 + 1"]
    assert texts(short) == [*texts(skip), "down2: 3 = (7 - 2) // 2 + 1", "up2: 6 = round(3 * 2)"]
    assert short.steps[0].node is None
    assert "strides[0] = 2" in map(str, short.steps[1].parameters)
    lit = {model.nodes[index].name for index in found.nodes}
    assert lit == {"enc1", "down1", "enc2", "down2", "bottom", "up2", "skip2"}
    assert found.departure is None  # at another input size, every shape leaves the stored one


def test_a_parameter_is_lined_up_under_the_axes_that_it_applies_to():
    offsets = explained(mystery("cropped_skip")).rows[-1]
    assert (offsets.field, offsets.sizes, offsets.offset, offsets.marked) == ("offsets", (5, 2, 0), 1, (0,))
    assert offsets.axis_names == ("H", "W", "C")


def test_paddings_stand_under_their_axes():
    rows = explained(mystery("atrous_block")).rows[1:]
    assert [row.label.split(".")[1] for row in rows] == ["block_shape", "paddings before", "paddings after"]
    assert {(row.offset, row.axis_names, row.marked) for row in rows} == {(1, ("H", "W"), (0,))}


@pytest.mark.parametrize(
    ("model", "marked"),
    [
        (lambda: mystery("digit_classifier"), [(1, 2), (1,)]),
        (lambda: mystery("keyword_spotter"), [(0,), (0,)]),
        (lambda: engine.load(FOLDER / "broken_flatten.ms"), [(1, 2), (1,)]),
    ],
)
def test_a_reshape_marks_only_what_differs(model, marked):
    rows = explained(model()).rows
    assert [row.marked for row in rows] == marked
    assert not any(name for row in rows for name in row.axis_names)  # the target has other axes


def test_a_table_that_limits_a_length_is_named():
    assert "is built into the model" in explained(network("006").resize([(1, 5000)] * 2)).hints[-1]


def test_a_file_that_was_saved_in_the_other_layout_is_recognised():
    assert "looks channels-first" in explained(engine.load(FOLDER / "broken_layout.ms")).hints[0]


@pytest.mark.parametrize("name", MYSTERIES)
def test_the_true_cause_is_on_a_trail(name):
    model = mystery(name)
    found = explained(model)
    lit = {model.nodes[index].name for index in found.nodes} | {model.tensors[index].name for index in found.tensors}
    assert MYSTERIES[name].row["culprits"][0] in lit
    assert found.rows and all(trail.steps for trail in found.trails)


@pytest.mark.parametrize("name", ["fire_module", "self_attention", "global_context", "text_line_reader"])
def test_the_first_node_to_leave_its_stored_shape_is_marked(name):
    assert explained(mystery(name)).departure.name == MYSTERIES[name].row["culprits"][0]


def test_a_rank_is_traced_to_where_it_last_changed():
    assert texts(explained(mystery("box_decoder")).trails[1]) == ["best_class: rank 3 to 2: [1, 6, 3] becomes [1, 6]"]


def test_data_in_the_other_layout_is_recognised():
    assert "looks channels-first, but the model takes channels-last" in explained(mystery("colour_tagger")).hints[0]
    swapped = network("014").resize([(1, 24, 24, 3)])
    assert "looks channels-last, but the model takes channels-first" in explained(swapped).hints[0]
    assert not any("channels-" in hint for hint in explained(mystery("small_unet")).hints)


def test_a_size_is_followed_through_a_computed_shape():
    net = engine.Builder("halves")
    x = net.input("x", (6, 10))
    width = net.add("Gather", "width", net.add("Shape", "sizes", x), [1], axis=0)
    target = net.add("Concat", "target", [-1], net.add("MulFusion", "twice", width, [2]), axis=0)
    model = net.model(net.add("Reshape", "fold", x, target))
    assert texts(why(model, "fold", 1)) == ["x: 10, as given", "twice: 20 = 10 * 2"]
    assert texts(why(model, "fold", 0))[-1] == "fold: 3 = 6 * 10 // 20"


def test_a_deep_graph_has_a_short_trail():
    net = engine.Builder("deep")
    x = first = net.input("x", (2, 3))
    for layer in range(3000):
        x = net.add("Concat", f"join{layer}", x, first, axis=1)
    trail = why(net.model(x), x, 1)
    assert len(trail.steps) == MOST_STEPS
    assert len(trail.all_steps) == 3001 == MOST_STEPS + sum(step.skipped for step in trail.steps)
    assert trail.steps[-1].text == "9003 = 9000 + 3"


def test_a_lesson_has_a_line_per_axis():
    lines = arithmetic(mystery("reduction_cell"), "strided")
    assert [line.along for line in lines] == ["batch size", "height", "width", "channel count"]
    assert lines[1].text == "5 = (10 + 1 + 1 - 3) // 2 + 1"


def test_an_unknown_size_has_no_trail():
    with pytest.raises(engine.UsageError, match="not known"):
        why(mystery("small_unet"), "mask", 1)
    with pytest.raises(engine.UsageError, match="no axis 4"):
        why(mystery("small_unet"), "enc1", 4)


def nudges(model, nodes):
    """Each input size and numeric parameter, with the models in which it alone is a little different."""
    for tensor in model.inputs:
        for axis, n in enumerate(tensor.shape):
            shapes = [(*tensor.shape[:axis], other, *tensor.shape[axis + 1 :]) for other in (n + 1, 2 * n)]
            yield [size(tensor.index, axis)], [model.assume({tensor.index: shape}) for shape in shapes]
    for node in nodes:
        for parameter in model.knobs(node.index).values():
            entries = flat(parameter.value)
            numeric = parameter.role in ("shape", "per-axis", "per-axis-sides", "spatial", "sides", "count")
            for at, entry in enumerate(entries if numeric else ()):
                # These values choose a formula and are no term of it: "the rest", "copy", and "no gaps".
                chooses = entry < (parameter.role == "shape") or (
                    entry == 1 and parameter.name in ("dilation", "strides")
                )
                if not chooses:
                    value = [*entries[:at], entry + 1, *entries[at + 1 :]]
                    sources = [parameter_entry(node.index, parameter.name, place) for place in (at, None)]
                    yield sources, [model.edit(node.index, **{parameter.name: value})]


def missed_sources(model, nodes, tensors):
    """By finite differences: what changes a size without being on its trail. Also how many changes were seen."""
    before, missed, seen = engine.check(model), set(), 0
    trails = {(t, axis): why(model, t, axis) for t in tensors for axis in range(len(before.specs[t].dims or ()))}
    for sources, changed in nudges(model, nodes):
        for report in (engine.check(other, before) for other in changed):
            for (tensor, axis), trail in trails.items():
                old, new = before.specs[tensor].dims, report.specs[tensor] and report.specs[tensor].dims
                # A size of 1 gives way to any other in a broadcast, so it says nothing of its sources.
                if new and len(new) == len(old) and 1 != old[axis] != new[axis]:
                    seen += 1
                    named = {p.field for step in trail.all_steps for p in step.parameters if p.place is None}
                    if trail.quantities.isdisjoint(sources) and sources[0].field not in named:
                        missed.add((sources[0], tensor, axis))
    return missed, seen


def test_no_operator_hides_a_source():
    missed, seen = {}, Counter()
    for kind in engine.operators():
        model, _ = engine.example(kind)
        node = model.node(kind)
        specs = engine.check(model).nodes[node.index].inputs
        if kind == "Call" or all(spec.dtype != object for spec in specs):  # a trail ends where a list is read
            missed[kind], seen[kind] = missed_sources(model, [node], node.outputs)
    assert {kind: found for kind, found in missed.items() if found} == {}
    assert len(+seen) > 100


@pytest.mark.parametrize("name", ["002", "004", "005", "006", "007"])
def test_trails_through_a_network_miss_no_source(name):
    model = network(name)
    missed, seen = missed_sources(model, list(model.nodes)[:30], [node.outputs[0] for node in list(model.nodes)[:60:3]])
    assert seen and not missed


def test_every_recorded_error_can_be_explained():
    cases = [case for group in groups("operators.zip").values() for case in group if case.row["expect"] == "error"]
    drawn = 0
    for case in cases:
        model = engine.load(case.content).resize([x.shape for x in case.numbered("in")])
        for diagnostic in engine.check(model).diagnostics:
            found = explain(model, diagnostic)
            assert all(0 <= place < len(row.sizes) == len(row.axis_names) for row in found.rows for place in row.marked)
            drawn += bool(found.rows)
    assert drawn > len(cases) / 2

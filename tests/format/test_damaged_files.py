"""A damaged file gives ModelFileError, a diagnostic, ModelError or UsageError, and never anything else."""

from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from engine.analysis.trouble import scan
from engine.base import limits
from engine.base.errors import phrase
from engine.explain.explain import explain
from engine.format.schema import OPERATOR_NUMBERS
from engine.format.source import Blob
from engine.format.write import encoded
from engine.inference import infer
from engine.model.builder import Builder
from engine.repair.fixes import search
from inspector.views.topology import drawing_of
from tests.fuzzing import damage, uses
from tests.inference.test_control_flow import X, bind, doubled, jump, looping

SEEDS = st.integers(0, 2**32)


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize("method", [damage.in_bytes, damage.in_structure])
@seeded(500)
@given(SEEDS)
def test_a_damaged_model_goes_through_every_use(method, seed):
    random = Random(seed)
    with uses.small_limits():
        assert uses.use_model(method(random.choice(uses.models()), random), random) in ("refused", "errors", "runs")


@seeded(40)
@given(SEEDS)
def test_the_command_line_gives_a_status_for_a_damaged_model(tmp_path_factory, seed):
    random = Random(seed)
    uses.use_command_line(damage.in_structure(random.choice(uses.models()), random), tmp_path_factory.getbasetemp())


@pytest.mark.parametrize("name", list(uses.other_files()))
@seeded(40)
@given(SEEDS)
def test_a_damaged_dump_log_or_input_is_read_or_refused(name, seed):
    assert uses.use_other_file(name, damage.in_bytes(uses.other_files()[name], Random(seed))) in ("read", "refused")


def test_the_files_that_get_damaged_are_sound_before():
    assert {uses.use_other_file(*file) for file in uses.other_files().items()} == {"read"}


def sound():
    """The tables of x (tensor 0) + c (1) -> add (2) -> abs (3)."""
    net = Builder("sound")
    total = net.add("AddFusion", "add", net.input("x", X.shape), net.constant("c", X))
    return damage.tables_of(engine.to_bytes(net.model(net.add("Abs", "abs", total))))


def changed(*path, **fields):
    root = row = sound()
    for key in path:
        row = row[key]
    row.update(fields)
    return encoded(root)


def test_a_file_that_is_cut_anywhere_is_refused_or_has_lost_only_padding():
    content = encoded(sound())
    for size in range(len(content.rstrip(b"\0"))):
        with pytest.raises(engine.ModelFileError):
            engine.load(content[:size])


REFUSED = {
    "refers to tensor 9": changed("nodes", 0, inputIndex=[0, 9]),
    "refers to tensor 4,294,967,295": changed(outputIndex=[2**32 - 1]),
    "refers to node 2": changed("subGraph", 0, nodeIndices=[0, 2]),
    "written by both add and abs": changed("nodes", 1, outputIndex=[2]),
    "written by both abs and Operator0_2": changed(nodes=[*sound()["nodes"], {"outputIndex": [3]}]),
    "is an input of the graph": changed("nodes", 1, outputIndex=[0]),
    "lists an input twice": changed(inputIndex=[0, 0]),
    "list abs more than once": changed(subGraph=[*sound()["subGraph"], {"nodeIndices": [1]}]),
    "has 1,000 axes": changed("allTensors", 1, dims=[2**31 - 1] * 1000),
    "has 5,000 inputs": changed(inputIndex=[0] * 5000),
    "has no outputs": changed(outputIndex=[]),
    "is obfuscated": changed(obfuscate=True),
    "is encrypted": b"\xd8\x5e\x3a\x7f" + Random(0).randbytes(500),
    "or is encrypted or damaged": Random(0).randbytes(500),
}


@pytest.mark.parametrize("words", REFUSED)
def test_parts_that_do_not_fit_together_are_refused(words):
    with pytest.raises(engine.ModelFileError, match=words):
        engine.load(REFUSED[words])


@pytest.mark.parametrize(
    "fields",
    [
        {"nodes": [{"inputIndex": [0] * 2000}] * 2000},
        {"nodes": [{"name": "n" * 8000}] * 2000},
        {"subGraph": [{"nodeIndices": [0] * 2000}] * 2000},
        {"allTensors": [{"quantParams": [{"scale": 2.0}] * 2000}] * 2000},
    ],
)
def test_tables_that_share_one_long_vector_are_refused(fields):
    with pytest.raises(engine.ModelFileError, match="the same bytes over and over"):
        engine.load(damage.aliased(sound() | fields))


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        (changed("nodes", 0, inputIndex=[0, 3]), "cycle"),
        (changed("allTensors", 1, data=Blob.of(bytes(20))), "constant-data"),
        (changed("allTensors", 1, dims=[0, 2**30], data=None), "too-large"),
        (changed("allTensors", 1, data=None), "missing-tensor"),
        (changed("allTensors", 1, dataType=99), "constant-data"),
        (changed("allTensors", 0, dataType=99), "unknown-type"),
        (changed("allTensors", 0, dataType=0), "unknown-type"),
        (changed("allTensors", 0, dataType=12), "input-type"),
        (changed("allTensors", 0, dims=[-1] * 17), "too-large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_graph_that_cannot_run_has_an_error(content, rule):
    assert engine.check(engine.load(content)).errors[0].rule == rule
    assert uses.use_model(content, Random(0)) == "errors"


@pytest.mark.parametrize(("number", "severity"), [(99, "error"), (12, "warning")])
def test_an_input_of_no_numeric_type_is_not_called_fine_even_if_nothing_reads_it(number, severity):
    root = sound()
    root["allTensors"][0]["dataType"], root["nodes"][0]["inputIndex"] = number, [1, 1]
    first = engine.check(engine.load(encoded(root))).diagnostics[0]
    assert (first.node, first.severity) == ("x", severity)


def named(name):
    root = sound()
    for row in root["nodes"] + root["allTensors"]:
        row["name"] = name
    return encoded(root)


@pytest.mark.parametrize(
    "content",
    [
        changed("subGraph", 0, nodeIndices=[1, 0]),
        changed("allTensors", 0, dims=[-5, 3]),
        *map(named, [None, "same", b"\xff\xfe", "{node}"]),
    ],
    ids=["out of order", "negative size", "no names", "one name", "not UTF-8", "braces"],
)
def test_what_is_odd_but_unambiguous_runs(content):
    assert np.array_equal(engine.run(engine.load(content), [-3 * X])[0], 2 * X)
    assert engine.suggest(engine.load(content).resize([(5, 7)]))


def test_an_output_that_no_node_makes_is_drawn():
    assert drawing_of(engine.load(changed(outputIndex=[1])))


def test_a_node_that_cannot_read_an_input_is_explained():
    root = sound()
    root["nodes"][0] |= {"primitive": {"value_type": OPERATOR_NUMBERS["Reshape"]}, "inputIndex": [0, 3]}
    model = engine.load(encoded(root))
    assert not explain(model, engine.check(model).errors[0]).rows


def test_a_parameter_that_populate_has_not_reached_is_unknown_to_the_warnings():
    net, options = Builder("dynamic"), {"stride": (1, 1), "dilation": (1, 1), "group": 1}
    x = net.input("x", (1, -1, -1, 1))
    model = net.model(net.add("Conv2DFusion", "conv", x, np.ones((1, 3, 3, 1), "f4"), **options))
    assert engine.check(model).nodes[0].status == "deferred"


def test_a_node_that_lists_no_output_is_wrong_even_while_its_shapes_are_unknown():
    net = Builder("dynamic")
    net.add_many("Abs", "abs", 0, x := net.input("x", (-1,)))
    assert [error.rule for error in engine.check(net.model(x)).errors] == ["output-count"]


def test_a_number_of_thousands_of_digits_can_be_put_in_a_message():
    assert phrase((3, 10**5000)) == "[3, about 10^5000]"


def test_flags_are_no_sizes():
    net = Builder("flags")
    model = net.model(net.add("Resize", "resize", net.input("x", (1, 2, 2, 1)), np.ones(2, bool), method="NEAREST"))
    assert [error.rule for error in engine.check(model).errors] == ["parameter-type"]


def test_a_tensor_with_no_channels_can_be_quantised_and_compared():
    net = Builder("empty")
    model = net.model(
        net.add("DynamicQuant", "quant", net.input("x", (2, 0)), activation_channel=True, prefer_axes=[1])
    )
    assert uses.use_model(engine.to_bytes(model), Random(0)) == "runs"


def test_the_search_for_fixes_heeds_its_deadline_on_a_node_with_many_constants():
    net, asked = Builder("wide"), []
    constants = [net.constant("c", [1, 2])] * 50
    model = net.model(net.add("AddN", "sum", net.input("x", (2,)), *constants))
    search(model, stop=lambda: asked.append(1))
    assert len(asked) >= len(constants)


def test_a_table_of_rows_with_no_rows_is_absent():
    primitive = {"value_type": OPERATOR_NUMBERS["PadFusion"], "value": {"paddings": {}}}
    assert engine.load(changed("nodes", 0, primitive=primitive)).nodes[0].attributes == {}


@pytest.mark.parametrize("target", [(2**31 - 1, 2**31 - 1, 5), (2**31 - 1, 6), (2**31 - 1,) * 40, (2**31 - 1,) * 600])
def test_no_input_size_is_tried_that_a_file_could_not_hold(target):
    net = Builder("wide")
    model = net.model(net.add("Reshape", "fold", net.input("x", (2, 3)), shape=target))
    assert all(not engine.check(fix.model).errors for fix in engine.suggest(model))


def test_a_constant_with_an_impossible_empty_shape_can_be_replaced():
    model = engine.load(changed("allTensors", 1, dims=[0, *[2**31 - 1] * 4]))
    (name,) = (parameter.name for parameter in model.knobs("add").values() if parameter.home == "constant")
    assert model.edit("add", **{name: []}).tensors[1].shape == (0,)


def test_quantised_values_count_as_the_real_ones_that_they_become():
    net = Builder("int8")
    x = net.quantise(net.input("x", (1,), "int8"), [1], [0])
    model = net.model(net.quantise(net.add("BroadcastTo", "spread", x, shape=(2**21,)), [1], [0]))
    with uses.small_limits():
        assert "8.0 MiB" in engine.check(model).errors[0].message
        assert scan(engine.Debugger(model)).failure


def test_switches_between_the_same_function_do_not_multiply_it():
    net = Builder("switches")
    x, flag, inner = net.input("x", X.shape), net.input("flag", (), "bool"), net.subgraph("inner")
    function = bind(net, inner, x)
    for _ in range(16):
        function = net.add("Switch", "choose", flag, function, function)
    jump(net, function)
    with net.inside(inner):
        y = doubled(net, net.input("y", ()))
    assert len(engine.check(net.model(y)).specs[function].value.item()) == 1


def test_calls_in_a_row_take_no_more_than_a_few_visits_each(monkeypatch):
    net, visits, resolve = Builder("calls"), [], infer.Inference.resolve
    x = net.input("x", X.shape)
    for _ in range(100):
        x = jump(net, bind(net, inner := net.subgraph("inner"), x))
        with net.inside(inner):
            doubled(net, net.input("y", ()))
    model = net.model(doubled(net, x))
    monkeypatch.setattr(infer.Inference, "resolve", lambda *arguments: visits.append(1) or resolve(*arguments))
    assert engine.check(model).outputs[0].shape == X.shape
    assert len(visits) < 4 * len(model.nodes)


def test_calls_that_do_not_settle_leave_no_shape_standing(monkeypatch):
    monkeypatch.setattr(limits, "CHECK_ROUNDS", 0)
    report = engine.check(looping(doubled))
    assert [error.rule for error in report.errors] == ["too-large"]
    assert not report.nodes and report.outputs[0].shape is None


def test_setting_a_float_to_its_own_default_is_no_edit():
    net = Builder("norm")
    x, ones = net.input("x", (1, 2, 2, 3)), np.ones(3, "f4")
    model = engine.load(engine.to_bytes(net.model(net.add("LayerNormFusion", "norm", x, ones, ones))))
    assert model.edit("norm", epsilon=1e-05).edits == ()
    assert model.edit("norm", epsilon=0.1).edit("norm", epsilon=1e-05).edits == ()

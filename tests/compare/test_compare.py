"""tests/data/dumps holds every tensor of two networks, keyed t<index>, as the real runtime computed them.

In the spoiled recordings it ran Conv_3 without its ReLU, and DEPTHWISE_CONV_2D-2 with its padding on one side.
"""

import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from engine.analysis.trouble import gives_nonfinite, scan
from engine.base.progress import watched
from engine.compare.compare import compare, recorded_inputs
from engine.compare.metrics import measure
from engine.compare.tolerance import Tolerance
from engine.files.dumps import open_dump, read_dump
from engine.files.file import File
from tests.recorded import DATA, groups


def network(number):
    case = next(case for cases in groups("networks.zip").values() for case in cases if case.label.endswith(number))
    return engine.Debugger(engine.load(case.content), case.numbered("in"))


def file_name(node, side, place, array, layout="NHWC"):
    dtype = "" if array.itemsize == 8 else array.dtype.name.capitalize()
    sizes = "".join(f"{size}_" for size in array.shape)
    return f"{node.replace('/', '.')}_{side}_{place}_shape_{sizes}{dtype}{'_' * bool(layout)}{layout}.bin"


def recording(name, change=lambda array: array):
    debugger, files = network("027" if name.startswith("int8") else "014"), {}
    with np.load(DATA / "dumps" / f"{name}.npz") as held:
        for node in debugger.model.nodes:
            for side, indices in (("input", node.inputs), ("output", node.outputs)):
                for place, index in enumerate(indices):
                    # The runtime frees repacked weights, so their files hold anything.
                    array = change(held[f"t{index}"]) if f"t{index}" in held else np.full(3, np.nan, "f4")
                    files[file_name(node.name, side, place, array)] = array.tobytes()
    return debugger, files


def zipped(files, folder=""):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            packed.writestr(folder + name, content)
    return File("dump.zip", out.getvalue())


def against(debugger, files, **options):
    return compare(debugger, read_dump(zipped(files)), **options)


def chain(x, *kinds):
    net = engine.Builder("chain")
    tensor = net.input("x", x.shape, x.dtype)
    for kind in kinds:
        tensor = net.add(kind, f"/{kind}_output_0", tensor)
    return engine.Debugger(net.model(tensor), [x])


@pytest.mark.parametrize("name", ["float", "int8"])
def test_a_healthy_device_agrees(name):
    debugger, files = recording(name)
    told = []
    with watched(lambda done, total, words: told.append((done, total))):
        result = against(debugger, files)
    assert (result.verdict, result.first_divergence, result.unmatched) == ("agrees", None, [])
    assert len(result.rows) == len(debugger.model.nodes) and all(row.own for row in result.rows)
    assert told[-1] == (len(result.rows),) * 2 and debugger.cursor == 0


@pytest.mark.parametrize(("name", "culprit"), [("float", "Conv_3"), ("int8", "DEPTHWISE_CONV_2D-2")])
def test_the_spoiled_node_alone_is_blamed(name, culprit):
    result = against(*recording(f"{name}-spoiled"))
    assert [row.name for row in result.rows if row.status == "diverges"] == [culprit]
    assert result.first_divergence.name == culprit and result.summary.startswith(culprit)
    assert any(row.status == "inherited" for row in result.rows)
    ours, theirs = result.tensors(result.first_divergence)
    assert np.abs(ours - theirs).max() == pytest.approx(result.first_divergence.total.difference.largest)


@pytest.mark.parametrize("side", ["_input_", "_output_"])
def test_a_dump_of_one_side_is_enough(side):
    debugger, files = recording("float-spoiled")
    assert against(debugger, {k: v for k, v in files.items() if side in k}).first_divergence.name == "Conv_3"


def test_a_float16_device_gets_a_wider_tolerance_which_can_be_set():
    debugger, files = recording("float", lambda array: array.astype("f2"))
    assert against(debugger, files).verdict == "agrees"
    assert against(debugger, files, tolerance=Tolerance(relative=1e-6)).verdict == "diverges"
    assert against(*recording("float-spoiled", lambda x: x.astype("f2"))).first_divergence.name == "Conv_3"


def test_other_inputs_are_named_and_can_be_taken_from_the_dump():
    debugger, files = recording("float")
    debugger.feed([np.random.default_rng(0).random(debugger.model.inputs[0].shape, "f4")])
    result = against(debugger, files)
    assert result.verdict == "diverges" and result.summary.startswith("The input image differs")
    assert all(row.own.passes for row in result.rows)
    debugger.feed(recorded_inputs(debugger, read_dump(zipped(files))))
    assert against(debugger, files).verdict == "agrees"


def test_nothing_compared_is_not_agreement():
    result = against(network("027"), recording("float")[1])
    assert (result.verdict, result.first_divergence) == ("nothing compared", None)
    assert {"CONV_2D-1", "Conv_3"} <= {entry.name for entry in result.unmatched}


def test_the_latest_run_is_read_from_a_folder_of_hidden_files(tmp_path):
    x = np.arange(4, dtype="f4")
    for run, values in (("9", x), ("10", -x)):
        (folder := tmp_path / "net" / run).mkdir(parents=True)
        name = file_name("/Neg_output_0", "output", 0, x, "")
        values.tofile(folder / name)
        (folder / f"._{name}").write_bytes(b"litter")
    result = compare(chain(x, "Neg"), open_dump(tmp_path))
    assert (result.verdict, result.unmatched) == ("agrees", []) and "net/10" in result.summary
    assert compare(chain(x, "Neg"), open_dump(tmp_path, "9")).verdict == "diverges"
    with pytest.raises(engine.UsageError, match="2 run"):
        read_dump(zipped({f"a/0/{name}": b"", f"b/0/{name}": b"", f"__MACOSX/c/{name}": b""}))


@pytest.mark.parametrize("layout", ["NCHW", "NC4HW4", "NC4HW4 named channels-first", "NHWC4"])
def test_a_device_layout_is_undone(layout):
    x = np.arange(36, dtype="f4").reshape(1, 2, 3, 6)
    first, padded = -x.transpose(0, 3, 1, 2), np.pad(-x, [(0, 0)] * 3 + [(0, 2)])
    stored = {"NCHW": first, "NHWC4": padded}.get(layout, padded.reshape(1, 2, 3, 2, 4).transpose(0, 3, 1, 2, 4))
    named = first if layout in ("NCHW", "NC4HW4 named channels-first") else x
    files = {file_name("/Neg_output_0", "output", 0, named, layout.split()[0]): stored.tobytes()}
    assert against(chain(x, "Neg"), files).rows[0].total.difference.largest == 0


@pytest.mark.parametrize(
    ("theirs", "verdict"),
    [([-1, -2], "agrees"), ([-1, np.nan], "diverges"), ([-1, np.inf], "diverges"), ([-1, -2, -3], "diverges")],
)
def test_nan_infinity_and_other_shapes_diverge(theirs, verdict):
    array = np.array(theirs, "f8")  # which leaves the dtype out of the name
    files = {file_name("/Neg_output_0", "output", 0, array): array.tobytes()}
    assert against(chain(np.array([1, 2], "f4"), "Neg"), files).verdict == verdict


def test_a_short_file_is_listed_and_not_compared():
    x = np.ones(4, "f4")
    result = against(chain(x, "Neg"), {file_name("/Neg_output_0", "output", 0, x): b"123"})
    assert result.verdict == "nothing compared" and "3 bytes" in result.unmatched[0].reason


def test_benchmarks_figures():
    difference = measure(np.array([1, 2, 3, 4.4]), np.array([1, 2, 3, 4]))
    assert difference[:3] == pytest.approx((0.4, 31.6 / np.sqrt(33.36 * 30), 10))
    assert measure(np.array([1e-6, 0.5]), np.zeros(2)).mean_bias == 50


def test_expected_outputs():
    debugger = chain(np.array([[1, -2]], "f4"), "Abs", "Neg")
    assert compare(debugger, File("a.out", b"y 4 1 2 1 1\n-1 -2\n")).verdict == "agrees"
    result = compare(debugger, File("a.out", b"y 2 1 2\n-1 2\n"))
    assert result.first_divergence.name == "/Neg_output_0" and "there or before" in result.summary


def test_before_against_after():
    debugger = network("014")
    debugger.edit("Conv_3", activation_type="SIGMOID")
    result = compare(debugger, debugger.model.original)
    assert [row.name for row in result.rows if row.status == "diverges"] == ["Conv_3"]
    assert [(c.name, c.field, c.ours) for c in result.changes] == [("Conv_3", "activation_type", "SIGMOID")]


def test_a_broken_model_is_compared_as_far_as_it_runs():
    debugger, files = recording("float")
    debugger.edit("Conv_3", stride=[0, 0])
    result = against(debugger, files)
    assert result.verdict == "stopped" and result.rows and "Conv_3" in result.summary
    assert len(result.rows) + len(result.unmatched) == len(debugger.model.nodes)


def test_a_loop_is_compared_at_its_last_turn():
    debugger = network("012")
    debugger.run()
    last = {step.visit.node.index: step for step in debugger.done}
    looping = next(step for step in last.values() if step.visit.turn > 1 and step.visit.node.kind == "AddFusion")
    array = debugger.timeline.results(looping)[0]
    for shift in (0, 1):
        files = {file_name(looping.visit.node.name, "output", 0, array): (array + shift).tobytes()}
        (row,) = against(debugger, files).rows
        assert row.total.difference.largest == pytest.approx(shift) and row.total.passes == (not shift)


def export(prefix, layout="NHWC", precision="float32", last="Neg", swapped=False):
    weights = np.random.default_rng(0).uniform(-1, 1, (2, 3)).astype("f2" if precision == "float16" else "f4")
    net = engine.Builder(prefix)
    x = net.input(f"{prefix}x", (1, 3, 4, 5) if layout == "NCHW" else (1, 4, 5, 3), layout=layout)
    x = net.add("Transpose", f"{prefix}turn", x, perm=[0, 2, 3, 1]) if layout == "NCHW" else x

    def rounded(tensor):
        return net.quantise(tensor, [1 / 64], [0]) if precision == "int8" else tensor

    if precision == "int8":
        x = rounded(net.add("QuantDTypeCast", f"{prefix}q", x, src_t=43, dst_t=32))
    products = {
        n: rounded(net.add("MulFusion", f"{prefix}{n}", x, weights[n])) for n in ((1, 0) if swapped else (0, 1))
    }
    difference = rounded(net.add("SubFusion", f"{prefix}sub", products[0], products[1]))
    return net.model(rounded(net.add(last, f"{prefix}last", difference)))


@pytest.mark.parametrize(
    "other", [{"layout": "NCHW"}, {"swapped": True}, {"precision": "float16"}, {"precision": "int8"}]
)
def test_two_exports_with_other_names(other):
    for ours, theirs in ((export("a"), export("b", **other)), (export("a", **other), export("b"))):
        result = compare(engine.Debugger(ours), theirs)
        assert result.verdict == "agrees", result.summary
        assert {row.name for row in result.rows if row.own} >= {"a0", "a1", "asub", "alast"}
    result = compare(engine.Debugger(export("a")), export("b", last="Abs", **other))
    assert result.first_divergence.name == "alast"
    assert {"alast", "blast"} <= {change.name for change in result.changes if change.what == "node"}


def test_the_first_nan_is_found_and_breaks_the_run():
    debugger = chain(np.array([[-1, 0, 2]], "f4"), "Neg", "Log", "Abs")
    found = scan(debugger).first_nonfinite
    assert (found.name, found.nans, found.infinities, found.cell, found.source) == ("/Log_output_0", 1, 1, (0, 1), None)
    assert list(debugger.steps(until=gives_nonfinite(debugger)))[-1] == found.step
    assert scan(chain(np.array([np.nan], "f4"), "Neg")).first_nonfinite.source == 0
    assert scan(chain(np.ones(2, "f4"), "Log")).first_nonfinite is None


def test_dead_channels_overflow_and_saturation():
    x = np.array([[[[0, 65519, 1]], [[0, 65520, -1e9]]]], "f4")
    (trouble,) = scan(chain(x, "Neg")).troubles[0]
    assert (trouble.dead_channels, trouble.channels, trouble.overflows) == ((0,), 3, 2)
    for zero, saturated in ((0, 3), (-128, 1)):
        net = engine.Builder("q")
        cast = net.add("QuantDTypeCast", "q", net.input("x", (4,)), src_t=43, dst_t=32)
        debugger = engine.Debugger(net.model(net.quantise(cast, [0.1], [zero])), [np.array([-99, -50, 1, 99], "f4")])
        assert scan(debugger).troubles[0][0].saturated == saturated


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4), st.data())
def test_a_damaged_dump_gives_a_usage_error_or_a_comparison(changes, data):
    x = np.ones((1, 2, 2, 3), "f4")
    shape = data.draw(st.lists(st.sampled_from([0, 1, 2, 3, 2**31]), max_size=5))
    tail = data.draw(st.sampled_from(["Float32_NC4HW4", "_NHWC4", "Bool_NCHW", "String", "Int8_NHWC", "Float16"]))
    name = f".Neg_output_0_output_0_shape_{''.join(f'{n}_' for n in shape)}{tail}.bin"
    content = bytearray(zipped({name: bytes(data.draw(st.sampled_from([0, 1, 4, 12, 48, 64])))}).read())
    for place, byte in changes:
        content[place % len(content)] = byte
    try:
        result = compare(chain(x, "Neg"), read_dump(File("dump.zip", bytes(content))))
    except engine.UsageError as error:
        assert "dump.zip" in str(error)
    else:
        assert result.verdict in ("diverges", "nothing compared")


def test_an_export_that_swaps_height_and_width_diverges():
    def export(perm):
        net = engine.Builder("export")
        return net.model(net.add("Transpose", "turn", net.input("x", (1, 4, 4, 1)), perm=perm))

    comparison = compare(engine.Debugger(export((0, 1, 2, 3))), export((0, 2, 1, 3)))
    assert comparison.first_divergence.name == "turn"


def test_a_node_behind_an_uncompared_branch_is_not_blamed_alone():
    debugger = network("010")
    last = debugger.model.nodes[debugger.model.producers[debugger.model.output_indices[0]]]
    wrong = debugger.tensor(last.outputs[0]) + 1
    result = against(debugger, {file_name(last.name, "output", 0, wrong): wrong.tobytes()})
    assert result.verdict == "diverges" and "there or before" in result.summary

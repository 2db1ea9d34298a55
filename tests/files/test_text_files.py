import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from engine.files.benchmark import expected_text, read_expected
from engine.files.edits.command import edit_arguments
from engine.files.edits.parsing import assign
from engine.files.file import File
from engine.files.inputs import read_typed
from engine.files.labels import read_labels, top_results
from engine.files.typed import format_value, parse_named_shapes, parse_shape, parse_value
from engine.files.values import parse_tensor

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def inputs_of(**shapes):
    net = engine.Builder("net")
    return net.model(*(net.input(name, shape) for name, shape in shapes.items()))


@pytest.mark.parametrize(
    "text",
    ["1,96,3", "1x96x3", " [1, 96, 3]\n", "(1 96 3)", "１，96，3", "1 × 96 × 3", "torch.Size([1, 96, 3])", "(1,96,3,)"],
)
def test_shapes(text):
    assert parse_shape(text) == (1, 96, 3)


@pytest.mark.parametrize("text", ["", "1,,3", "1.5,3", "[1,3", "1,024,3", "1,-2", "1,N", "[[1],[2]]", "9" * 5000])
def test_what_is_no_shape(text):
    with pytest.raises(engine.UsageError):
        parse_shape(text)


@pytest.mark.parametrize(
    "text", ["x:0:1,8;ids:?,2", '"ids: [-1, 2]； x:0：1x8;"', "1,8:-1,2", "1,8;None,2", "0:1,8;#1:-1,2"]
)
def test_named_shapes(text):
    assert parse_named_shapes(inputs_of(**{"x:0": (1, 4), "ids": (1, 2)}), text) == {0: (1, 8), 1: (-1, 2)}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("−3", -3),
        ("1e-3", 0.001),
        ("True", True),
        ("none", None),
        ("RELU6", "RELU6"),
        ("[3]", [3]),
        ("[]", []),
        ("1, 2 3", [1, 2, 3]),
        ("3x3", [3, 3]),
        ("0b101", 5),
        ("[0,1],[2]", [[0, 1], [2]]),
        ("[[0,1]]", [[0, 1]]),
        ('"a, b"', "a, b"),
    ],
)
def test_values_both_ways(text, value):
    assert repr(parse_value(text)) == repr(parse_value(format_value(value))) == repr(value)


TABLE = np.array([[1, -2.5, 3], [4, 5, 6000]], "f4")


@pytest.mark.parametrize(
    "text",
    [
        str(TABLE),
        repr(TABLE),
        str([list(row) for row in TABLE]),
        str(TABLE.tolist()),
        "tensor([[ 1.0, -2.5, 3.0],\n  [4., 5., 6e+03]], device='cuda:0', grad_fn=<AddBackward0>)",
        "Tensor(shape=[2, 3], dtype=Float32, value=\n[[1, -2.5, 3],\n [4, 5, 6000]])",
        "1\t-2.5\t3\r\n4\t5\t6000\r\n",
        "1;-2,5;3\n4;5;6000",
        "a,b,c\n1,-2.5,3,\n\n4,5,6000,",
        '"1","-2,5","3"\n"4","5","6000"',
        "1 −2.5 3 4 5 6000",
    ],
)
def test_typed_tensors(text):
    np.testing.assert_array_equal(read_typed(text, inputs_of(x=(2, 3))).arrays[0], TABLE, strict=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (str(np.zeros((40, 40))), "shortened"),
        ("1,5 2,5 3,5", "decimal comma"),
        ("[1,5, 2,5, 3,5]", "decimal comma"),
        ("1,234\t2\t3\n4\t5\t6", "decimal comma"),
        ("1\t\t3\n4\t5\t6", "missing"),
        ("1 2\n3 4\n5 6", "transposed"),
        ("[[1, 2, 3], [4, 5]]", "from 2 to 3"),
        ("[[1, 2, 3], [4, 5, 6]", "closing"),
        ("1 2 3 4", "4 value"),
        ("#DIV/0!,0,0\n1,2,3\n4,5,6", "DIV"),
        ("1,2,3\n,5,6", "missing"),
        ("[" * 99999, "deep"),
    ],
    ids=lambda text: text[:20],
)
def test_unclear_tensors_are_refused(text, words):
    with pytest.raises(engine.UsageError, match=words):
        read_typed(text, inputs_of(x=(2, 3)))


def test_a_dynamic_axis_does_not_refold_a_table():
    model = inputs_of(x=(-1, 3))
    assert read_typed("1 2 3\n4 5 6", model).arrays[0].shape == (2, 3)
    with pytest.raises(engine.UsageError, match="6 rows of up to 2"):
        read_typed("1 2\n" * 6, model)


def test_long_expected_outputs_come_back_exactly():
    values = np.random.default_rng(0).normal(size=(2, 60_000)).astype("f4")
    first, second = read_expected(File("a.out", expected_text([("y", values), ("z", np.array([2**60 + 1]))]).encode()))
    assert (first.values.astype("f4") == values).all() and second.values.tolist() == [2**60 + 1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_expected_outputs(encoding):
    text = "分数 2 2 2 \r\n0.5 -1e-3\r\n2\t3\r\n\r\n495 0\r\n7"
    found = read_expected(File("a.out", text.encode(encoding)))
    assert [(name, values.tolist()) for name, values in found] == [("分数", [[0.5, -0.001], [2, 3]]), ("495", 7)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"y 2 1 3\n1 2", "2 values.*3.*cut short"),
        (b"y 1 2\n1 2 3", "3 values"),
        (b"y 2 3\n1 2 3", "rank 2"),
        (b"y 1 2\n0,5 1,5", "decimals with a point"),
        (b"0.1 0.9", "heading of output 1"),
        ("café 0\n1".encode("cp1252"), "save it again as UTF-8"),
    ],
)
def test_faulty_expected_outputs(content, words):
    with pytest.raises(engine.UsageError, match=words):
        read_expected(File("a.out", content))


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("txt", "cat\r\n\r\ndog, hound \r\n鱼\r\n"),
        ("txt", "2: 鱼\n0: cat\n1: dog, hound"),
        ("txt", "1:cat\n2:dog, hound\n3:鱼"),
        ("txt", "0 cat\n1 dog, hound\n2 鱼"),
        ("txt", "n01440764 cat\nn01443537 dog, hound\nn01484850 鱼"),
        ("txt", "{0: 'cat',\n 1: 'dog, hound',\n 2: '鱼'}"),
        ("json", '["cat", "dog, hound", "鱼"]'),
        ("json", '{"0": ["n1", "cat"], "1": ["n2", "dog, hound"], "2": ["n3", "鱼"]}'),
        ("json", '{"鱼": 2, "cat": 0, "dog, hound": 1}'),
        ("csv", 'index,mid,display_name\n0,/m/1,cat\n1,/m/2,"dog, hound"\n2,/m/3,鱼'),
        ("csv", "cat;0\ndog, hound;1\n鱼;2"),
        ("csv", 'label\ncat\n"dog, hound"\n鱼'),
    ],
)
def test_labels(suffix, text):
    top = top_results(np.array([[0.25, 0.5, 0.125]]), read_labels(File(f"a.{suffix}", text.encode("utf-16"))))
    assert top == [(1, "dog, hound", 0.5), (0, "cat", 0.25), (2, "鱼", 0.125)]


def test_labels_are_never_shifted():
    stars = read_labels(File("a.txt", b"1 star\n2 stars\n3 stars"))
    assert top_results(np.array([0, 1, 0]), stars, 1)[0].label == "2 stars"
    for count in (2, 4):
        with pytest.raises(engine.UsageError, match="background"):
            top_results(np.zeros(count), stars)


PIECES = [
    *"[](){},;:.=#\"'\t\n x-01²٣",
    "1e999",
    "9" * 30,
    "nan",
    "true",
    "none",
    "...",
    "array(",
    "name",
    "\0",
    '"\\ud800"',
]


@settings(seeded, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_a_usage_error_or_a_result(text):
    model, content = inputs_of(x=(-1, 2)), text.encode()
    readers = [
        lambda: parse_shape(text),
        lambda: model.resize(parse_named_shapes(model, text)),
        lambda: parse_value(text),
        lambda: parse_tensor(text),
        lambda: read_typed(text, model),
        lambda: assign(CROP, f"Crop.offsets={text}"),
        lambda: read_expected(File("a", content)),
        lambda: read_expected(File("a", b"y 1 2\n" + content)),
        *(lambda kind=kind: read_labels(File(f"a.{kind}", content)).for_classes(2) for kind in ("txt", "csv", "json")),
    ]
    for read in readers:
        with contextlib.suppress(engine.UsageError):  # any other exception fails the test
            read()


CROP = engine.example("Crop")[0]


def test_a_name_from_a_model_cannot_run_in_a_shell():
    net = engine.Builder("net")
    model = net.model(net.add("Abs", "a", net.input("x", (2,))))
    words = edit_arguments(model, model.insert("Neg", "-a$(x)%OS%", after="a").edits)
    assert words == ["--insert", "Neg", "_a_(x)_OS_", "after=a:0"]

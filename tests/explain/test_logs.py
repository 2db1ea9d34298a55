import pytest

import engine
from engine.explain.logs import locate
from engine.format.schema import OPERATOR_NUMBERS
from tests.explain.test_trails import MYSTERIES, mystery

NAME = "/block.0/join:1-a"
FORMS = [
    f"InferShape failed, name: {NAME}, type: Concat",
    f"PopulateParameter return nullptr, type: Concat\nInferShape failed, name: {NAME}, type: Concat",
    f"FindBackendKernel return nullptr, name: {NAME}, type: Concat",
    f"node: {NAME} prepare failed.",
    f"InferShape failed, type: Concat, name: {NAME}",
    f"InferShape failed, type: Concat, name:{NAME}",
    f"kernel {NAME} resize fail!ret = -1",
    f"InferShape fail!\nrun kernel PreProcess failed, name: {NAME}",
    f"run kernel failed, name: {NAME}",
    f"node infer shape failed, node is {NAME}",
    *(f"InferShape failed, type: {byte}, name: {NAME}" for byte in ("\x1f", "^_", "\\x1f", "\ufffd", "?", "")),
    f"init weights {NAME} failed",
    f"prepare node {NAME} failed",
    f"ReSize {NAME}failed!, ret:-1",
    f"node output tensor node type is ValueNode, node name: {NAME}",
    f"Dequant node failed: -1, node_name: {NAME}",
    f"NNACL resize failed. Kernel: {NAME}, ret: 1",
]
PREFIX = "[ERROR] ME(4120,7f291682cb80,python):2024-05-06-10:15:03.956.226 [litert/scheduler.cc:852] ReSize] "
DRESSINGS = {
    "bare": "{}\n",
    "desktop": PREFIX + "{}\n",
    "windows": PREFIX + "{} \r\n",
    "colour": "\x1b[1;31m" + PREFIX + "{}\x1b[0m\n",
    "logcat": "05-06 10:15:03.956  4120  4133 E MS_LITE : [scheduler.cc:852] ReSize] {}\n",
    "hilog": "05-06 10:15:03.956  4120  4133 E C02101/MS_LITE: [scheduler.cc:852] ReSize# {}\n",
    "one line": PREFIX + "{} ",
    "quoted": '"' + PREFIX + '{}",\n',
}


def joins(*names, width=3):
    net = engine.Builder("joins")
    x, other = net.input("x", (2, 3)), net.input("other", (2, width))
    made = [net.add("Concat", name, x, other if name == NAME else x, axis=0) for name in names]
    return net.model(*made)


@pytest.mark.parametrize("dressing", DRESSINGS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_leads_to_the_node(form, dressing):
    lines = ["Build model", *form.split("\n"), "ReSize node CpuFP32SubGraph0_0 failed"]
    found = locate(joins("/block.0/join", NAME, "join"), "".join(map(DRESSINGS[dressing].format, lines)))
    assert (found.nodes, found.certain) == ([1], True)


@pytest.mark.parametrize("name", [name for name, case in MYSTERIES.items() if "InferShape" in case.row["runtime_says"]])
def test_what_the_real_runtime_said_leads_to_where_it_failed(name):
    model, row = mystery(name), MYSTERIES[name].row
    assert [model.nodes[index].name for index in locate(model, row["runtime_says"]).nodes] == [row["fails_at"]]


def test_a_type_alone_is_settled_by_the_check_or_not_at_all():
    log = "InferShape failed, type: Concat\nReSize node CpuFP32SubGraph0_0 failed"
    assert locate(joins("a", NAME, width=4), log)[::2] == ([1], True)
    unsure = locate(joins("a", NAME), log)
    assert (unsure.nodes, unsure.certain) == ([0, 1], False) and "cannot tell" in unsure.sentence


def test_a_name_may_have_spaces_or_repeat():
    assert locate(joins("my", "my join"), "run kernel failed, name: my join").nodes == [1]
    assert locate(joins("a", "a"), "run kernel failed, name: a")[::2] == ([0, 1], False)


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("", "names no node"),
        ("build_from_file failed! Error is Common error code.", "names no node"),
        ("ReSize node CpuFP32SubGraph0_0 failed", "partition"),
        ("InferShape failed, name: elsewhere, type: Concat", "no such node"),
        ("InferShape failed, type: Reshape", "no such node"),
    ],
)
def test_a_log_that_names_nothing_here_says_so(log, words):
    found = locate(joins("a"), log)
    assert found.nodes == [] and words in found.sentence


def test_a_name_with_another_type_is_doubted():
    found = locate(joins("a"), "InferShape failed, name: a, type: Reshape")
    assert not found.certain and "another file" in found.sentence


@pytest.mark.parametrize("unit", ["kernel ", "node: ", "InferShape failed, name: ", "\x1b[", ", type: ", " "])
def test_a_huge_repetitive_line_is_got_through(unit):
    log = "InferShape failed, " + unit * (300_000 // len(unit)) + "\nrun kernel failed, name: a"
    assert locate(joins("a"), log).nodes == [0]


@pytest.mark.parametrize("kind", ["Concat", "Cast", "Reshape", "Transpose", "Assert", "ApplyMomentum", "Softmax"])
def test_a_raw_type_byte_is_the_operators_number(kind):
    net = engine.Builder("twins")
    x = net.input("x", (2, 3))
    model = net.model(net.add("Abs", "twin", x), net.add(kind, "twin", x))
    byte = bytes([OPERATOR_NUMBERS[kind]])
    for shown in (byte.decode("latin-1"), byte.decode(errors="backslashreplace")):
        assert locate(model, f"InferShape failed, type: {shown}, name: twin")[::2] == ([1], True)


def test_nnrt_names_a_type_by_number_and_refuses_every_such_node():
    log = "MindIR_LiteGraph_To_Model v2_1 failed, nodeType invalid, type ={}"
    assert locate(joins("a", "b"), log.format(31))[::2] == ([0, 1], True)
    assert "no Reshape" in locate(joins("a"), log.format(119)).sentence


@pytest.mark.parametrize("partition", ["CpuFP16SubGraph1", "kNpuSubGraph0", "NpuGraph2", "CoreMLGraph0", "subgraph_1"])
def test_a_partition_is_not_taken_for_a_node_of_another_file(partition):
    assert "partition" in locate(joins("a"), f"ReSize node {partition} failed").sentence


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (
            "The current model version MindSpore Lite 2.7.0 is later than the inference engine version"
            " MindSpore Lite 2.1.0. Use a converter tool whose version is earlier",
            "convert the model with converter 2.1.0,",
        ),
        ("The shape of tensor contains negative dimension,check the model", "set the size of tokens"),
        ("[nnrt_delegate.cc:240] BuildOfflineModel# not third party model", "precompiled"),
        ("Predict] Tensor tokens has wrong data size.", "The model takes tokens (float32 [1, 4])"),
        ("Predict] Tensor tokens has a different data type from inputtokens.", "another data type"),
        ("Predict] Wrong input size 2, session input tensor size 1", "number of inputs"),
        ("Graph input tensor data is nullptr tokens", "without data"),
        ("Unsupported parameter type in Create : Tril", "does not know that operator"),
        ("The model buffer is invalid and fail to create graph.", "could not read the file"),
    ],
)
def test_a_log_without_a_node_gets_its_meaning_and_cure(log, words):
    net = engine.Builder("open")
    found = locate(net.model(net.add("Abs", "a", net.input("tokens", (1, -1)))).resize([(1, 4)]), log)
    assert found.nodes == [] and words in found.sentence and "Paste" not in found.sentence


def test_a_name_in_gbk_that_passes_for_utf8_is_found():
    net = engine.Builder("named")
    model = net.model(net.add("Abs", "展平", net.input("x", (2,))))
    assert locate(model, "InferShape failed, name: 展平, type: Abs".encode("gbk").decode()).nodes == [0]

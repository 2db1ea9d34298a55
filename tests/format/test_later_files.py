"""Files from converters after 2.7, for HarmonyOS, and from before 1.8."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import engine
from engine.files.export import benchmark_zip
from engine.format import schema
from engine.format.source import Blob
from engine.format.write import encoded
from engine.saving.tables import root_table

RANDOM = np.random.default_rng(0)
LATER = "MindSpore Lite 2.8.0"


def single(kind, x, *weights, outputs=1, layout="NHWC", **parameters):
    net = engine.Builder("later")
    return net.model(
        *net.add_many(kind, "node", outputs, net.input("x", x.shape, x.dtype, layout), *weights, **parameters)
    )


def loaded(model, version=LATER):
    return engine.load(engine.to_bytes(replace(model, version=version)))


def rules(model):
    return [found.rule for found in engine.check(model, runtime="2.7-arm64").warnings]


X = np.linspace(-4, 4, 17, dtype="f4")


@pytest.mark.parametrize(
    ("parameters", "expected", "warned"),
    [
        ({"activation_type": "HSIGMOID", "alpha": 0.2, "beta": 0.5}, np.clip(0.2 * X + 0.5, 0, 1), ["later-field"]),
        ({"activation_type": "HSIGMOID", "alpha": 1 / 6, "beta": 0.5}, np.clip(X / 6 + 0.5, 0, 1), []),
        ({"activation_type": "HSIGMOID", "alpha": 0.2}, np.clip(X / 6 + 0.5, 0, 1), []),
        ({"activation_type": "CELU", "alpha": 2.0}, np.where(X > 0, X, 2 * np.expm1(X / 2)), ["later-activation"]),
    ],
)
def test_later_activations(parameters, expected, warned):
    model = loaded(single("Activation", X, **parameters))
    np.testing.assert_allclose(engine.run(model, [X])[0], expected, atol=1e-6)
    assert rules(model) == warned


@pytest.mark.parametrize("number", [21, 40])
def test_the_unknown_activation_is_an_error_under_either_number(number):
    root = root_table(single("Activation", X, activation_type="RELU"))
    root["nodes"][0]["primitive"]["value"]["activation_type"] = number
    assert [error.rule for error in engine.check(engine.load(encoded(root))).errors] == ["unknown-enum"]


def test_linear_before_reset_follows_the_definition_of_onnx():
    x, w, r, bias, h = (
        RANDOM.normal(size=s).astype("f4") for s in [(3, 1, 2), (1, 12, 2), (1, 12, 4), (1, 24), (1, 1, 4)]
    )
    model = loaded(single("GRU", x, w, r, bias, h, outputs=2, linear_before_reset=1))
    state = h[0, 0]
    for step in x[:, 0]:
        (xz, xr, xn), (hz, hr, hn) = np.split(w[0] @ step + bias[0, :12], 3), np.split(r[0] @ state + bias[0, 12:], 3)
        update, reset = 1 / (1 + np.exp(-xz - hz)), 1 / (1 + np.exp(-xr - hr))
        state = (1 - update) * np.tanh(xn + reset * hn) + update * state
    np.testing.assert_allclose(engine.run(model, [x])[1].ravel(), state, atol=1e-5)
    assert "later-field" in rules(model)


def test_an_absent_top_k_is_1_only_after_its_default_changed():
    model = single("ArgMinFusion", X)
    assert engine.run(loaded(model), [X])[0] == 0
    assert "later-default" in rules(loaded(model))
    assert "later-default" not in rules(engine.load(engine.to_bytes(loaded(model).edit("node", top_k=1))))
    assert [error.rule for error in engine.check(loaded(model, "MindSpore Lite 2.3.0")).errors] == ["top-k"]


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_to_space_takes_channels_first(mode):
    x = np.arange(48, dtype="f4").reshape(1, 8, 2, 3)
    (y,) = engine.run(loaded(single("DepthToSpace", x, layout="NCHW", block_size=2, mode=mode)), [x])
    assert y.shape == (1, 2, 4, 6)
    for channel, row, column in np.ndindex(y.shape[1:]):
        place = row % 2 * 2 + column % 2
        source = channel * 4 + place if mode == "CRD" else place * 2 + channel
        assert y[0, channel, row, column] == x[0, source, row // 2, column // 2]


def test_a_model_that_is_encrypted_for_harmonyos_is_called_so():
    root = root_table(single("Abs", X)) | {"encrypt": True, "decryptTable": Blob.of(bytes(16))}
    with pytest.raises(engine.ModelFileError, match="is encrypted"):
        engine.load(encoded(root))


@pytest.mark.parametrize("last", [b"\xd8", b"\xd9", b"\xda"])
def test_each_mark_of_encryption_is_known(last):
    with pytest.raises(engine.ModelFileError, match="is encrypted:"):
        engine.load(last + b"\x5e\x3a\x7f" + bytes(40))


@pytest.mark.parametrize(("table", "words"), [("Abs", "its Abs table"), ("CNode", "its CNode"), ("Tensor", "tensor x")])
def test_a_field_that_the_schema_lacks_is_warned_of_at_its_node(table, words, monkeypatch):
    root = root_table(single("Abs", X))
    tables = {"Abs": root["nodes"][0]["primitive"]["value"], "CNode": root["nodes"][0], "Tensor": root["allTensors"][0]}
    tables[table]["novel"] = 7
    with monkeypatch.context() as patch:
        patch.setitem(schema.schema_fields(table), "novel", schema.SchemaField("novel", 30, "int", 0))
        content = encoded(root)
    model = engine.load(content)
    for same in (model, engine.load(engine.to_bytes(model.resize([(3,)])))):
        (warning,) = engine.check(same).warnings
        assert (warning.rule, warning.node) == ("unknown-field", "node")
        assert "slot 30 of" in warning.message and words in warning.message


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("table", "words"), [("MetaGraph", "root table"), ("SubGraph", "the subgraph"), ("QuantParam", "quantisation of w")]
)
def test_a_field_that_the_schema_lacks_is_warned_of_outside_the_nodes_too(table, words, channels, monkeypatch):
    net = engine.Builder("scaled")
    w = net.quantise(net.constant("w", np.ones((3, 2), "int8")), [0.1] * channels, [0] * channels)
    root = root_table(
        net.model(net.add("FullConnection", "node", net.input("x", (1, 2)), w, quant_type="QUANT_WEIGHT"))
    )
    rows = {"MetaGraph": [root], "SubGraph": root["subGraph"], "QuantParam": root["allTensors"][w]["quantParams"]}
    for row in rows[table]:
        row["novel"] = 7
    with monkeypatch.context() as patch:
        patch.setitem(schema.schema_fields(table), "novel", schema.SchemaField("novel", 30, "int", 0))
        content = encoded(root)
    (warning,) = engine.check(engine.load(content), runtime="2.7-arm64").warnings
    assert (warning.rule, warning.node) == ("unknown-field", "node")
    assert "slot 30 of" in warning.message and words in warning.message


def clustered(with_scales):
    net = engine.Builder("clustered")
    w = net.constant("w", np.int8([[-128, -126], [-127, -128]]))
    net.tensors[w] = net.tensors[w]._replace(clusters=(0.5, -1.0, 3.0))
    w = net.quantise(w, [0.1], [0]) if with_scales else w
    return loaded(net.model(net.add("MatMulFusion", "node", net.input("x", (2, 2)), w, quant_type="QUANT_WEIGHT")))


def test_clusters_are_looked_up_where_there_are_no_scales():
    assert engine.run(clustered(False), [np.eye(2, dtype="f4")])[0].tolist() == [[0.5, 3], [-1, 0.5]]
    assert "clusters-and-scales" not in rules(clustered(False))
    assert "clusters-and-scales" in rules(clustered(True))


def test_weights_for_decoding_during_the_run_are_warned_of():
    net = engine.Builder("late")
    w = net.constant("w", np.ones((9, 9), "f4"))
    net.tensors[w] = net.tensors[w]._replace(compression="FSE_INFER")
    assert rules(net.model(net.add("MatMulFusion", "node", net.input("x", (1, 9)), w))) == ["fse-during-run"]


def scaled_stack(shape, version):
    net = engine.Builder("stack")
    w = net.quantise(net.constant("w", np.ones(shape, "i1")), [1, 2], [0, 0])
    x = net.input("x", (shape[1], shape[1]))
    return loaded(net.model(net.add("MatMulFusion", "node", x, w, quant_type="QUANT_WEIGHT")), version)


@pytest.mark.parametrize(
    ("version", "shape", "axis"),
    [
        ("MindSpore Lite 1.5.0", (2, 2, 2), 1),
        ("MindSpore Lite 1.6.0", (2, 2, 2), 2),
        ("MindSpore Lite 1.10.1", (2, 2, 2), 2),
        ("", (3, 2, 3), 1),
        ("another tool", (3, 2, 3), 1),
        ("", (3, 3, 2), 2),
    ],
)
def test_the_version_settles_the_axis_of_the_scales(version, shape, axis):
    model = scaled_stack(shape, version)
    (y,) = engine.run(model, [np.eye(shape[1], dtype="f4")])
    np.testing.assert_array_equal(y, np.indices(shape)[axis] + 1)
    assert ("scale-axis" in rules(model)) == (not version and axis == 2)


@pytest.mark.parametrize(("version", "expected"), [("MindSpore Lite 1.7.0", [3, 3]), ("MindSpore Lite 1.8.0", [2, 4])])
def test_a_transposed_convolution_has_its_scales_on_the_first_axis_before_1_8(version, expected):
    net, x = engine.Builder("up"), np.ones((1, 1, 1, 2), "f4")
    w = net.quantise(net.constant("w", np.ones((2, 1, 1, 2), "i1")), [1, 2], [0, 0])
    y = net.add("Conv2dTransposeFusion", "node", net.input("x", x.shape), w, stride=(1, 1), dilation=(1, 1), group=1)
    assert engine.run(loaded(net.model(y), version), [x])[0].ravel().tolist() == expected


def test_weights_in_an_msw_file_lie_after_its_header_and_both_files_may_be_read_only(tmp_path):
    weights = np.arange(17, dtype="f4")
    root = root_table(single("AddFusion", X, weights))
    root["allTensors"][1] |= {"data": None, "externalData": [{"location": "m.msw", "offset": 4096, "length": 68}]}
    files = {"m.ms": encoded(root), "m.msw": (0x12345678).to_bytes(4096, "little") + weights.tobytes()}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        (tmp_path / name).chmod(0o400)
    np.testing.assert_array_equal(engine.run(engine.load(tmp_path / "m.ms"), [X])[0], X + weights)


@pytest.mark.parametrize(
    ("sizes", "words"), [({}, "shortens the last part on 2.7"), ({"size_splits": (3, 2)}, "drops")]
)
def test_a_split_that_does_not_add_up_says_what_runtimes_do(sizes, words):
    assert words in engine.check(single("Split", X, outputs=2, output_num=2, **sizes)).errors[0].message


@pytest.mark.parametrize(("dtype", "compared"), [("int32", True), ("int64", False)])
def test_benchmark_is_not_asked_to_compare_int64(dtype, compared):
    x = np.arange(3, dtype=dtype)
    with zipfile.ZipFile(io.BytesIO(benchmark_zip(single("Abs", x), [x], [x]))) as packed:
        assert (b"--benchmarkDataFile" in packed.read("command.txt")) == compared

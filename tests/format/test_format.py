"""Files that are no usable models, and the reader against the writer."""

import gzip
import io
import os
import shlex
import tarfile
import zipfile

import numpy as np
import pytest

import engine
from engine import ModelFileError
from engine.format.read import Reader
from engine.format.schema import ENUMS, OPERATOR_NUMBERS, ROOT, SCALARS, schema_fields
from engine.format.source import Blob, Source
from engine.format.write import encoded

ONNX = b"\x08\x07\x12\x07pytorch\x3a\x02\x0a\x00"


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, b"content")
    return file.getvalue()


def refusal(*arguments):
    with pytest.raises(ModelFileError) as caught:
        engine.load(*arguments)
    return str(caught.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"\x1c\0\0\0MSL1" + bytes(40), "MindSpore Lite 1.1"),
        (b"\x1c" + bytes(9000) + b"MindSpore Lite 1.0.0\0", "MindSpore Lite 1.0"),
        (b"\x1c\0\0\0TFL3" + bytes(40), "--fmk=TFLITE"),
        (ONNX, "--fmk=ONNX"),
        (b"\x0a\x050.1.0\x12\x09MindSpore\x1a\x052.0.0", "--fmk=MINDIR"),
        (b"\x0a\x05LeNet\xa2\x06\x10\x0a\x04data", "--weightFile=model.caffemodel"),
        (b'name: "LeNet"\r\nlayer {\r\n  name: "data"', "--fmk=CAFFE --modelFile=model.prototxt"),
        (b"\x0a\x38\x0a\x05input\x12\x0bPlaceholder\x2a\x0b", "--fmk=TF "),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (zipped("net.ms"), "unpack it"),
        (gzip.compress(b"content"), "unpack it"),
        (tarfile.TarInfo("net.ms").tobuf(), "unpack it"),
        (zipped("net/data.pkl"), "PyTorch"),
        (zipped("in0.npy"), "numpy arrays"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"\xd8\x5e\x3a\x7f" + bytes(40), "is encrypted:"),
        (b"\x03 anything else", "is not a MindSpore Lite model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_is_known_by_its_content(content, words):
    assert words in refusal(content)


def test_the_converter_command_is_quoted_for_a_shell():
    command = refusal(ONNX, "my net; it's $HOME.onnx").split("`")[1]
    flags = ["--fmk=ONNX", "--modelFile=my net; it's $HOME.onnx", "--outputFile=my net; it's $HOME"]
    assert shlex.split(command) == ["converter_lite", *flags]
    assert "name it net.onnx and" in refusal(ONNX, "net.ms")


def test_paths_that_are_no_files_are_refused(tmp_path):
    assert "is a folder" in refusal(tmp_path)
    assert "cannot be read" in refusal(tmp_path / "absent.ms")
    assert "not a possible path" in refusal("a\0b")
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.ms")
        assert "is a pipe" in refusal(tmp_path / "pipe.ms")


def test_an_upload_takes_the_name_of_its_file():
    assert engine.load(engine.to_bytes(engine.example("Crop")[0]), "模型.ms").name == "模型"


def unusual(slot):
    """A value of the field's type that is not its default."""
    if slot.type in ENUMS:
        return next(name for name in ENUMS[slot.type] if name != slot.default)
    if slot.type in SCALARS:
        return not slot.default if slot.type == "bool" else 77
    nested = {"Vec2D": {"data": [{"data": (1, -2)}, {}]}, "[Attribute]": [{"name": "a"}]}
    return {"string": "名", **nested}.get(slot.type, (3, 0, 5))


def test_every_field_of_every_operator_reads_back_as_it_was_written():
    primitives = [
        {"value_type": number, "value": {name: unusual(slot) for name, slot in schema_fields(kind).items()}}
        for kind, number in OPERATOR_NUMBERS.items()
        if number
    ]
    root = {"nodes": [{"primitive": primitive} for primitive in primitives]}
    with Reader.of(Source(encoded(root))) as reader:
        assert reader.table(ROOT, reader.follow(0)) == root


def test_names_vectors_and_weights_of_any_length_read_back_wherever_the_pages_end(tmp_path):
    random = np.random.default_rng(0)
    lengths = random.permutation([*range(1, 600), 4092, 4096, 9000]).tolist()
    stored = [("n" * length, tuple(range(length // 4)), random.bytes(length)) for length in lengths]
    rows = [{"name": name, "dims": dims, "data": Blob.of(data)} for name, dims, data in stored]
    (tmp_path / "net.ms").write_bytes(encoded({"allTensors": rows}))
    with Reader.of(Source(tmp_path / "net.ms")) as reader:
        found = reader.table(ROOT, reader.follow(0))["allTensors"]
    assert [(row["name"], row["dims"], row["data"].read().tobytes()) for row in found] == stored


def test_a_damaged_file_is_refused_or_checks_and_saves():
    content, random, opened = engine.to_bytes(engine.example("QuantDTypeCast")[0]), np.random.default_rng(0), 0
    for _ in range(1500):
        damaged = bytearray(content)
        damaged[random.integers(len(content))] = random.choice([0, 255, random.integers(256)])
        try:
            model = engine.load(damaged)
            saved = engine.to_bytes(model.resize([(3,)] * len(model.inputs)))
        except (ModelFileError, engine.UsageError):
            continue
        opened += 1
        assert all(tensor.shape == (3,) for tensor in engine.load(saved).inputs)
    assert 0 < opened < 1500

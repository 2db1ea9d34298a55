"""Files that fit an input whichever way they are read, so that only their content shows the right way."""

import io
import struct
import tracemalloc
import wave

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import engine
from engine.explain.logs import locate
from engine.files import limits
from engine.files.file import File
from engine.files.inputs import read_input
from engine.files.labels import read_labels
from engine.files.typed import parse_value


def read(name, content, shape, input_dtype="float32", **options):
    net = engine.Builder("net")
    loaded = read_input(File(name, content), net.model(net.input("x", shape, input_dtype)), **options)
    return loaded.arrays[0], loaded.note


def wav(frames, width, channels=1):
    out = io.BytesIO()
    with wave.open(out, "wb") as sound:
        sound.setparams((channels, width, 16000, 0, "NONE", ""))
        sound.writeframes(frames)
    return out.getvalue()


def float_wav(samples):
    header = struct.pack("<HHIIHH", 0xFFFE, 1, 16000, 64000, 4, 32) + struct.pack("<HHIH14x", 22, 32, 0, 3)
    chunks = [(b"fmt ", header), (b"LIST", b"odd"), (b"data", np.array(samples, "<f4").tobytes())]
    body = b"".join(tag + struct.pack("<I", len(data)) + data + bytes(len(data) % 2) for tag, data in chunks)
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


@pytest.mark.parametrize("shape", [(1, -1), (-1, -1), (-1, 1, -1), (1, -1, 1), (3,)])
@pytest.mark.parametrize(
    "content",
    [
        wav(bytes([0, 128, 192]), 1),
        wav(struct.pack("<3h", -32768, 0, 16384), 2),
        wav(bytes.fromhex("000080 000000 000040"), 3),
        wav(struct.pack("<6h", -32768, -32768, 100, -100, 8192, 24576), 2, channels=2),
        float_wav([-1, 0, 0.5]),
    ],
    ids=["8", "16", "24", "stereo", "float"],
)
def test_sound(content, shape):
    array, note = read("tone.bin", content, shape)
    assert array.ravel().tolist() == [-1, 0, 0.5] and array.ndim == len(shape) and "16,000 Hz" in note


def test_stereo_sound_and_what_is_no_waveform():
    content = wav(struct.pack("<6h", 1, 2, 3, 4, 5, 6), 2, channels=2)
    assert read("a.wav", content, (1, 2, -1), "int16")[0].tolist() == [[[1, 3, 5], [2, 4, 6]]]
    for name, damaged, shape, words in [
        ("a.wav", content, (1, 80, -1), "features"),
        ("a.wav", content[:-2], (1, -1), "cut short"),
        ("a.mp3", content, (1, -1), "convert it to WAV"),
    ]:
        with pytest.raises(engine.UsageError, match=words):
            read(name, damaged, shape)


@pytest.mark.parametrize("encoding", ["ascii", "utf-16"])
def test_text_under_any_suffix(encoding):
    assert read("a.dat", "1.5 2.5 3.5\n".encode(encoding), (1, -1))[0].tolist() == [[1.5, 2.5, 3.5]]


def test_bytes_that_only_look_like_text():
    assert read("a.bin", np.full(4, 0.7, "f4").tobytes(), (-1,))[0] == pytest.approx([0.7] * 4)  # 333?333?…
    assert read("a.bin", b"12 4", (4,), "uint8")[0].tolist() == list(b"12 4")


@pytest.mark.parametrize("shape", [(-1, 3), (2, 3)])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("columns", [None, list("abc")])
def test_what_pandas_writes(shape, separator, index, columns):
    table = np.array([[1.5, 2, 3], [4, 5, 6.5]])
    content = pd.DataFrame(table, columns=columns).to_csv(index=index, sep=separator).encode()
    np.testing.assert_array_equal(read("a.csv", content, shape)[0], table)


def test_a_first_row_that_counts_is_data_or_a_question():
    assert read("a.csv", b"0,1,2\n3,4,5", (2, 3))[0].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert read("a.csv", b"0,1,2\n3,4,5", (1, 3))[0].tolist() == [[3, 4, 5]]
    with pytest.raises(engine.UsageError, match="header"):
        read("a.csv", b"0,1,2\n3,4,5", (-1, 3))


@pytest.mark.parametrize("shape", [(-1, -1), (1, 4)])
@pytest.mark.parametrize("stored", ["int32", "int64"])
def test_raw_tokens(shape, stored):
    array, note = read("a.bin", np.array([101, -7, 102, 0], stored).tobytes(), shape, "int32")
    assert array.tolist() == [[101, -7, 102, 0]] and stored in note


@pytest.mark.parametrize(
    ("values", "input_dtype"),
    [
        (np.array([7], "int64"), "int32"),
        (np.random.default_rng(0).normal(size=100), "float32"),
        (np.random.default_rng(0).normal(0, 3000, 200).astype("int16"), "float32"),
        (np.arange(9, dtype="int32"), "float32"),
        (np.arange(9.0), "float32"),
        (np.float32([101, 2023, 102, 0]), "int32"),
        (np.array([1, 1, 1, 0], "int64"), "bool"),
    ],
)
def test_raw_values_of_another_type_are_asked_about(values, input_dtype):
    with pytest.raises(engine.UsageError, match="give its dtype"):
        read("a.bin", values.tobytes(), (-1,), input_dtype)
    array, _ = read("a.bin", values.tobytes(), (-1,), input_dtype, dtype=values.dtype.name)
    np.testing.assert_array_equal(array, values.astype(input_dtype))


SIGNALS = {
    "normal": lambda random: random.normal(size=96),
    "pixels": lambda random: random.integers(0, 256, 96) / 255,
    "sparse": lambda random: np.pad(random.random(96), 20_000),
    "tenths": lambda random: random.integers(0, 100, 96) / 10,
    "mask": lambda random: 1.0 * (random.random(96) < 0.7),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("signal", SIGNALS)
def test_raw_floats_are_read_rightly_or_asked_about(signal, seed):
    values = SIGNALS[signal](np.random.default_rng(seed))
    np.testing.assert_array_equal(read("a.bin", values.astype("f4").tobytes(), (-1,))[0], values.astype("f4"))
    for stored, name, shape in [
        ("<f2", "float16", (-1,)),
        ("<f8", "float64", (-1,)),
        (">f4", "float32-be", values.shape),
    ]:
        content = values.astype(stored).tobytes()
        with pytest.raises(engine.UsageError, match=f"{name}.*give its dtype"):
            read("a.bin", content, shape)
        np.testing.assert_array_equal(read("a.bin", content, shape, dtype=name)[0], values.astype(stored).astype("f4"))


@pytest.mark.parametrize(("stored", "name"), [(">i4", "int32-be"), (">i8", "int64-be")])
def test_tokens_as_java_writes_them(stored, name):
    content = np.array([101, 2023, 102], stored).tobytes()
    with pytest.raises(engine.UsageError, match=name):
        read("a.bin", content, (1, -1), "int32")
    assert read("a.bin", content, (1, -1), "int32", dtype=name)[0].tolist() == [[101, 2023, 102]]


@pytest.mark.parametrize("values", [[0, -1e30, 0, -1e30], [1, -np.inf, 2], [0.7] * 20, np.exp(-np.arange(60.0))])
def test_unusual_floats_are_not_asked_about(values):
    np.testing.assert_array_equal(read("a.bin", np.float32(values).tobytes(), (-1,))[0], np.float32(values))


@pytest.mark.parametrize("seed", range(5))
def test_the_layout_of_a_raw_picture(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (6, 5, 3), "u1")
    photo = np.asarray(Image.fromarray(noise).resize((24, 32)), "f4")[None]
    planar = photo.transpose(0, 3, 1, 2)
    for right, wrong in ((photo, planar), (planar, photo)):
        assert "assumed to be channels-" in read("a.bin", right.tobytes(), right.shape)[1]
        with pytest.raises(engine.UsageError, match="say whether"):
            read("a.bin", wrong.tobytes(), right.shape)
        array, _ = read("a.bin", wrong.tobytes(), right.shape, channels_first=wrong is planar)
        np.testing.assert_array_equal(array, right)
    assert "assumed" in read("a.bin", np.random.default_rng(seed).random(photo.shape, "f4").tobytes(), photo.shape)[1]


def test_resizing_keeps_the_scaling_of_a_quantised_input():
    net, out = engine.Builder("net"), io.BytesIO()
    model = net.model(net.quantise(net.input("x", (1, 1, 1, 3), "int8"), [1], [-128]))
    Image.new("RGB", (2, 1), (100, 150, 200)).save(out, "png")
    loaded = read_input(File("a.png", out.getvalue()), model, preprocessing={"resize": "crop", "order": "BGR"})
    assert loaded.arrays[0].ravel().tolist() == [72, 22, -28]


@pytest.mark.parametrize(
    ("names", "code_page", "noted"),
    [
        ("圆形 方形 三角形", "gbk", "GBK"),
        ("猫 狗", "gbk", "GBK"),
        ("圓形 方形 三角形", "big5", "Big5"),
        ("飛行機 自動車 トラック", "cp932", "Shift JIS"),
        ("비행기 자동차 트럭", "cp949", "EUC-KR"),
        ("Katze Vögel Käse", "cp1252", "Windows-1252"),
        ("кошка собака", "cp1251", "Windows-1251"),
    ],
)
def test_encodings_of_labels(names, code_page, noted):
    for encoding in ("utf-8", "utf-16", code_page):
        labels = read_labels(File("a.txt", names.replace(" ", "\r\n").encode(encoding)))
        assert list(labels.names.values()) == names.split()
        assert noted in labels.note if encoding == code_page else not labels.note


@pytest.mark.parametrize(
    "content",
    [
        "app: 中".encode()[:-1] + "\nname: 裁剪\n".encode(),
        "app: 中文".encode()[:-2] + "\r\nname: 裁剪\n".encode(),
        b"type: \x9c\n" + "name: 裁剪\n".encode(),
        "app: 中文\nname: 裁剪\n".encode("gbk"),
        "中".encode()[:-1] + "\nname: 裁剪\n".encode(),
        b"app: \xe4\xb8 and more\n" + "name: 裁剪\n".encode(),
        b"type: \x9c, \n" + "name: 裁剪\n".encode("gbk"),
    ],
)
def test_a_log_keeps_its_other_lines(content):
    net = engine.Builder("net")
    model = net.model(net.add("Neg", "裁剪", net.add("Abs", "first", net.input("x", (2,)))))
    log = File("a.log", content.replace(b"name:", b"InferShape failed, name:")).text(limits.VALUES_BYTES, noisy=True)
    assert locate(model, log).nodes == [1]


def test_a_superscript_is_not_folded_into_a_digit():
    with pytest.raises(engine.UsageError, match="not a number"):
        parse_value("10²")


def test_a_file_over_its_limit_is_not_read(tmp_path):
    with (tmp_path / "a.log").open("wb") as log:
        log.truncate(2**28)
    File("warm", b"up").text(2)
    tracemalloc.start()
    with pytest.raises(engine.UsageError, match="over the limit"):
        File.at(tmp_path / "a.log").text(limits.VALUES_BYTES, noisy=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20

import csv
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import engine
from engine.files.benchmark import read_expected
from engine.files.export import benchmark_zip, csv_bytes, npy_bytes, write_npz
from engine.files.file import File
from engine.files.inputs import read_input
from engine.files.preprocessing import PRESETS, Preprocessing
from tests.recorded import PUBLIC

X = np.arange(60, dtype="f4").reshape(1, 4, 5, 3)


def model_of(*shapes, dtype="float32", layout="NHWC", grid=None):
    net = engine.Builder("net")
    inputs = [net.input(f"x{place}", shape, dtype, layout) for place, shape in enumerate(shapes)]
    if grid:
        net.quantise(inputs[0], *grid)
    return net.model(*inputs)


def saved(save, *arguments, **named):
    out = io.BytesIO()
    save(out, *arguments, **named)
    return out.getvalue()


def npy(array):
    return File("a.npy", saved(np.save, array))


def picture(image, kind="png", **options):
    return File(f"a.{kind}", saved(image.save, kind, **options))


def only(file, model, **options):
    (array,) = read_input(file, model, **options).arrays.values()
    return array


@pytest.mark.parametrize("array", [X, X[0], X.ravel(), X.astype(">f8"), np.asfortranarray(X), X.astype("u1")])
def test_an_npy_in_any_harmless_form(array):
    np.testing.assert_array_equal(only(npy(array), model_of(X.shape)), X, strict=True)


def test_another_size_resizes_and_says_so():
    loaded = read_input(npy(X), model_of((1, 8, 8, 3)))
    assert loaded.arrays[0].shape == X.shape and "resized from [1, 8, 8, 3]" in loaded.note


@pytest.mark.parametrize("declared", [X.shape, (-1, 4, 5, 3), (1, -1, 5, 3)])
def test_channels_first_and_a_dynamic_axis(declared):
    first = X.transpose(0, 3, 1, 2)
    for file in (File("a.bin", first.tobytes()), npy(first), npy(first[0])):
        np.testing.assert_array_equal(only(file, model_of(declared), channels_first=True), X)
    np.testing.assert_array_equal(only(File("a.input", X.tobytes()), model_of(declared)), X)


@pytest.mark.skipif(not PUBLIC.exists(), reason="needs other people's models")
def test_the_face_classifier_gives_its_golden_output():
    model = engine.load(PUBLIC / "ml_face_isface.ms")
    loaded = read_input(File.at(PUBLIC / "ml_face_isface.input"), model, channels_first=True)
    np.testing.assert_allclose(engine.run(model, loaded.arrays)[0].ravel(), [0.997988, 0.002012], atol=1e-5)


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (File("a.bin", X.astype("f8").tobytes()), "480 bytes.*240.*float64.*batch of 2"),
        (File("a.bin", X.astype("u1").tobytes()), "60 bytes.*uint8"),
        (File("a.bin", bytes(7 * 7 * 12)), "7x7"),
        (File("a.bin", b"1 2 3"), "3 value"),
        (npy(X.transpose(0, 3, 1, 2)), "channels-first"),
        (npy(np.zeros((3, 9, 9), "f4")), "channels-first"),
        (npy(X.reshape(6, 10)), r"\[6, 10\]"),
        (npy(X.astype("f8") * 1e300), "would be lost"),
        (npy(np.array([{}])), "pickled"),
        (File("a.npy", npy(X).read()[:-1]), "239 bytes.*cut short"),
        (File("a.npy", npy(X).read().replace(b"(1, 4, 5, 3), }       ", b"(99999, 99999, 999), }")), "limit"),
        (File("a.npz", saved(np.savez, a=X, b=X)), "a, b"),
        (File("a.pt", b""), "pickle"),
        (File("a.ppm", b"P6 9000 9000 255 "), "9,000x9,000"),
    ],
)
def test_a_misfit_gets_its_numbers_and_cause(file, words):
    with pytest.raises(engine.UsageError, match=words):
        read_input(file, model_of(X.shape))


def test_an_npz_by_name_by_number_or_alone():
    model, a, b = model_of((2,), (2,)), np.array([1, 2], "f4"), np.array([3, 4], "f4")
    for content in (
        saved(np.savez, x1=b, x0=a),
        saved(np.savez_compressed, in1=b, in0=a, out0=X),
        saved(np.savez, a, b),
    ):
        arrays = read_input(File("a.npz", content), model).arrays
        assert {index: x.tolist() for index, x in arrays.items()} == {0: [1, 2], 1: [3, 4]}
    alone = File("a.npz", saved(np.savez, anything=b))
    assert list(read_input(alone, model, "x1").arrays) == [1]
    with pytest.raises(engine.UsageError, match="say which"):
        read_input(alone, model)


def test_a_path_that_cannot_be_read(tmp_path):
    for path in (tmp_path, tmp_path / "absent.npy"):
        with pytest.raises(engine.UsageError, match=path.name):
            File.at(path)


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("0 to 1", [1, 0.2, 0]),
        ("-1 to 1", [1, -0.6, -1]),
        ("ImageNet", [0.515 / 0.229, -0.256 / 0.224, -0.406 / 0.225]),
        ("Caffe BGR", [-103.939, 51 - 116.779, 255 - 123.68]),
        ("raw 0 to 255", [255, 51, 0]),
    ],
)
def test_presets_in_both_layouts(preset, expected):
    file, how = picture(Image.new("RGB", (9, 7), (255, 51, 0))), PRESETS[preset]
    loaded = read_input(file, model_of((2, 4, 5, 3)), preprocessing=how)
    np.testing.assert_allclose(loaded.arrays[0], np.broadcast_to(expected, (2, 4, 5, 3)), atol=1e-5)
    assert loaded.preview.shape == (4, 5, 3) and loaded.preview[0, 0].tolist() == [255, 51, 0]
    first = only(file, model_of((2, 3, 4, 5), layout="NCHW"), preprocessing=how)
    np.testing.assert_array_equal(first, loaded.arrays[0].transpose(0, 3, 1, 2))


@pytest.mark.parametrize(
    ("file", "pixel"),
    [
        (picture(Image.new("RGBA", (2, 2), (9, 9, 9, 0))), [255] * 3),
        (picture(Image.new("RGB", (2, 2), (0, 51, 255)).convert("P")), [0, 51, 255]),
        (picture(Image.new("L", (2, 2), 70)), [70] * 3),
        (picture(Image.new("I;16", (2, 2), 257 * 70)), [70] * 3),
        (picture(Image.new("CMYK", (2, 2), (255, 0, 0, 0)), "tiff"), [0, 255, 255]),
    ],
)
def test_every_mode_looks_as_in_a_viewer(file, pixel):
    assert only(file, model_of((1, 1, 1, 3), dtype="uint8")).ravel().tolist() == pixel


def test_orientation_and_centre_crop():
    image, exif = Image.fromarray(np.array([[10, 20, 30], [40, 50, 60]], "u1")), Image.Exif()
    exif[0x0112] = 6  # to be shown a quarter turn clockwise
    assert only(picture(image, exif=exif), model_of((3, 2, 1), dtype="uint8")).ravel().tolist() == [
        40,
        10,
        50,
        20,
        60,
        30,
    ]
    cropped = only(picture(image), model_of((1, 2, 1, 1)), preprocessing=Preprocessing(scale=1, resize="crop"))
    assert cropped.ravel().tolist() == [20, 50]


def test_a_quantised_input_gets_the_range_that_it_was_calibrated_on():
    model = model_of((1, 1, 1, 3), dtype="int8", grid=([1 / 128], [0]))
    loaded = read_input(picture(Image.new("RGB", (1, 1), (0, 128, 255))), model)
    assert loaded.arrays[0].ravel().tolist() == [-128, 1, 127] and "-1 to 1" in loaded.note


def test_an_npz_loses_no_tensor_to_its_name():
    names, out = (
        ["a", "a", "a#2", "a.npy", "file", "", "/x/../y", "n\0ul", "图像", "allow_pickle", "a\\b"],
        io.BytesIO(),
    )
    keys = write_npz(out, ((name, np.array(place)) for place, name in enumerate(names)))
    with np.load(io.BytesIO(out.getvalue())) as held:
        assert [int(held[key]) for key in keys] == list(range(len(names))) and len(held) == len(names)
    np.testing.assert_array_equal(np.load(io.BytesIO(npy_bytes(X.T))), X.T)


def test_csv_runs_no_formula():
    content = csv_bytes(["名", "=h"], [["=1+1", -1.5], [" @x", None], ["a;-b", "\t+c"]])
    rows = list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))
    assert rows == [["名", "'=h"], ["'=1+1", "-1.5"], ["' @x", ""], ["a;'-b", "\t'+c"]]


def test_files_for_benchmark():
    x = np.array([[1, 2]], "f4")
    with zipfile.ZipFile(io.BytesIO(benchmark_zip(model_of((1, -1)), [x], [x / 3]))) as packed:
        assert packed.read("input0.bin") == bytes.fromhex("0000803f00000040")
        assert packed.read("expected.out") == b"x0 2 1 2\n0.33333334 0.6666667\n"
        assert b"--inputShapes=1,2" in packed.read("command.txt")
        assert (read_expected(File("e", packed.read("expected.out")))[0].values.astype("f4") == x / 3).all()


PHOTO = Image.fromarray(X[0].astype("u1"))
SOUND = [
    npy(X),
    File("a.npz", saved(np.savez_compressed, X)),
    File("a.npz", saved(np.savez, X)),
    File("a.bin", X.tobytes()),
]
SOUND += [picture(PHOTO, kind) for kind in ("png", "jpeg", "gif", "bmp", "tiff", "webp", "ppm")]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(SOUND),
    st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=5),
    st.integers(0, 2000),
)
def test_a_damaged_file_gives_a_usage_error_or_an_input(file, changes, length):
    content = bytearray(file.read())
    for place, byte in changes:
        content[place % len(content)] = byte
    try:
        array = only(file._replace(source=bytes(content[:length])), model_of(X.shape))
    except engine.UsageError as error:
        assert file.name in str(error)
    else:
        assert (array.ndim, array.dtype) == (4, np.float32)

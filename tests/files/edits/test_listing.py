import json
from contextlib import suppress
from random import Random

import numpy as np
import pytest

import engine
from engine import UsageError
from engine.files.edits.listing import read_edits
from engine.files.file import File
from inspector.cli import main
from tests import exports
from tests.model.test_surgery import GAIN, X, built
from tests.recorded import DATA

VERSION_1 = DATA / "edits-version-1.json"  # never to be changed: users have stored files like it


def test_version_1_opens_for_ever():
    model = built().apply(engine.load_edits(VERSION_1))
    x = np.vstack([X, X])
    clipped = np.abs(x - np.float32([1, 2, 3])) * GAIN * 2
    y, whole = engine.run(model, [x])
    np.testing.assert_allclose(y, clipped.reshape(3, 4), rtol=1e-6)
    np.testing.assert_array_equal(whole, clipped.astype("i4"), strict=True)
    assert len({entry["edit"] for entry in json.loads(VERSION_1.read_text())["edits"]}) == 8


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(encoding):
    content = VERSION_1.read_text().replace("\n", "\r\n").encode(encoding)
    assert read_edits(File("edits.json", content)) == engine.load_edits(VERSION_1)


def test_a_list_is_repeated_on_another_export_whose_indices_differ(tmp_path):
    fixed, dynamic = (exports.written(name, tmp_path) for name in ("shufflenet_v2.ms", "shufflenet_v2.dynamic.ms"))
    last = [node for node in engine.load(fixed).nodes if node.kind == "Conv2DFusion"][-1]
    assert engine.load(dynamic).node(last.name).index != last.index
    edits, first, second = (str(tmp_path / name) for name in ("edits.json", "first.ms", "second.ms"))
    surgery = ["--insert", "Neg", "neg", f"after={last.name}", "--extract", "output=neg"]
    assert main(["edit", str(fixed), *surgery, "-o", first, "--save-edits", edits]) == 0
    assert main(["edit", str(dynamic), "--edits", edits, "-o", second]) == 0
    inputs = exports.arrays("shufflenet_v2", "in")
    expected = -engine.Debugger(engine.load(fixed), inputs).tensor(last.name)
    np.testing.assert_allclose(engine.run(engine.load(second), inputs)[0], expected, atol=1e-5)


def document(*edits, version=1):
    return json.dumps({"format": "sporescope-edits", "version": version, "edits": edits}).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format":', "not JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"edits": []}', "not a list of edits"),
        (document(version=2), "version 2, .* upgrade"),
        (document({"edit": "remove", "node": "a"}, {"edit": "delete"}), "Edit 2 .* one of resize"),
        (document({"edit": "remove"}), 'no "node"'),
        (document({"edit": "extract", "output": ["a"]}), "unknown key 'output'"),
        (document({"edit": "resize", "input": "x", "shape": [1.5]}), "not a whole number"),
    ],
    ids=range(8),
)
def test_a_bad_list_says_why(content, message):
    with pytest.raises(UsageError, match=message):
        read_edits(File("edits.json", content))


def test_a_list_that_does_not_fit_makes_no_edit(tmp_path, capsys):
    model = str(exports.written("yolo.ms", tmp_path))
    assert main(["edit", model, "--edits", str(VERSION_1), "-o", str(tmp_path / "out.ms")]) == 2
    assert "does not fit" in capsys.readouterr().err and not (tmp_path / "out.ms").exists()


ODD = [None, True, -1, 0, 2**70, 1e400, 0.5, "", "x", "act", "Call", "\ud800", [], [[]], [[1], 2], {}, {"float": []}]
ODD += [{"dtype": "int8", "shape": [0, 2**40], "values": []}, {"dtype": "object"}, {"name": "x", "index": -5}]


def spoilt(value, random):
    if isinstance(value, dict | list) and value and random.random() < 0.8:
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = spoilt(value[key], random)
        return value
    return json.loads(json.dumps(random.choice(ODD)))


def test_a_damaged_list_is_refused_or_gives_a_model_that_saves():
    random, accepted = Random(0), 0
    for _ in range(600):
        entries = json.loads(VERSION_1.read_text())["edits"]
        place = random.randrange(len(entries))
        entries[place] = spoilt(entries[place], random)
        with suppress(UsageError):
            model = built().apply(read_edits(File("edits.json", document(*entries))))
            engine.check(engine.load(engine.to_bytes(model)))
            accepted += 1
    assert 10 < accepted < 500

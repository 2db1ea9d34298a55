import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import engine
import sample_models
from inspector.cli import main
from inspector.cli.arguments import parse
from inspector.cli.serve import streamlit_arguments

CROP, UNET, BROKEN = (sample_models.path(name) for name in ("crop", "unet", "broken_crop"))
MAP = np.arange(36, dtype="float32").reshape(1, 6, 6, 1)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("map.npy", MAP)
    np.save("like.npy", np.zeros((1, 3, 4, 1), "float32"))

    def run(*words):
        status = main(list(map(str, words)))
        printed = capsys.readouterr()
        return status, printed.out + printed.err * ("--json" not in words)

    return run


def test_check_prints_the_error_its_trail_and_fixes_that_work(command):
    status, text = command("check", UNET, "--shape", "scan:1,26,32,1")
    assert status == 1
    assert "error[same-shape]: skip2 joins along C, so heights must agree: 12 from up2, 13 from enc2" in text
    assert "[12]" in text and "pool2: 6 = (13 - 2) // 2 + 1" in text
    assert "\x1b" not in text
    offered = [line for line in text.splitlines() if line.startswith("  --")]
    assert offered
    for line in offered:
        assert command("check", UNET, "--shape", "scan:1,26,32,1", *shlex.split(line))[0] == 0


def test_check_as_json(command):
    status, text = command("check", BROKEN, "--json")
    found = json.loads(text)
    assert (status, found["ok"]) == (1, False)
    assert [(d["severity"], d["rule"], d["node"]) for d in found["diagnostics"]] == [("error", "crop-inside", "trim")]
    assert found["diagnostics"][0]["trails"] and found["fixes"][0]["target"] == "trim"
    assert json.loads(command("check", CROP, "--json")[1])["outputs"][0]["shape"] == [1, 3, 4, 1]


def test_check_reads_a_log_and_writes_a_report(command):
    Path("device.log").write_text("boot\0\r\nReSize] InferShape failed, type: Crop\r\n", "utf-16")
    assert "trim is the only one" in command("check", BROKEN, "--log", "device.log", "--html", "report.html")[1]
    report = Path("report.html").read_text("utf-8")
    assert "offset 5 + size 4 = 9" in report
    assert "<script" not in report and "src=" not in report and "href=" not in report


@pytest.mark.parametrize("inputs", [("map.npy", "like.npy"), ("like.npy", "map.npy"), ("like=like.npy", "map=map.npy")])
def test_run_writes_the_outputs(command, inputs):
    assert command("run", CROP, "--input", inputs[0], "--input", inputs[1], "--out", "y.npz")[0] == 0
    with np.load("y.npz") as outputs:
        assert list(outputs) == ["trim:0"]
        np.testing.assert_array_equal(outputs["trim:0"], MAP[:, 2:5, 1:5])


def test_run_all_keeps_what_a_broken_model_computed(command):
    status, text = command("run", BROKEN, "--random", "--all", "--out", "all.npz")
    assert status == 1 and "crop-inside" in text
    with np.load("all.npz") as tensors:
        assert list(tensors) == ["image", "outer:0", "inner:0"]


def test_run_names_a_pictures_class(command):
    stem = sample_models.FOLDER / "shape_classifier"
    status, text = command("run", f"{stem}.ms", "--input", f"{stem}.png", "--labels", f"{stem}.labels.txt")
    assert status == 0 and text.splitlines()[1].endswith("triangle")


def test_edit_saves_a_copy_and_overwrites_only_when_asked(command):
    assert command("edit", BROKEN, "--set", "trim.offsets=2,2,0", "-o", "fixed.ms")[0] == 0
    saved = Path("fixed.ms").read_bytes()
    status, text = command("edit", "fixed.ms", "--set", "trim.offsets=9,9,0", "-o", "fixed.ms")
    assert status == 2 and "--force" in text and Path("fixed.ms").read_bytes() == saved
    assert command("edit", "fixed.ms", "--set", "trim.offsets=9,9,0", "-o", "fixed.ms", "--force")[0] == 1
    assert engine.load("fixed.ms").node("trim").attributes["offsets"] == (9, 9, 0)


def test_compare_gives_the_first_divergence_and_never_passes_on_nothing(command):
    given = ["--input", "map.npy", "--input", "like.npy"]
    Path("crop.out").write_text("trim:0 4 1 3 4 1\n" + " ".join(map(str, MAP[:, 2:5, 1:5].ravel())))
    status, text = command("compare", CROP, *given, "--expected", "crop.out", "--json")
    assert (status, json.loads(text)["first_divergence"]) == (0, None)
    status, text = command("compare", CROP, *given, "--set", "trim.offsets=0,0,0", "--other", CROP, "--json")
    assert (status, json.loads(text)["first_divergence"]) == (1, "trim")
    Path("dump").mkdir()
    MAP.tofile("dump/stranger_output_0_shape_1_6_6_1_Float32_NHWC.bin")
    status, text = command("compare", CROP, *given, "--dump", "dump")
    assert status == 2 and "Nothing could be compared" in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["check", "absent.ms"], "cannot be read"),
        (["check", "map.npy"], "map.npy"),
        (["check", CROP, "--set", "trim.offset=1"], "It has: axis, offsets"),
        (["check", CROP, "--set", "trimm.axis=1"], "trimm"),
        (["check", CROP, "--shape", "map:1,six"], "six"),
        (["run", CROP, "--input", "map=map.npy"], "like has no values"),
        (["run", CROP, "--input", "map.npy", "--input", "like.npy", "--out", "map.npy"], "this command reads"),
        (["run", CROP, "--random", "--out", "absent/y.npz"], "cannot be written"),
        (["run", CROP, "--random", "-1"], "seed"),
        (["chek"], "no file, folder or command"),
    ],
)
def test_what_cannot_be_used_gives_status_2_and_the_cause(command, words, cause):
    status, text = command(*words)
    assert status == 2 and cause in text


def test_a_huge_input_is_refused_before_it_is_made(command):
    status, text = command("run", CROP, "--shape", "map:1,100000,100000,1", "--random")
    assert status == 1 and "37.3 GiB" in text


@pytest.mark.parametrize(
    "words", [["check"], ["run", "--random"], ["edit", "-o", "out.ms"], ["compare", "--random", "--other", "模型.ms"]]
)
def test_commands_need_no_streamlit_nor_utf8_and_pass_no_escapes_on(tmp_path, words):
    net = engine.Builder("odd")
    engine.save(net.model(net.add("Abs", "卷积\x1b[2J\nerror: forged", net.input("输入", (2,)))), tmp_path / "模型.ms")
    code = "import sys; from inspector.cli import main; sys.exit(main() or 3 * ('streamlit' in sys.modules))"
    setting = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [sys.executable, "-c", code, words[0], "模型.ms", *words[1:]], cwd=tmp_path, env=setting, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout and b"\x1b" not in done.stdout and b"\nerror" not in done.stdout


def test_the_server_is_local_unless_asked():
    flags = streamlit_arguments(parse(["--port", "9000"]))
    assert {"--server.address=127.0.0.1", "--browser.gatherUsageStats=false", "--server.port=9000"} <= set(flags)
    flags = streamlit_arguments(parse(["--serve-as", "lab.example"]))
    assert {"--server.address=0.0.0.0", "--server.allowedHosts=lab.example"} <= set(flags)

"""Logs, float16, int8 and accelerators on the command line, with files on which users met trouble."""

import json
import re
import shlex
import zipfile

import numpy as np
import pytest

import engine
from inspector.cli import main
from tests import exports, recorded


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    with zipfile.ZipFile(recorded.DATA / "precision/recorded.zip") as packed:
        packed.extractall(tmp_path)

    def run(folder, line, *words):
        monkeypatch.chdir(tmp_path / folder)
        assert main([*line.split(), *map(str, words)]) == 0
        return "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("case", "pattern"),
    [
        ("cut_log", "The log names trim."),
        ("device_log_concat", "The log names join.\n"),
        ("device_log_reshape", "The log names flatten.\n"),
        ("npu_log", "NPU that takes only a precompiled model"),
    ],
)
def test_a_devices_log_is_understood(case, pattern, command, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path / "commands" / case)
    main(["check", "model.ms", "--log", "device.log"])
    assert pattern in capsys.readouterr().out


def test_an_overflow_is_named_and_its_cure_can_be_pasted(command):
    line = "run model.ms --input model.npz --float16"
    text = command("commands/float16_sum", f"{line} -o out.npz")
    assert re.search("total_square is the first to overflow.*reaches the output", text)
    (y,) = np.load("out.npz").values()
    assert sum(not channel.any() for channel in np.moveaxis(y, y.shape.index(4), 0)) == 3  # as on the device
    cure = next(row for row in text.splitlines() if "--insert" in row)
    assert "Nothing overflows" in command("commands/float16_sum", line, *shlex.split(cure))


def test_a_variance_that_cancels_on_the_runtime_is_named(command):
    assert "layer_norm_norm is given a row" in command("commands/variance_cancels", "run model.ms --input model.npz")


def test_a_mask_that_was_saved_as_float16_is_flagged(command, tmp_path):
    engine.save(exports.load("bert").connect("/net/Mul_1", 1, np.float16(-np.inf)), tmp_path / "bert.ms")
    (found,) = json.loads(command(".", "check bert.ms --json"))["diagnostics"]
    assert (found["severity"], found["node"], found["rule"]) == ("warning", "/net/Mul_1", "infinite-constant")


def test_a_run_says_whether_int8_is_exact(command):
    assert "to the bit" in command("int8", "run Conv-0.ms --input Conv-0.npz")


def test_the_converters_version_is_shown(command):
    assert "MindSpore Lite 2.0.0" in command("float16", "check 011.ms")
    assert json.loads(command("float16", "check 011.ms --json"))["converter"] == "MindSpore Lite 2.0.0"


def test_accelerators_give_reasons_and_say_that_nothing_was_run(command, tmp_path):
    exports.written("shufflenet_v2.ms", tmp_path)
    text = command(".", "accelerators shufflenet_v2.ms")
    assert "Transpose takes at most 4 axes" in text and "was not run" in text
    (placed,) = json.loads(command(".", "accelerators shufflenet_v2.ms --on gpu --json")).values()
    assert len(placed["taken"]) + len(placed["refused"]) == 107
    assert f"{placed['hand_overs']} hand-overs" in text

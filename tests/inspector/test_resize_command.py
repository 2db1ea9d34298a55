import json

import numpy as np
import pytest

import engine
from inspector.cli import main
from tests import exports


@pytest.fixture
def resize(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(name, shape, *options):
        status = main(["resize", str(exports.written(f"{name}.ms", tmp_path)), "--shape", shape, *options])
        return status, capsys.readouterr().out

    return call


def test_the_saved_file_gives_what_a_fresh_export_gives(resize):
    status, printed = resize("segformer", "image:1,96,128,3", "-o", "out.ms")
    assert status == 0 and "[1, 5, 16, 16]  →  [1, 5, 24, 32]" in printed
    (mask,) = engine.run(engine.load("out.ms"), exports.arrays("segformer.new", "in"))
    np.testing.assert_allclose(mask, exports.arrays("segformer.new", "out")[0], atol=1e-3)
    assert resize("segformer", "image:1,64,96,3", "-o", "out.ms")[0] == 2
    assert engine.load("out.ms").inputs[0].shape == (1, 96, 128, 3)


def test_json_has_formulas_for_free_axes(resize):
    status, printed = resize("segformer", "image:1,-1,64,3", "--json")
    document = json.loads(printed)
    assert (status, document["ok"], document["written"], document["doubts"]) == (0, True, None, [])
    assert document["outputs"][0]["after"] == [1, 5, "(h + 3) // 4", 16]


def test_a_table_is_shown_and_nothing_is_written(resize, tmp_path):
    status, printed = resize("yolo", "image:1,128,96,3", "-o", "out.ms")
    assert status == 1 and "exported again" in printed and "[[0.5 1.5 2.5" in printed
    status, printed = resize("yolo", "image:1,128,96,3", "-o", "out.ms", "--json")
    assert status == 1 and json.loads(printed)["diagnostics"][0]["constant"]["shape"] == [1, 2, 240]
    assert not (tmp_path / "out.ms").exists()


def test_a_doubt_gives_exit_status_1(resize):
    status, printed = resize("pspnet", "image:1,192,192,3", "-o", "out.ms")
    assert status == 1 and "doubt: /AveragePool" in printed
    assert engine.load("out.ms").inputs[0].shape == (1, 192, 192, 3)


@pytest.mark.parametrize("command", [["check"], ["run", "--random=0"]])
def test_other_commands_warn_of_a_plain_resize(command, tmp_path, capsys):
    main([*command, str(exports.written("pspnet.ms", tmp_path)), "--shape", "image:1,90,90,3"])
    assert "warning[baked-size]" in "".join(capsys.readouterr())


def test_edit_does_not_call_a_plain_resize_fine(tmp_path, capsys):
    path = exports.written("pspnet.ms", tmp_path)
    assert main(["edit", str(path), "--shape", "image:1,90,90,3", "-o", str(tmp_path / "out.ms")]) == 1
    said = capsys.readouterr().out
    assert "warning[baked-size]" in said and "not fit to ship" in said and "OK" not in said


def test_a_shape_in_the_order_of_the_source_gets_a_hint(resize):
    status, printed = resize("style", "1,3,96,80")
    assert status == 1 and "image is channels-last in this file. Did you mean 1,96,80,3?" in printed
    assert "Did you mean" not in resize("style", "1,96,80,4")[1]


def test_check_fails_a_saved_file_that_holds_its_old_size(capsys, tmp_path):
    net = engine.Builder("net")
    model = net.model(net.add("Reshape", "flat", net.input("x", (1, 4, 4, 3)), shape=(-1, 48)))
    engine.save(model.resize([(1, 8, 8, 3)]), tmp_path / "stale.ms")
    assert main(["check", str(tmp_path / "stale.ms")]) == 1
    assert "not fit to ship" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize("command", ["edit", "resize"])
def test_a_warning_that_only_the_fixed_file_has_is_reported_when_it_is_saved(command, capsys, tmp_path):
    net = engine.Builder("halving")
    x = net.input("x", (-1, 2))
    rows = net.add("AddFusion", "more", net.add("Gather", "rows", net.add("Shape", "shape", x), [0], axis=0), [1])
    half = net.add("Cast", "real", net.add("DivFusion", "half", rows, [2]), dst_type=43)
    engine.save(net.model(net.add("MulFusion", "scaled", x, half)), tmp_path / "open.ms")
    main([command, str(tmp_path / "open.ms"), "--shape", "7,2", "-o", str(tmp_path / "fixed.ms")])
    assert [found.rule for found in engine.check(engine.load(tmp_path / "fixed.ms")).warnings] == ["shape-division"]
    assert not engine.check(engine.load(tmp_path / "open.ms").resize([(7, 2)])).warnings
    assert "warning" in capsys.readouterr().out

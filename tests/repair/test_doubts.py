"""A fix without doubts has to give the right values."""

import json

import numpy as np
import pytest

import engine
from benchmarks.faults import INPUT_SIZE, as_found, faults
from engine.model.edits import SetParameter
from inspector.cli import main
from sample_models import FOLDER
from tests import exports
from tests.explain.test_trails import mystery
from tests.repair.test_fixes import keeping_the_size, reloaded, sizes


def gives(model, recording):
    outputs = engine.run(reloaded(model), exports.arrays(recording, "in"))
    expected = exports.arrays(recording, "device") or exports.arrays(recording, "out")
    return all(a.shape == b.shape and np.abs(a - b).max() <= 2e-3 * np.abs(b).max() for a, b in zip(outputs, expected))


def at_new_size(name):
    return exports.load(name).resize([x.shape for x in exports.arrays(f"{name}.new", "in")])


@pytest.mark.parametrize("name", ["shufflenet_v2", "whisper_encoder", "segformer"])
def test_a_resized_export_is_moved_to_its_new_size_and_no_window_changes(name):
    model = at_new_size(name)
    found = engine.suggest(model)
    assert sizes(found[0].model) == sizes(model) and not found[0].doubts
    assert gives(found[0].model, f"{name}.new")
    assert sizes(model.original) in [sizes(fix.model) for fix in found if not fix.doubts]
    edits = [edit for fix in found for edit in fix.edits if isinstance(edit, SetParameter)]
    assert not [edit for edit in edits if edit.field.startswith(("stride", "dilation"))]


@pytest.mark.parametrize("name", ["bert", "yolo"])
def test_a_size_in_a_table_gets_no_fix_that_keeps_it_without_doubts(name):
    model = at_new_size(name)
    assert engine.suggest(model) and all(fix.doubts for fix in keeping_the_size(model))


@pytest.mark.parametrize("name", ["shufflenet_v2", "segformer"])
def test_a_retargeted_model_is_moved_again(name):
    moved = engine.retarget(exports.load(name), [(3, 192, 224, 3)]).model
    first = engine.suggest(moved.resize(sizes(at_new_size(name))))[0]
    assert first.doubts or gives(first.model, f"{name}.new")
    first = engine.suggest(moved.resize([(2, 128, 96, 3)]))[0]
    fresh = engine.retarget(exports.load(name), [(2, 128, 96, 3)])
    assert not first.doubts and engine.to_bytes(first.model) == engine.to_bytes(fresh.model)


def test_no_fix_of_an_injected_fault_is_vouched_for_and_wrong():
    names = {exports.load(name): name for name in ("crnn", "whisper_encoder")}
    vouched = 0
    for fault in faults(list(names), 22, seed=3):
        for model in () if fault.kind == INPUT_SIZE else (fault.faulty, as_found(fault, stored=True)):
            for fix in (fix for fix in engine.suggest(model) if not fix.doubts):
                vouched += 1
                assert gives(fix.model, names[fault.healthy]), fix.description
    assert vouched >= 20


def test_the_stored_shapes_prove_nothing():
    first = engine.suggest(mystery("self_attention"))[0]
    assert "every shape then matches the one stored in the file" in first.evidence and first.doubts


def test_taking_back_one_edit_does_not_vouch_for_another():
    broken = exports.load("crnn")
    convolution = next(node for node in broken.nodes if node.kind == "Conv2DFusion")
    broken = broken.edit(convolution.index, group=5)
    assert not engine.suggest(broken)[0].doubts
    (doubt,) = engine.suggest(broken.edit(convolution.index, activation_type="RELU6"))[0].doubts
    assert "1 earlier edit" in doubt


def test_a_constant_is_only_retyped_without_doubts_where_its_type_cannot_matter():
    net = engine.Builder("types")
    x = net.input("x", (2, 3), "int32")
    target = net.model(net.add("Reshape", "fold", x, np.int32([3, 2]))).edit("fold", shape_dtype="float32")
    assert not engine.suggest(reloaded(target))[0].doubts
    quotient = net.model(net.add("DivFusion", "halve", x, np.float32([2])))  # 3 / 2 is 1 or 1.5
    assert engine.suggest(quotient) and all(fix.doubts for fix in engine.suggest(quotient))


def test_check_shows_the_doubts_in_text_json_and_html(capsys, tmp_path):
    path = FOLDER / "broken_residual.ms"
    (doubt,) = engine.suggest(engine.load(path))[0].doubts
    main(["check", str(path), "--html", str(tmp_path / "report.html")])
    assert f"doubt: {doubt}" in " ".join(capsys.readouterr().out.split())
    assert doubt in (tmp_path / "report.html").read_text()
    main(["check", str(path), "--json"])
    assert json.loads(capsys.readouterr().out)["fixes"][0]["doubts"] == [doubt]

import json
import random
import re

import pytest

import sample_models
from inspector.cli import main
from inspector.formulas import compact, edge_labels
from tests import exports
from tests.sizing.test_algebra import GRID, formula, written


def printed(capsys, *words):
    status = main(["sizes", *map(str, words)])
    return status, capsys.readouterr().out


def test_json_has_formulas_conditions_and_their_nodes(tmp_path, capsys):
    status, text = printed(capsys, exports.written("crnn.dynamic.ms", tmp_path), "--json", "--all")
    document = json.loads(text)
    assert status == 0
    assert document["inputs"] == [{"name": "image", "shape": ["n", 32, "w", 1]}]
    assert document["outputs"][0]["shape"] == ["w // 4 + 1", "n", 37]
    assert (document["conditions"], document["doubts"], document["errors"]) == (["w >= 4"], [], [])
    (rule,) = document["rules"]
    assert rule["words"] == "width: at least 4"
    assert "MaxPool" in rule["nodes"][0]["node"]
    assert len(document["nodes"]) == len(exports.load("crnn.dynamic").nodes)


def test_a_fixed_model_lists_what_pins_it(tmp_path, capsys):
    path = exports.written("yolo.ms", tmp_path)
    assert "exported again" in printed(capsys, path)[1]
    assert any(pin["constant"] and not pin["movable"] for pin in json.loads(printed(capsys, path, "--json")[1])["pins"])


@pytest.mark.parametrize(("name", "says"), [("broken_unet", "a multiple of 4"), ("broken_keep_dims", "error[")])
def test_a_broken_model_gives_its_error_and_the_sizes_that_would_pass(name, says, capsys):
    status, text = printed(capsys, sample_models.path(name))
    assert status == 1
    assert says in text


def test_compact_formulas_keep_their_values():
    pick = random.Random(0)
    for _ in range(300):
        text = written(formula(pick, GRID, 3)[0])
        python = re.sub(r"⌈(\w+)/(\d+)⌉", r"(-(-\1 // \2))", compact(text))
        python = re.sub(r"⌊(\w+)/(\d+)⌋", r"(\1 // \2)", python).replace("·", "*")
        sizes = {"h": pick.randint(1, 99), "w": pick.randint(1, 99)}
        assert eval(python, sizes) == eval(text, sizes), text


def test_a_formula_too_long_for_an_edge_gets_a_letter():
    shapes = {3: ("n", "(h + 7) // 8", "w // 2", 64), 5: ("max(ids_0, mask_0)", "past + 1", None)}
    assert edge_labels(shapes) == ({3: "n×⌈h/8⌉×⌊w/2⌋×64", 5: "A×(past+1)×?"}, {"A": "max(ids_0,mask_0)"})

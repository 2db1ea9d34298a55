"""tests/data/troubles.zip has commands that once gave a wrong answer, each with its files and the right answer.

It also has parts of the dumps that an arm64 device build made of the exports.
"""

import json
import re
import zipfile

import pytest

import engine
from engine.compare.compare import compare
from engine.files.dumps import gather_dump
from engine.files.file import File
from inspector.cli import main
from tests import exports
from tests.recorded import DATA, PUBLIC


def packed_files(folder):
    with zipfile.ZipFile(DATA / "troubles.zip") as packed:
        return {name.removeprefix(folder): packed.read(name) for name in packed.namelist() if name.startswith(folder)}


CASES = {case["name"]: case for case in json.loads(packed_files("cases")[".json"])}


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name, line):
        for file, content in packed_files(f"{name}/").items():
            (tmp_path / file).write_bytes(content)
        status = main([word.replace("../../public", str(PUBLIC)) for word in line.split()])
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize("name", CASES)
def test_the_right_answer(name, command):
    case = CASES[name]
    if "public" in case["command"] and not PUBLIC.exists():
        pytest.skip("needs other people's models")
    status, out, err = command(name, case["command"])
    assert status == case.get("exit", status) != case.get("exit_not")
    assert re.search(case.get("says", ""), out + err)
    assert "never_says" not in case or not re.search(case["never_says"], out + err)
    assert "diverges_at" not in case or json.loads(out)["first_divergence"] == case["diverges_at"]


@pytest.mark.parametrize("name", ["pool_border", "hard_sigmoid", "upsample_mode"])
def test_the_offered_edit_makes_the_source_agree(name, command):
    line = "compare model.ms --source model.onnx --input model.npz --json"
    answer = json.loads(command(name, line)[1])
    assert answer["fix"]["agrees"] and answer["side_by_side"]["source"][0]["name"] == answer["first_divergence"]
    assert command(name, f"edit model.ms -o mended.ms {' '.join(answer['fix']['arguments'])}")[0] == 0
    assert command(name, line.replace("model.ms", "mended.ms").replace("--input model.npz", "--random"))[0] == 0


def test_a_quantised_model_leads_with_the_answer(command):
    status, out, _ = command("int8_shared_scale", "compare int8.ms --other model.ms --input model.npz")
    assert status == 1 and out.startswith("CONCATENATION-4 is the first node to diverge")
    assert "skip_quant_node=CONCATENATION-4" in out and len(out.splitlines()) < 30


@pytest.mark.parametrize(
    ("name", "verdict", "blamed"),
    [
        ("crnn.float32", "agrees", None),
        ("crnn.float16", "agrees", None),
        ("crnn.cut", "incomplete", None),
        ("bert.float16", "diverges", "/net/Mul_1"),
        ("style.float16", "diverges", "/4/InstanceNormalization"),
    ],
)
def test_a_devices_dump(name, verdict, blamed):
    dump = gather_dump(File(*entry) for entry in packed_files(f"dumps/{name}/").items())
    debugger = engine.Debugger(exports.load(name.split(".")[0]))
    result = compare(debugger, dump)
    assert (result.verdict, result.blamed and result.blamed.name) == (verdict, blamed)
    assert not debugger.given and not debugger.model.edits
    assert any(row.status == "harmless" for row in result.rows) >= (name == "crnn.float16")

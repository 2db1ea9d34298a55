"""`sporescope fix`, and the options of `check` that are about builds."""

import json

import numpy as np
import pytest

import engine
import sample_models
from inspector.cli import main
from tests.quirks.test_builds import FILES
from tests.reference import corners


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(words, model=None):
        if model:
            engine.save(model, "model.ms")
        status = main([*words.split(), "--json"])
        return status, json.loads(capsys.readouterr().out or "{}")

    return command


def test_strict_fails_on_a_warning_of_the_chosen_build(run):
    status, answer = run("check model.ms", engine.example("IsFinite")[0])
    assert (status, answer["runtimes"]) == (0, ["2.0-x86", "2.7-arm64"])
    assert answer["diagnostics"][0]["runtimes"] == ["2.7-arm64", "2.7-arm64-float16"]
    assert run("check model.ms --strict")[0] == 1
    assert run("check model.ms --strict --runtime 2.0-x86")[0] == 0


def test_a_mask_that_is_cast_to_bool(run):
    model = engine.load(FILES["troubles/mask_to_bool.ms"])
    status, answer = run("fix model.ms --shape tokens:1,7 --shape keep:1,7 -o mended.ms", model)
    assert (status, answer["ok"], len(answer["applied"])) == (0, True, 1)
    assert run("check mended.ms --strict")[0] == 0
    mended = engine.load("mended.ms")
    inputs = [np.arange(7)[None], np.array([[1, 1, 5, 1, -1, 0, 0]])]
    np.testing.assert_array_equal(engine.run(mended, inputs)[0], engine.run(model, inputs)[0])


def test_a_doubtful_workaround_is_named_and_not_applied(run):
    status, answer = run("fix model.ms -o mended.ms", corners.typed("AddFusion", "int64", "a", "b")[0])
    assert (status, answer["applied"]) == (1, [])
    assert "small integers" in answer["not_applied"][0]["doubts"][0]
    assert [found["rule"] for found in answer["diagnostics"]] == ["runtime-type"]
    assert len(engine.load("mended.ms").nodes) == 1


def test_an_error_is_fixed_only_without_doubts(run):
    for name in (name for name in sample_models.stories() if name.startswith("broken_")):
        model = engine.load(sample_models.path(name))
        sure = [fix for fix in engine.suggest(model) if not fix.doubts]
        _, answer = run("fix model.ms", model)
        assert [fix["description"] for fix in answer["applied"]][:1] == [fix.description for fix in sure[:1]]


def test_the_size_that_was_asked_for_is_not_taken_back(run):
    model = engine.load(sample_models.path("unet"))
    status, _ = run("fix model.ms --shape 1,26,26,1 -o mended.ms", model)
    assert status == 1
    assert engine.load("mended.ms").inputs[0].shape == (1, 26, 26, 1)


def test_an_existing_file_is_kept_without_force(run):
    assert run("fix model.ms -o model.ms", engine.example("Elu")[0])[0] == 2
    assert run("fix model.ms -o model.ms --force")[0] == 0
    assert engine.load("model.ms").node("Elu").kind == "Activation"

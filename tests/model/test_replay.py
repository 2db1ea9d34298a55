"""However a list of edits is repeated, it saves the same bytes."""

from random import Random

import pytest

import engine
import sample_models
from engine.files.edits.command import edit_arguments
from engine.files.edits.listing import edits_json, read_edits
from engine.files.file import File
from inspector.cli.arguments import parse
from inspector.cli.editing import with_edits
from tests import exports
from tests.model.random_edits import edited

MODELS = ["shufflenet_v2", "crnn.dynamic", "hifigan", "chain", "halving_loop", "dilated", "unet"]


def loaded(name):
    return engine.load(sample_models.path(name)) if name in sample_models.stories() else exports.load(name)


def by_command(model, edits):
    return with_edits(model, parse(["check", "net.ms", *edit_arguments(model, edits)]).edits)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", MODELS)
def test_random_edits_replay_to_the_same_bytes(name, seed):
    model = edited(loaded(name), Random(seed), 25)
    assert model.edits
    content, fresh = engine.to_bytes(model), loaded(name)
    one_by_one = fresh
    for edit in model.edits:
        one_by_one = one_by_one.apply([edit])
    from_file = fresh.apply(read_edits(File("edits.json", edits_json(model.edits))))
    for replayed in (fresh.apply(model.edits), one_by_one, from_file, by_command(fresh, model.edits)):
        assert engine.to_bytes(replayed) == content
    saved = engine.load(content)
    assert sorted(node.name for node in saved.nodes) == sorted(node.name for node in model.nodes)
    assert [found.rule for found in engine.check(saved).errors] == [found.rule for found in engine.check(model).errors]

import shutil

import pytest

import engine
import sample_models
from inspector.state.loading import load_shared, preload


def test_a_preloaded_file_is_given_as_it_is_by_then(tmp_path):
    path = tmp_path / "net.ms"
    for name in ("crop", "pad"):
        preload(path)  # of no file at first, and then of the one that is about to be overwritten
        shutil.copy(sample_models.path(name), path)
        assert engine.to_bytes(load_shared(path)) == sample_models.path(name).read_bytes()


def test_a_damaged_file_is_refused_when_it_is_opened(tmp_path):
    (path := tmp_path / "net.ms").write_bytes(sample_models.path("crop").read_bytes()[:100])
    preload(path)
    with pytest.raises(engine.ModelFileError, match="damaged"):
        load_shared(path)

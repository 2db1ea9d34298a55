"""Opens samples, launched files and uploads."""

import weakref
from pathlib import Path

import engine
from engine.model.model import Model
from inspector.launch import shown_name
from inspector.state.transfers import Upload

_open_files: weakref.WeakValueDictionary[Path, Model] = weakref.WeakValueDictionary()


def load_shared(path: Path) -> Model:
    """Visitors share one copy of a file's model, and so of its weights. Models are immutable, so edits stay apart."""
    model = _open_files.get(path)
    if model is None or (model.source and model.source.changed()):
        model = _open_files[path] = engine.load(path, shown_name(path.name))
        assert model.source
        model.source.watch_every_byte()
    return model


def load_upload(upload: Upload) -> Model:
    """The weights stay in the upload's temporary file, so they take memory only while they are in use."""
    return engine.load(upload.batch, upload.name)

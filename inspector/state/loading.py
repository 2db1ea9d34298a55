"""Opens samples, launched files and uploads."""

import weakref
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import engine
from engine.model.model import Model
from inspector.launch import shown_name
from inspector.state.transfers import Upload

_open_files: weakref.WeakValueDictionary[Path, Model] = weakref.WeakValueDictionary()
_preloading: dict[Path, Future[Model]] = {}
_preloader = ThreadPoolExecutor(1, "preload")


def preload(path: Path) -> None:
    """Start to load and check a file that is about to be asked for. Only the latest is held until then."""
    if path not in _preloading:
        for earlier in _preloading.copy().values():
            earlier.cancel()
        _preloading.clear()
        _preloading[path] = _preloader.submit(_checked, path)


def _checked(path: Path) -> Model:
    model = _shared(path)
    engine.check(model)
    return model


def load_shared(path: Path) -> Model:
    """Visitors share one copy of a file's model, and so of its weights. Models are immutable, so edits stay apart."""
    preloaded = _preloading.pop(path, None)
    if preloaded:
        with suppress(CancelledError):
            preloaded.exception()  # waits for it; a failure is met again below
    return _shared(path)


def _shared(path: Path) -> Model:
    model = _open_files.get(path)
    if model is None or (model.source and model.source.changed()):
        model = _open_files[path] = engine.load(path, shown_name(path.name))
        assert model.source
        model.source.watch_every_byte()
    return model


def load_upload(upload: Upload) -> Model:
    """The weights stay in the upload's temporary file, so they take memory only while they are in use."""
    return engine.load(upload.batch, upload.name)

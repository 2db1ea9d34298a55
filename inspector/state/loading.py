"""Opens samples, launched files and uploads."""

import tempfile
import weakref
from pathlib import Path

import engine
from engine.format.identify import require_msl2
from engine.format.source import Source
from engine.model.model import Model
from inspector.launch import shown_name

_open_files: weakref.WeakValueDictionary[Path, Model] = weakref.WeakValueDictionary()


def load_shared(path: Path) -> Model:
    """Visitors share one copy of a file's model, and so of its weights. Models are immutable, so edits stay apart."""
    model = _open_files.get(path)
    if model is None or (model.source and model.source.changed()):
        model = _open_files[path] = engine.load(path, shown_name(path.name))
    return model


def load_upload(name: str, content: bytes) -> Model:
    """Moves an upload to a private folder, so that its weights count against the memory budget only while in use."""
    require_msl2(Source(content, name))  # so that a converter command names the visitor's file, and not our copy
    folder = tempfile.TemporaryDirectory(prefix="sporescope-")
    path = Path(folder.name, "upload.ms")
    try:
        path.write_bytes(content)
        model = engine.load(path, name)
    except engine.ModelFileError:
        folder.cleanup()
        raise
    except OSError as error:
        folder.cleanup()
        raise engine.ModelFileError(f"The server has no place to keep {name}: {error.strerror}.") from error
    weakref.finalize(model.source, folder.cleanup)
    return model

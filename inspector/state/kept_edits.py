"""Keeps a visitor's list of edits for each model file."""

from collections.abc import Callable

from engine.base.errors import ModelFileError, UsageError
from engine.model.model import Model
from inspector.state.kept_files import KeptFiles
from inspector.state.session import Session


class KeptEdits:
    """Lists with another `prefix` are apart, so that a fix in the workbench does not solve an exercise."""

    def __init__(self, files: KeptFiles, prefix: str = "") -> None:
        self._files = files
        self._prefix = prefix

    def _name(self, model: Model) -> str | None:
        return f"{self._prefix}{model.source.size} {model.source.checksum}" if model.source else None

    def restored(self, model: Model) -> Model:
        """With the edits that were kept for this very file."""
        if self._files.empty:  # an upload is then not read for its checksum
            return model
        name = self._name(model)
        path = name and self._files.find(name)
        if not path:
            return model
        from engine.files.edits.listing import load_edits

        return model.apply(load_edits(path))

    def keep(self, model: Model) -> None:
        from engine.files.edits.listing import edits_json

        if name := self._name(model):
            self._files.write(name, edits_json(model.edits) if model.edits else None)

    def attach(self, session: Session, notify: Callable[[str], None]) -> None:
        """Bring back the edits that were made to the same file, and keep them from now on."""
        try:
            with session.following_changes(notify):
                session.debugger.adopt(self.restored(session.model))
        except (ModelFileError, UsageError) as error:
            notify(f"Your earlier edits of {session.title} could not be brought back. {error}")
        if session.model.edits:
            session.look_at_start()
        session.keep_edits = self.keep

import os

import pytest

import engine
import sample_models
from inspector.state import kept_files
from inspector.state.kept_edits import KeptEdits
from inspector.state.kept_files import KeptFiles
from inspector.state.workspace import Workspace


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPORESCOPE_STATE", str(tmp_path))
    return tmp_path / "edits"


def opened(secret, name="crop"):
    space = Workspace(kept_files=KeptFiles(secret))
    space.open_sample(name)
    return space


def change(space, edit):
    with space.session.following_changes(space.notify):
        edit(space.session.debugger)


def test_edits_come_back_for_their_visitor_and_model_until_they_are_undone(folder):
    change(opened("mine"), lambda debugger: debugger.edit("trim", offsets=[0]))
    assert not opened("theirs").session.model.edits and not opened("mine", "pad").session.model.edits
    again = opened("mine")
    assert again.session.model.node("trim").attributes["offsets"] == (0,)
    change(again, lambda debugger: debugger.undo())
    assert not opened("mine").session.model.edits and not list(folder.iterdir())


def test_a_list_that_cannot_be_read_is_left_alone_and_named(folder):
    change(opened("mine"), lambda debugger: debugger.edit("trim", offsets=[0]))
    (path,) = folder.iterdir()
    path.write_text(path.read_text().replace('"version": 1', '"version": 9'))
    space = opened("mine")
    assert not space.session.model.edits and "version 9" in "".join(space.notices) and path.exists()


def test_a_folder_that_cannot_be_written_loses_no_edit_silently(folder):
    folder.write_text("in the way")
    space = opened("mine")
    change(space, lambda debugger: debugger.edit("trim", offsets=[0]))
    assert space.session.model.edits and "will not outlive the server" in "".join(space.notices)


def test_one_visitor_cannot_crowd_out_another(folder, monkeypatch):
    monkeypatch.setattr(kept_files, "PER_VISITOR", kept_files.PER_VISITOR._replace(files=2))
    models = [engine.load(sample_models.path(name)) for name in ("crop", "pad", "arg_max")]
    edited = [model.with_outputs(model.input_indices[:1]) for model in models]
    KeptEdits(KeptFiles("theirs")).keep(edited[0])
    for model in edited:
        for path in folder.iterdir():
            os.utime(path, (path.stat().st_mtime - 10,) * 2)
        KeptEdits(KeptFiles("mine")).keep(model)
    assert [bool(KeptEdits(KeptFiles("mine")).restored(model).edits) for model in models] == [False, True, True]
    assert KeptEdits(KeptFiles("theirs")).restored(models[0]).edits

"""The workbench draws every kind of node, healthy or not, before and after a run. No browser is needed for that."""

from random import Random

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import engine
from inspector.state.places import Pick, io_box
from inspector.state.session import Session
from inspector.state.visitors import Visitor
from inspector.state.workspace import Workspace
from inspector.workbench.overview import survey_job
from tests.model.random_edits import EVERY_KIND, SURGERY, edited
from tests.model.test_replay import loaded
from tests.recorded import groups

ARCHIVES = {"operators.zip": 12, "networks.zip": 1}  # every n-th case, so that the sweep takes seconds


def workbench():
    import streamlit as st

    from inspector.state.workspace import CURRENT
    from inspector.workbench import view

    CURRENT.set(st.session_state.workspace)
    view.show(st.session_state.workspace)


def states(session):
    """Puts the session in one state after another."""
    model = session.model
    yield
    for _ in session.advance(session.debugger.steps()):
        pass
    firsts = {node.kind: node for node in reversed(model.nodes)}
    for turn, node in enumerate(firsts.values()):
        session.select(node.index)
        session.tab = ("Details", "Lesson", "Diagnosis")[(turn + len(model.tensors)) % 3]
        spec = session.report.specs[node.outputs[0]] if node.outputs else None
        session.pick = Pick(True, 0, (0,) * len(spec.dims or ())) if spec else None
        session.asked = (spec.tensor, 0) if spec else None
        yield
    session.select(
        io_box(model.input_indices[0])
        if len(model.tensors) % 2 and model.inputs
        else io_box(model.output_indices[0], True)
    )
    yield


def sweep(model, inputs=None):
    app, session = AppTest.from_function(workbench, default_timeout=60), Session("case", engine.Debugger(model, inputs))
    app.session_state.visitor, app.session_state.workspace = Visitor("secret", "tab"), Workspace({"case": session})
    for _ in states(session):
        app.run()
        assert not app.exception, app.exception[0].stack_trace
        assert app.get("bidi_component")


CASES = [case for name, n in ARCHIVES.items() for case in [c for cs in groups(name).values() for c in cs][::n]]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.label)
def test_the_workbench_draws(case):
    sweep(engine.load(case.content), [np.asarray(x) for x in case.numbered("in")])


@pytest.mark.parametrize("name", ["unet", "halving_loop", "broken_crop", "crnn.dynamic"])
def test_the_workbench_draws_after_any_edit_and_its_undoing(name):
    app, session = AppTest.from_function(workbench, default_timeout=60), Session(name, engine.Debugger(loaded(name)))
    space, random = Workspace({"case": session}, choices={"surgery": "true"}), Random(0)
    app.session_state.visitor, app.session_state.workspace = Visitor("secret", "tab"), space
    for turn in range(16):
        with session.following_changes(space.notify):
            if turn % 4 == 3:
                session.debugger.undo()
            else:
                session.debugger.adopt(edited(session.model, random, 2, [*EVERY_KIND, *SURGERY]))
        session.tab = ("Diagnosis", "Edits", "Details")[turn % 3]
        if turn % 6 == 2:
            session.select(None)
            survey_job(session).result()
        app.run()
        assert not app.exception, app.exception[0].stack_trace
        list(session.advance(session.debugger.steps()))
        session.select(max(session.model.nodes.indices, default=session.selected))

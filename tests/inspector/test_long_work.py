"""What a page shows is worked out beside it, can be stopped, and is never passed off as an answer when it was."""

import threading

import numpy as np
import pytest

import engine
import sample_models
from engine.base.progress import stage, watched
from inspector.state import session as sessions
from inspector.state.session import Session
from inspector.state.tasks import Job, Jobs, Stopped
from inspector.state.workspace import CURRENT, Workspace
from inspector.workbench.diagnosis import diagnosis
from tests import exports


def until(gate):
    with stage("Waiting", 2) as advance:
        while not gate.wait(0.005):
            advance(1)


def stop(done, total, words):
    raise Stopped(words)


def test_a_stopped_search_does_not_deny_that_there_is_a_fix_and_can_go_on(monkeypatch):
    gate, search = threading.Event(), sessions.search
    monkeypatch.setattr(sessions, "search", lambda model: until(gate) or search(model))
    CURRENT.set(space := Workspace())
    session = Session.of_sample("broken_axis")

    def drawn():
        space.jobs.begin_drawing()
        words = diagnosis(session)[0].striptags()
        space.jobs.end_drawing()
        return words

    assert "Searching for fixes…" in drawn()
    (task,) = [job.start() for job in space.jobs.awaited]
    space.jobs.stop()
    assert isinstance(task.outcome.exception(), Stopped)
    assert "Searching for fixes was stopped before it had an answer.Go on" in drawn()
    assert "No small change" not in drawn()
    assert not space.jobs.awaited

    gate.set()
    space.jobs.go_on()
    assert space.jobs.awaited[0].result().fixes
    assert "Apply" in drawn()


def test_a_job_ends_when_a_whole_drawing_has_not_asked_for_it():
    jobs, job = Jobs(), Job("Waiting", lambda: until(threading.Event()))
    assert not jobs.ready(job, eager=False)
    task = job.start()
    jobs.begin_drawing()  # which is interrupted
    jobs.begin_drawing()
    assert not jobs.ready(job, eager=False)
    jobs.end_drawing()
    assert job.task is task and not task.stopping

    jobs.begin_drawing()
    jobs.end_drawing()
    assert isinstance(task.outcome.exception(), Stopped)
    assert job.task is None and not job.stopped


def test_stop_never_leaves_an_edit_half_made():
    debugger = engine.Debugger(exports.load("yolo"))
    with watched(stop):
        debugger.resize([(2, 128, 128, 3)])
    assert debugger.sized.inputs[0].shape == debugger.model.inputs[0].shape == (2, 128, 128, 3)


@pytest.mark.parametrize("name", ["unet", "halving_loop"])
def test_values_that_are_computed_on_demand_can_be_stopped_and_taken_up_again(name):
    model = engine.load(sample_models.path(name))
    debugger, output = engine.Debugger(model), model.output_indices[0]
    with watched(stop), pytest.raises(Stopped):
        debugger.tensor(output)
    inputs = [debugger.tensor(index) for index in model.input_indices]
    np.testing.assert_array_equal(debugger.tensor(output), engine.run(model, inputs)[0])

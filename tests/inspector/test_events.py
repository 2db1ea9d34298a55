"""The dispatcher, without a browser: events apply once, in order, and only to what they were made for."""

import html
import io
import json
import random
import re
import threading
import zipfile

import numpy as np
import pytest

import engine
import sample_models
from engine.base.progress import stage
from inspector.compare import reference
from inspector.markup.node import parameter_stages, run_verdict, stage_cells
from inspector.markup.tags import encoded
from inspector.state.actions import action
from inspector.state.dispatch import STOP, dispatch
from inspector.state.inbox import Event
from inspector.state.session import Session
from inspector.state.transfers import nameless_file
from inspector.state.workspace import CURRENT, Workspace
from inspector.views.actions import undo
from inspector.views.entries import APPEND, WHOLE
from inspector.views.folding import select_module
from inspector.views.model_buttons import download_model
from inspector.views.node_panel import edit_parameter
from inspector.workbench import stepper, surgery, warnings_pane
from inspector.workbench.dialogs import export, open_model, resize
from inspector.workbench.edits_pane import revert
from tests import exports


class Tab:
    def __init__(self, sample="crop"):
        self.space, self.count = Workspace(), 0
        self.space.open_sample(sample)
        CURRENT.set(self.space)

    @property
    def session(self):
        return self.space.session

    def event(self, act, value=None, **more):
        """As made on the page that is shown now."""
        self.count += 1
        return Event(self.count, encoded(act), value, self.session.identity, self.session.revision, **more)

    def send(self, *events):
        for _ in dispatch(self.space, "client", events):
            pass
        assert not self.space.inbox.crashes

    def do(self, act, value=None, **more):
        self.send(self.event(act, value, **more))

    def offset(self, place, count=3):
        return edit_parameter(self.session.model.node("trim").index, "trim", "Crop", "offsets", place, count)

    @property
    def offsets(self):
        return self.session.model.node("trim").attributes["offsets"]

    @property
    def notices(self):
        return " ".join(self.space.notices)

    def download(self, act):
        self.do(act)
        file, name = self.space.transfers.take(self.space.inbox.downloads[-1][1])
        with file:
            file.seek(0)
            return name, file.read()

    def open_built(self, model):
        self.space.open("built", lambda: Session("built.ms", engine.Debugger(model)))


@pytest.mark.parametrize("seed", range(5))
def test_batches_that_overlap_repeat_or_come_late_apply_each_event_once(seed):
    tab, chance = Tab(), random.Random(seed)
    events, history = [], [tab.offsets]
    for _ in range(30):
        if len(history) > 1 and chance.random() < 0.3:
            events.append(tab.event(undo()))
            history.pop()
        else:
            place, now = chance.randrange(3), history[-1]
            value = (now[place] + chance.randint(1, 4)) % 5
            events.append(tab.event(tab.offset(place), str(value)))
            history.append((*now[:place], value, *now[place + 1 :]))
    for _ in range(20):
        acknowledged = chance.randint(0, tab.space.inbox.applied.get("client", 0))
        tab.send(*events[acknowledged : acknowledged + chance.randint(0, 8)])
    tab.send(*events)
    assert tab.offsets == history[-1]


@action("test-wait")
def wait(space: Workspace):
    with stage("Waiting", 2) as advance:
        while not space.choices["gate"].wait(0.01):
            advance(1)
    space.choices["waits"] = space.choices.get("waits", 0) + 1


@pytest.mark.parametrize("stopped", [False, True])
def test_a_run_that_is_cut_off_during_a_slow_event_loses_nothing(stopped):
    tab, gate = Tab(), threading.Event()
    tab.space.choices["gate"] = gate
    events = [tab.event(wait()), tab.event(tab.offset(0), "0")]
    next(dispatch(tab.space, "client", events))
    assert tab.offsets == (2, 1, 0)
    if stopped:
        events.append(tab.event(STOP))
    else:
        gate.set()
    tab.send(*events)
    assert (tab.space.choices.get("waits"), tab.offsets) == (None if stopped else 1, (0, 1, 0))
    assert ("Waiting was stopped" in tab.notices) == stopped


@pytest.mark.parametrize(
    ("text", "words"), [("", "left empty"), (" ", "left empty"), ("two", "not a number"), ("1 2", "not a number")]
)
def test_an_empty_or_unreadable_field_makes_no_edit_and_says_so(text, words):
    tab = Tab()
    tab.do(tab.offset(0), text)
    assert words in tab.notices
    assert not tab.session.model.edits


def test_an_event_that_no_longer_fits_is_refused():
    tab = Tab()
    tab.send(tab.event(tab.offset(APPEND)), tab.event(tab.offset(0), "9"))
    assert tab.offsets == (2, 1, 0, 0)
    assert "has 4 numbers by now" in tab.notices

    tab.send(tab.event(tab.offset(0, 4), "1"), tab.event(revert(0)))
    assert tab.offsets == (1, 1, 0, 0)
    assert "changed after that was shown" in tab.notices

    tab.do(edit_parameter(0, "other", "Crop", "axis", WHOLE, 0), "2")
    assert "no longer in the model" in tab.notices

    crop = tab.session
    tab.send(tab.event(open_model.open_sample("chain")), tab.event(tab.offset(0, 4), "0"))
    assert "no longer open" in tab.notices
    assert (len(crop.model.edits), crop.model.node("trim").attributes["offsets"][0]) == (1, 1)
    assert not tab.session.model.edits


def test_the_tensors_of_a_run_that_stops_are_named_as_partial():
    tab = Tab("broken_crop")
    name, content = tab.download(export.all_tensors())
    assert name == "broken_crop-tensors-partial.npz"
    assert "offset 5 + size 4 = 9" in tab.notices
    assert "trim:0" not in np.load(io.BytesIO(content))
    tab.do(export.for_benchmark())
    assert "benchmark.zip was not downloaded" in tab.notices


def test_a_download_that_holds_its_old_size_says_so():
    net, tab = engine.Builder("net"), Tab()
    tab.open_built(net.model(net.add("Reshape", "flat", net.input("x", (1, 4, 4, 3)), shape=(-1, 48))))
    tab.download(download_model())
    assert "not fit to ship" not in tab.notices
    tab.session.debugger.resize([(1, 8, 8, 3)])
    tab.download(download_model())
    assert "not fit to ship" in tab.notices


def test_the_report_says_that_the_run_stopped():
    net, tab = engine.Builder("net"), Tab()
    indices = net.add("AddFusion", "far", net.input("i", (2,), "int32"), np.int32(50))
    tab.open_built(net.model(net.add("Gather", "pick", np.zeros((3, 2), "float32"), indices, axis=0)))
    tab.do(stepper.run_all())
    page = tab.download(export.report())[1].decode()
    assert "run stopped at pick" in page
    assert "shapes OK" not in page


def test_the_benchmark_command_names_the_file_that_is_downloaded():
    tab = Tab()
    tab.do(tab.offset(0), "1")
    with zipfile.ZipFile(io.BytesIO(tab.download(export.for_benchmark())[1])) as packed:
        assert f"--modelFile={tab.download(download_model())[0]} " in packed.read("command.txt").decode()


def test_an_edited_value_is_not_shown_as_stored():
    model = engine.load(sample_models.path("crop")).edit("trim", offsets=(0, 0, 0))
    stages = parameter_stages(model, engine.check(model).nodes[model.node("trim").index])["offsets"]
    assert (stages.stored, stages.held) == ("[2, 1, 0]", "[0, 0, 0]")
    assert 'edited">[2, 1, 0]<' in stage_cells(stages)


def test_opening_another_model_keeps_uploads_and_breakpoints_and_drops_what_is_untouched():
    tab, content = Tab("pad"), sample_models.path("crop").read_bytes()
    file = nameless_file()
    file.write(content)
    tab.do(open_model.open_upload(), upload=tab.space.transfers.put(file), files=[("own.ms", len(content))])
    tab.do(open_model.open_sample("chain"))
    tab.do(stepper.toggle_breakpoint())
    tab.do(open_model.open_sample("fill"))
    assert [session.title for session in tab.space.sessions.values()] == ["own.ms", "chain.ms", "fill.ms"]


def test_reloading_a_changed_file_keeps_the_breakpoints(tmp_path):
    model, path = engine.load(sample_models.path("chain")), tmp_path / "chain.ms"
    engine.save(model, path)
    session = Session.of_file("chain.ms", path)
    session.debugger.breakpoints = {model.node("to_batch").index}
    engine.save(model.insert("Abs", "early", after="trim:0"), path)
    reopened, lost = session.reopened()
    assert [reopened.model.nodes[index].name for index in reopened.debugger.breakpoints] == ["to_batch"]
    assert not lost


def test_a_visitor_sees_only_the_timings_of_their_own_run():
    first, second = (Session.of_file("unet.ms", sample_models.path("unet")) for _ in range(2))
    assert first.report is second.report
    first.debugger.run()
    second.debugger.run()
    for session in (first, second):
        seconds = session.costs.total.seconds
        assert seconds == pytest.approx(sum(session.debugger.timeline.seconds.values()))


def test_an_export_is_resized_and_cleared_and_goes_back_to_its_old_size_for_its_source():
    tab = Tab()
    tab.open_built(exports.load("wav2vec2"))
    session, old = tab.session, tab.session.model.inputs[0]
    (x,), (expected,) = (exports.arrays("wav2vec2.new", kind) for kind in ("in", "out"))
    tab.do(resize.move(), {str(old.index): ",".join(map(str, x.shape))})
    assert session.report.warnings
    tab.do(warnings_pane.work_round_all())
    assert not session.report.warnings and session.remark.startswith("Applied: ")
    np.testing.assert_allclose(engine.run(session.model, [x])[0], expected, atol=1e-4)
    tab.do(reference.move_back())
    assert session.model.inputs[0].shape == old.shape
    assert not session.report.warnings and not tab.notices and not session.remark


def test_a_module_is_shown_in_place_of_the_diagnosis_and_can_be_cut_after():
    tab = Tab()
    tab.open_built(exports.load("yolo"))
    session = tab.session
    session.tab = "Diagnosis"
    module = next(found for found in session.folds.outline(session.model).modules.values() if found.name == "p3")
    tab.do(select_module(), module.key)
    assert session.tab == "Details"
    tab.do(json.loads(html.unescape(re.search(r'"([^"]*cut-after[^"]*)"', surgery.panel(session))[1])))
    assert max(session.model.nodes.indices) in module.nodes
    assert all(session.model.producers[index] in module.nodes for index in session.model.output_indices)


def test_neither_the_title_nor_the_report_calls_a_model_with_its_old_size_ok():
    net, tab = engine.Builder("net"), Tab()
    tab.open_built(net.model(net.add("Reshape", "flat", net.input("x", (1, 4, 4, 3)), shape=(-1, 48))))
    tab.session.debugger.resize([(1, 8, 8, 3)])
    assert run_verdict(tab.session.report, []).startswith("not fit to ship")
    assert 'chip wrong">not fit to ship' in tab.download(export.report())[1].decode()

from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import pytest

import engine
from engine.teaching.course import course, step_at
from engine.teaching.cures import judge
from engine.teaching.for_error import lesson_for
from engine.teaching.lessons import lessons
from engine.teaching.playground import Playground
from inspector.learn import predict, repair
from inspector.learn.course import forget, go_on
from inspector.learn.progress import FORMAT, progress_json, read_progress
from inspector.learn.state import LearnState
from inspector.learn.workbench import open_in_workbench
from inspector.state.kept_files import KeptFiles
from inspector.state.session import Session
from inspector.state.workspace import Workspace
from sample_models import path
from sample_models.broken import BROKEN

VERSION_1 = (Path(__file__).parents[1] / "data/progress-v1.json").read_bytes()


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPORESCOPE_STATE", str(tmp_path))


def visit(link="", secret="student"):
    """As after a restart of the server: only the visitor's secret is the same."""
    space = Workspace(kept_files=KeptFiles(secret))
    space.state(LearnState).follow(dict(parse_qsl(link)))
    return space, space.state(LearnState)


def test_the_course_leads_through_every_step_and_has_every_lesson():
    _, state = visit(course()[0].link)
    for step in course():
        assert not state.problem and not state.remark and step_at(state.link()) == step
        go_on.handler(state, step.link)
    assert state.mode == "course"
    assert list(visit()[1].progress.read().done) == [step.link for step in course() if not step.is_exercise]
    assert {step.query.get("lesson") for step in course()} == {None, *lessons()}
    assert not visit(secret="another")[1].progress.read().done


def test_answers_outlive_the_server():
    link = "exercise=shape&op=Transpose&question=1"
    _, state = visit(link)
    predict.answer.handler(state, {"fails": ""}, 1, "Transpose")
    assert "Not yet" in visit(link)[1].quiz.remark and not state.progress.read().done
    question = state.quiz.question
    shape = np.empty(question.shapes["x"]).transpose(question.parameters["perm"]).shape
    predict.answer.handler(state, {"shape": str(shape)}, 1, "Transpose")
    _, later = visit(link)
    assert later.quiz.right and link in later.progress.read().done


def test_repairs_outlive_the_server_and_are_apart_from_the_workbench():
    link = "exercise=repair&model=broken_axis"
    space, state = visit(link)
    session = state.shown_session()
    with session.following_changes(space.notify):
        session.debugger.edit("merge", axis=3)
    repair.show_hints.handler(state, "broken_axis", 1)
    space, state = visit(link)
    assert state.shown_session().model.knobs("merge")["axis"].value == 3
    assert state.progress.read().hints == {"broken_axis": 1}
    assert space.open_sample("broken_axis") and not space.session.model.edits
    forget.handler(state)
    _, state = visit(link)
    assert not state.shown_session().model.edits and not state.progress.read().hints


def test_two_tabs_do_not_overwrite_each_other():
    tabs = [visit()[1], visit()[1]]
    for state, step in zip(tabs, course()):
        state.finish(step)
    assert len(visit()[1].progress.read().done) == 2


def test_version_1_of_the_progress_file_opens():
    KeptFiles("student").write(FORMAT, VERSION_1)
    space, state = visit("exercise=shape&op=Crop&question=3")
    assert (state.quiz.guess, state.quiz.revealed, state.quiz.right) == ("9,9", True, False)
    progress = state.progress.read()
    assert progress.hints == {"broken_axis": 2} and not space.notices
    assert progress.done.keys() < {step.link for step in course()}
    assert progress_json(read_progress(VERSION_1)) == VERSION_1


@pytest.mark.parametrize(
    "content",
    [b"{", b"[]", VERSION_1.replace(b'"version": 1', b'"version": 2'), VERSION_1.replace(b": 2", b': "2"')],
    ids=["cut", "list", "later", "damaged"],
)
def test_a_progress_file_that_cannot_be_read_is_reported_and_left_alone(content):
    files = KeptFiles("student")
    files.write(FORMAT, content)
    space, state = visit()
    state.finish(course()[2])
    assert "cannot be read" in "".join(space.notices) and list(state.progress.read().done) == [course()[2].link]
    assert files.find(FORMAT).read_bytes() == content


def test_another_input_size_hides_a_mistake_but_does_not_cure_it():
    healthy = next(broken for broken in BROKEN if broken.name == "broken_rounding").healthy()
    even = engine.load(path("broken_rounding")).resize([(1, 8, 8, 3)])
    assert not engine.check(even).errors
    assert judge(even, healthy) == "hidden"
    assert judge(even.edit("pool", round_mode="CEIL"), healthy) == "cured"


@pytest.mark.parametrize(
    ("link", "opened"),
    [
        ("op=crop&utm_source=news%20letter&fbclid=IwAR-2_x[", "op=Crop"),
        ("utm_source=x", "op=SpaceToBatchND"),
        ("lesson=UNet&stage=up&gclid=1&a.b=c", "lesson=unet&stage=up"),
        ("exercise=shape&op=reshape&fbclid=1", "exercise=shape&question=1&op=Reshape"),
    ],
)
def test_a_link_may_have_unknown_keys_and_any_case(link, opened):
    _, state = visit(link)
    assert not state.problem and not state.remark and state.link() == dict(parse_qsl(opened))


def test_a_mistyped_key_gets_a_word():
    assert "Did you mean offsets?" in visit("op=Crop&ofsets=1")[1].remark


def test_the_workbench_gets_the_example_anew_and_keeps_only_earlier_work():
    space, state = visit("op=Crop")
    with space.entered():
        for edits in ({"axis": 2}, {}, {}):
            open_in_workbench(Session("Crop.ms", state.playground.new_debugger()))
            assert not space.session.model.edits
            space.session.debugger.edit("Crop", **edits)
    assert [len(session.model.edits) for session in space.sessions.values()] == [1, 0]


def lesson_of(model):
    error = engine.check(model).errors[0]
    shown = lesson_for(model, error)
    return error, shown, Playground(shown.setup, shown.stage)


@pytest.mark.parametrize(
    ("name", "topic", "numbers"),
    [
        ("broken_crop", "Crop", "offset 5 + size 4 = 9"),
        ("broken_flatten", "Reshape", "which is 200"),
        ("broken_unet", "unet", "15 from x, 14 from padded"),
        ("broken_residual", "AddFusion", "10 from a, 8 from b"),
        ("broken_attention", "MatMulFusion", "rows of 4 from a by columns of 5"),
        ("broken_axis", "Conv2DFusion", "gets 4 channel(s) from x, but its weights w expect 8"),
        ("broken_rounding", "Concat", "4 from xs0, 5 from xs1"),
        ("broken_keep_dims", "Concat", "[1, 6, 4] from xs0, [1, 6] from xs1"),
        ("broken_blocks", "SpaceToBatchND", "2 + 6 from x + 1 = 9"),
    ],
)
def test_an_error_leads_to_its_lesson_with_its_numbers(name, topic, numbers):
    _, shown, playground = lesson_of(engine.load(path(name)))
    assert shown.setup.topic == topic and shown.numbers != "other"
    assert numbers in playground.errors[0].message


@pytest.mark.parametrize(("rows", "words"), [(57, "57 from x, 56 from padded"), (55, "55 from x, 56 from padded")])
def test_a_large_skip_keeps_the_sizes_that_conflict(rows, words):
    net = engine.Builder("decoder")
    up = net.add("Resize", "up", net.input("deep", (1, 28, 40, 64)), size=(1.0, 2.0, 2.0, 1.0))
    joined = net.add("Concat", "join", up, net.input("skip", (1, rows, 80, 32)), axis=3)
    _, shown, playground = lesson_of(net.model(joined))
    assert (shown.setup.topic, shown.numbers) == ("unet", "shrunk") and words in playground.errors[0].message


def test_a_swapped_layout_leads_to_the_lesson_on_channels():
    assert lesson_of(engine.load(path("broken_layout")))[1].setup.topic == "channels"


def test_numbers_that_do_not_fit_give_way_to_a_case_of_the_same_rule():
    net = engine.Builder("large")
    error, shown, playground = lesson_of(
        net.model(net.add("Reshape", "flat", net.input("x", (1, 80_000)), shape=(1, 7)))
    )
    assert shown.numbers == "other" and playground.errors[0].rule == error.rule

"""What a visitor of the Learn page is looking at, to and from the page's address. Nothing here imports Streamlit."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches

from engine.base.errors import UsageError
from engine.teaching.catalogue import Match
from engine.teaching.course import CourseStep, step_at
from engine.teaching.link import as_listed, link_keys, read_link, require_short, write_link
from engine.teaching.playground import Playground
from engine.teaching.questions import ASKED, Question
from engine.teaching.setup import Setup
from inspector.learn.progress import FAILS, KeptProgress
from inspector.state.kept_edits import KeptEdits
from inspector.state.kept_files import KeptFiles
from inspector.state.places import Pick
from inspector.state.session import Session
from inspector.state.workspace import PageState
from sample_models.broken import BROKEN, Broken

FIRST_OPERATOR = "SpaceToBatchND"
MODES = {"course": "Course", "play": "Playground", "shape": "Predict the shape", "repair": "Repair a model"}
VIEWS = ("stages", "result", "dilation", "all")


@dataclass
class Quiz:
    number: int = 1
    kind: str | None = None  # None mixes the operators
    guess: str = ""
    remark: str = ""
    right: bool = False
    revealed: bool = False

    def __post_init__(self) -> None:
        self.question = Question(self.number, self.kind)
        self.name = f"{self.question.kind} {self.number}"

    def mark(self, guess: str) -> None:
        self.right, self.remark = self.question.mark(None if guess == FAILS else guess)
        self.guess = guess


@dataclass
class LearnState(PageState):
    playground: Playground = field(default_factory=lambda: Playground(Setup.of(FIRST_OPERATOR)))
    mode: str = "play"
    view: str = "stages"
    pick: Pick | None = None
    next_cell_at: float | None = None  # while playing, the time of the next cell
    group: str = ""  # of operators, which the list is narrowed to
    search_text: str = ""
    matches: list[Match] = field(default_factory=list)  # of that text
    quiz: Quiz = field(default_factory=Quiz)
    broken: Broken = BROKEN[0]
    repairs: dict[str, Session] = field(default_factory=dict)  # by the broken model's name
    problem: str = ""  # why the latest change or link was refused
    remark: str = ""  # what else the latest change changed
    example: int = 0  # counts the examples that have been opened, so that an edit can name the one that it is for

    def __post_init__(self) -> None:
        self.attach(None, lambda notice: None)

    def attach(self, files: KeptFiles | None, notify: Callable[[str], None]) -> None:
        self.progress = KeptProgress(files, notify)
        self._kept_repairs = files and KeptEdits(files, prefix="exercise ")
        self._notify = notify
        self.ask(self.quiz.number, self.quiz.kind)

    # Exercises and the course

    def ask(self, number: int, kind: str | None) -> None:
        """Turn to a question, as the student left it."""
        quiz, progress = Quiz(number, kind), self.progress.read()
        quiz.revealed = quiz.name in progress.revealed
        with suppress(KeyError, UsageError):
            quiz.mark(progress.guesses[quiz.name])
        self.quiz, self.problem = quiz, ""

    def repair_of(self, name: str) -> Session:
        if name not in self.repairs:
            self.repairs[name] = Session.of_sample(name)
            if self._kept_repairs:
                self._kept_repairs.attach(self.repairs[name], self._notify)
        return self.repairs[name]

    def shown_session(self) -> Session | None:
        return self.repair_of(self.broken.name) if self.mode == "repair" else None

    def start_again(self, name: str) -> None:
        session = self.repair_of(name)
        session.debugger.reset()
        session.store_edits(self._notify)
        del self.repairs[name]
        with self.progress.changing() as progress:
            progress.hints.pop(name, None)

    def finish(self, step: CourseStep | None) -> None:
        if step and step.link not in self.progress.read().done:
            with self.progress.changing() as progress:
                progress.done[step.link] = True

    def solved(self) -> None:
        """The exercise that is shown has been solved."""
        self.finish(step_at(self.link() | ({"op": self.quiz.question.kind} if self.mode == "shape" else {})))

    def open_step(self, step: CourseStep | None) -> None:
        """Without a step, the course's contents."""
        self.follow(step.query if step else {"course": "contents"})

    def forget(self) -> None:
        for broken in BROKEN:
            self.start_again(broken.name)
        with self.progress.changing() as progress:
            for table in vars(progress).values():
                table.clear()
        self.ask(1, None)

    # The playground

    def edit(self, example: int, make: Callable[[], Setup]) -> bool:
        if example != self.example:
            raise UsageError("That was meant for an example that is no longer open, so it was not done.")
        return self.change(make, self.playground.stage)

    def change(self, make: Callable[[], Setup], stage: str | None) -> bool:
        """A change that is refused costs nothing."""
        self.problem = self.remark = ""
        try:
            playground = Playground(make(), stage)
            require_short(write_link(playground.setup))
        except UsageError as error:
            self.problem = f"Not changed. {error}"
            return False
        self.playground = playground
        return True

    def open(self, setup: Setup, view: str | None = None, stage: str | None = None) -> None:
        self.change(lambda: setup, stage)
        self.example += 1
        self.mode, self.view, self.pick, self.next_cell_at = "play", view or "stages", None, None

    # Links

    def link(self) -> dict[str, str]:
        if self.mode == "course":
            return {"course": "contents"}
        if self.mode == "shape":
            only = {"op": self.quiz.kind} if self.quiz.kind else {}
            return {"exercise": "shape", "question": str(self.quiz.number), **only}
        if self.mode == "repair":
            return {"exercise": "repair", "model": self.broken.name}
        query = write_link(self.playground.setup) | ({"view": self.view} if self.view != "stages" else {})
        if self.playground.stage != self.playground.opening_stage:
            query["stage"] = self.playground.stage
        if self.pick and self.next_cell_at is None:  # playing would fill the browser's history
            output, position, cell = self.pick
            query["cell"] = " ".join([f"{'out' if output else 'in'}{position}", *map(str, cell)])
        return query

    def follow(self, query: Mapping[str, str]) -> None:
        if query == self.link():
            return
        self.problem = self.remark = ""
        try:
            require_short(query)
            if "course" in query:
                self.mode = "course"
            else:
                (self._follow_exercise if "exercise" in query else self._follow_example)(dict(query))
        except UsageError as error:
            self.problem = f"The link was not opened. {error}"

    def _follow_example(self, query: dict[str, str]) -> None:
        view, cell = query.pop("view", "stages"), query.pop("cell", None)
        if view not in VIEWS:
            raise UsageError(f"view is one of {', '.join(VIEWS)}, not {view!r:.40}.")
        pick = None if cell is None else _read_pick(cell)
        setup = read_link({"op": FIRST_OPERATOR} | query)
        self.playground = Playground(setup, query.pop("stage", None) if setup.lesson else None)
        self.example += 1
        self.mode, self.view, self.pick, self.next_cell_at = "play", view, pick, None
        self.remark = _likely_typo(query, ["op", "lesson", *link_keys(setup.topic)])

    def _follow_exercise(self, query: dict[str, str]) -> None:
        models = {broken.name: broken for broken in BROKEN}
        number, model = query.get("question", "1"), query.get("model", BROKEN[0].name)
        if query["exercise"] not in ("shape", "repair"):
            raise UsageError(f"exercise is shape or repair, not {query['exercise']!r:.40}.")
        if not re.fullmatch("[0-9]{1,9}", number):
            raise UsageError(f"question is a number of up to 9 digits, not {number!r:.40}.")
        if model not in models:
            raise UsageError(f"model is one of {', '.join(models)}, not {model!r:.40}.")
        if query["exercise"] == "shape":
            self.ask(int(number), as_listed(query.get("op", ""), ASKED) or None)
        else:
            self.broken = models[model]
        self.mode = query["exercise"]


def _likely_typo(query: Mapping[str, str], known: list[str]) -> str:
    """An unknown key is ignored, but one that is nearly a known one deserves a word."""
    for name in query:
        if name not in known and (close := get_close_matches(name[:60], known, 1, 0.75)):
            return f"The link's {name:.60} was ignored. Did you mean {close[0]}?"
    return ""


def _read_pick(text: str) -> Pick:
    found = re.fullmatch("(in|out)([0-9]{1,2})((?:[ ,][0-9]{1,5})*)", text.strip())
    if not found:
        raise UsageError(f"cell names a tensor and a place in it, such as out0+1+2, not {text!r:.40}.")
    return Pick(found[1] == "out", int(found[2]), tuple(map(int, found[3].replace(",", " ").split())))

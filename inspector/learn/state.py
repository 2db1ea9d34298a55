"""What a visitor of the Learn page is looking at, to and from the page's address. Nothing here imports Streamlit."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from engine.base.errors import UsageError
from engine.teaching.link import read_link, require_short, write_link
from engine.teaching.playground import Playground
from engine.teaching.questions import Question
from engine.teaching.setup import Setup
from inspector.state.places import Pick
from inspector.state.session import Session
from inspector.state.workspace import PageState
from sample_models.broken import BROKEN, Broken

FIRST_OPERATOR = "SpaceToBatchND"
MODES = {"play": "Playground", "shape": "Predict the shape", "repair": "Repair a model"}
VIEWS = {"stages": "Stages", "result": "Result", "dilation": "Dilation"}


@dataclass
class Quiz:
    number: int = 1
    kind: str | None = None  # None mixes the operators
    remark: str = ""
    right: bool = False
    revealed: bool = False

    def __post_init__(self) -> None:
        self.question = Question(self.number, self.kind)


@dataclass
class Repair:
    broken: Broken
    hints: int = 0

    def __post_init__(self) -> None:
        self.session = Session.of_sample(self.broken.name)


@dataclass
class LearnState(PageState):
    playground: Playground = field(default_factory=lambda: Playground(Setup.of(FIRST_OPERATOR)))
    mode: str = "play"
    view: str = "stages"
    pick: Pick | None = None
    next_cell_at: float | None = None  # while playing, the time of the next cell
    group: str = ""  # of operators, which the list is narrowed to
    search_text: str = ""
    quiz: Quiz = field(default_factory=Quiz)
    broken: Broken = BROKEN[0]
    repairs: dict[str, Repair] = field(default_factory=dict)
    problem: str = ""  # why the latest change or link was refused
    remark: str = ""  # what else the latest change changed
    example: int = 0  # counts the examples that have been opened, so that an edit can name the one that it is for

    @property
    def repair(self) -> Repair:
        if self.broken.name not in self.repairs:
            self.repairs[self.broken.name] = Repair(self.broken)
        return self.repairs[self.broken.name]

    def shown_session(self) -> Session | None:
        return self.repair.session if self.mode == "repair" else None

    def edit(self, example: int, make: Callable[[], Setup]) -> bool:
        if example != self.example:
            raise UsageError("That was meant for an example that is no longer open, so it was not done.")
        return self.change(make)

    def change(self, make: Callable[[], Setup]) -> bool:
        """A change that is refused costs nothing."""
        self.problem = self.remark = ""
        try:
            playground = Playground(make())
            require_short(write_link(playground.setup))
        except UsageError as error:
            self.problem = f"Not changed. {error}"
            return False
        self.playground = playground
        return True

    def open(self, setup: Setup, view: str | None = None) -> None:
        self.change(lambda: setup)
        self.example += 1
        self.view, self.pick, self.next_cell_at = view or "stages", None, None

    def link(self) -> dict[str, str]:
        if self.mode == "shape":
            only = {"op": self.quiz.kind} if self.quiz.kind else {}
            return {"exercise": "shape", "question": str(self.quiz.number), **only}
        if self.mode == "repair":
            return {"exercise": "repair", "model": self.broken.name}
        query = write_link(self.playground.setup) | ({"view": self.view} if self.view != "stages" else {})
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
            (self._follow_exercise if "exercise" in query else self._follow_example)(dict(query))
        except UsageError as error:
            self.problem = f"The link was not opened. {error}"

    def _follow_example(self, query: dict[str, str]) -> None:
        view, cell = query.pop("view", "stages"), query.pop("cell", None)
        if view not in VIEWS:
            raise UsageError(f"view is one of {', '.join(VIEWS)}, not {view!r:.40}.")
        pick = None if cell is None else _read_pick(cell)
        self.playground = Playground(read_link({"op": FIRST_OPERATOR} | query))
        self.example += 1
        self.mode, self.view, self.pick, self.next_cell_at = "play", view, pick, None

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
            self.quiz = Quiz(int(number), query.get("op"))
        else:
            self.broken = models[model]
        self.mode = query["exercise"]


def _read_pick(text: str) -> Pick:
    found = re.fullmatch("(in|out)([0-9]{1,2})((?:[ ,][0-9]{1,5})*)", text.strip())
    if not found:
        raise UsageError(f"cell names a tensor and a place in it, such as out0+1+2, not {text!r:.40}.")
    return Pick(found[1] == "out", int(found[2]), tuple(map(int, found[3].replace(",", " ").split())))

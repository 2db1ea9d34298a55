"""One open model, and what its user is looking at. Nothing here imports Streamlit."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import sample_models
from engine.base.errors import Diagnostic, ModelError, ModelFileError, UsageError
from engine.execution.debugger import Debugger
from engine.execution.timeline import Step
from engine.files.file import File
from engine.files.inputs import read_input
from engine.files.labels import Labels, read_labels
from engine.inference.precision import is_simulated
from engine.inference.report import Report
from engine.model.model import Model
from engine.repair.fixes import Search, search
from inspector.state.loading import load_shared
from inspector.state.places import Pick, io_box
from inspector.wording import edit_words

if TYPE_CHECKING:
    from engine.compare.compare import Comparison

Tab = Literal["Diagnosis", "Parameters", "Lesson", "Edits"]

_QUICK_CELLS, _QUICK_NODES = 2**18, 200  # a model this small is run to the selected node as soon as it is opened
_searches = ThreadPoolExecutor(2, "fix-search")


class _Searching(NamedTuple):
    report: Report
    result: Future[Search]
    abandoned: threading.Event


class Session:
    def __init__(self, title: str, debugger: Debugger, story: str = "", path: Path | None = None) -> None:
        self.title, self.story, self.debugger = title, story, debugger
        self.path = path  # of a file that was named at launch, which can be opened again
        self.simulated = is_simulated(debugger.model)
        self.labels: Labels | None = None
        self.comparison: Comparison | None = None
        self.compared: Report | None = None  # the state of the model that `comparison` is about
        self.before: Report | None = None  # the shapes before the latest change
        self.failure: list[Diagnostic] = []  # what stopped the latest run
        self.remark = ""  # the answer to the latest question, such as where a log points
        self.break_on_nan = False
        self.real_values = True  # of quantised tensors, in place of the raw integers
        self.pending: Callable[[], Iterator[Step]] | None = None  # a run that the page is about to carry out
        self.selected = io_box(self.model.output_indices[0], output=True)
        self.pick: Pick | None = None
        self.asked: tuple[int, int] | None = None  # the tensor and axis of "why this size?"
        self.error = 0  # which error is explained
        self.tab: Tab = "Parameters"
        self._searching: _Searching | None = None
        self.look_at_start()

    @classmethod
    def of_file(cls, title: str, path: Path) -> "Session":
        return cls(title, Debugger(load_shared(path)), path=path)

    @classmethod
    def of_sample(cls, name: str) -> "Session":
        path = sample_models.path(name)
        model = load_shared(path)
        picture, labels = path.with_suffix(".png"), path.with_suffix(".labels.txt")
        inputs = read_input(File.at(picture), model).arrays if picture.exists() else None
        pattern: Any = "random" if name.startswith("arg_") or math.prod(model.inputs[0].shape or ()) > 100 else "count"
        session = cls(path.name, Debugger(model, inputs, pattern), sample_models.stories()[name])
        session.labels = read_labels(File.at(labels)) if labels.exists() else None
        return session

    @property
    def model(self) -> Model:
        return self.debugger.model

    @property
    def report(self) -> Report:
        return self.debugger.report

    @property
    def errors(self) -> list[Diagnostic]:
        return self.report.errors or self.failure

    @property
    def stale(self) -> bool:
        """Whether the file has changed on disk since it was opened."""
        return self.model.source is not None and self.model.source.changed()

    def look_at_start(self) -> None:
        """The first error, or else the first node that has something to show."""
        nodes = [resolved.node for resolved in self.report.nodes.values()]
        for node in [node for node in nodes[:4] if node.attributes][:1] or nodes[:1]:
            self.selected = node.index
        if self.errors:
            self.show_error(0)
        small = sum(spec.size for spec in self.report.specs if spec and spec.dims) < _QUICK_CELLS
        if self.selected >= 0 and small and len(nodes) < _QUICK_NODES and len(self.model.subgraphs) == 1:
            with suppress(ModelError, UsageError):
                self.debugger.run_to(self.selected)

    def select(self, box: int) -> None:
        if box != self.selected:
            self.selected, self.pick = box, None

    def show_error(self, place: int) -> None:
        self.error, self.asked, self.tab = place, None, "Diagnosis"
        if (node := self.errors[place].node_index) is not None:
            self.select(node)

    def change(self, action: Callable[[], Any]) -> None:
        """Carry out an edit, an undo or a change of inputs. If it raises UsageError, nothing has changed."""
        before = self.report
        action()
        if self.report is not before:
            self.before, self.asked, self.error, self.remark = before, None, 0, ""
        self.failure = []
        if self.report.errors and not before.errors:
            self.tab = "Diagnosis"

    def advance(self, steps: Iterator[Step]) -> Iterator[Step]:
        """Follow the cursor with the selection, and keep the error that ends a run."""
        self.failure = []
        try:
            for step in steps:
                self.select(step.visit.node.index)
                yield step
            self.follow_cursor()
        except ModelError as error:
            self.failure = error.diagnostics
            failed = error.diagnostics[0].node_index
            self.show_error(next((i for i, found in enumerate(self.errors) if found.node_index == failed), 0))

    def follow_cursor(self) -> None:
        if last := self.debugger.last:
            self.select(last.visit.node.index)
        elif self.model.inputs:
            self.select(io_box(self.model.input_indices[0]))

    @property
    def fixes(self) -> Search | None:
        """Those for the present errors, once the search for them has ended."""
        searching = self._searching
        ended = searching and searching.report is self.report and searching.result.done()
        return searching.result.result() if searching and ended else None

    def search_for_fixes(self) -> None:
        """Start the search beside the page, unless it is under way. One for an earlier edit is dropped."""
        if self._searching is None or self._searching.report is not self.report:
            if self._searching:
                self._searching.abandoned.set()
            abandoned = threading.Event()
            result = _searches.submit(search, self.debugger.sized, stop=abandoned.is_set)
            self._searching = _Searching(self.report, result, abandoned)

    def reopened(self) -> tuple["Session", list[str]]:
        """The file as it is now, with the edits and inputs that still fit it, and a sentence on each that does not."""
        if self.path is None:
            raise ModelFileError(f"{self.title} cannot be opened again: upload it once more.")
        debugger, lost = Debugger(load_shared(self.path), None, self.debugger.pattern, self.debugger.seed), []
        for index, array in self.debugger.given.items():
            old = self.model.original.tensors[index]
            if any(
                (new.name, new.shape, new.dtype) == (old.name, old.shape, old.dtype) for new in debugger.model.inputs
            ):
                with suppress(UsageError):  # two inputs may share the name
                    debugger.feed({old.name: array})
                    continue
            lost.append(f"The input {old.name} has changed, so your values for it are no longer used.")
        for edit in self.model.edits:
            try:
                debugger.adopt(debugger.model.apply([edit]))
            except UsageError as error:
                lost.append(f"The edit {edit.name} {edit_words(edit)} no longer applies. {error}")
        session = Session(self.title, debugger, path=self.path)
        session.labels = self.labels
        return session, lost

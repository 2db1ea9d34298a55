"""One open model, and what its user is looking at. Nothing here imports Streamlit."""

import math
import secrets
from collections.abc import Callable, Hashable, Iterator, Set
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import sample_models
from engine.analysis.audit import simulated_nodes
from engine.analysis.costs import Costs, costs
from engine.analysis.modules import MOST_BOXES
from engine.base.errors import Diagnostic, ModelError, ModelFileError, UsageError
from engine.execution.debugger import Debugger
from engine.execution.observed import observed
from engine.execution.timeline import Step
from engine.files.edits.listing import repeat_what_fits
from engine.files.file import File
from engine.files.inputs import read_input
from engine.files.labels import Labels, read_labels
from engine.inference.report import Report
from engine.ir.graph import Node
from engine.model.edits import SetValue
from engine.model.model import Model
from engine.repair.fix import Fix
from engine.repair.fixes import Search, search
from inspector.state.folds import Folds
from inspector.state.loading import load_shared
from inspector.state.places import Edge, Followed, Pick, io_box, tensor_of
from inspector.state.tasks import Job
from inspector.wording import edit_words

if TYPE_CHECKING:
    from engine.compare.compare import Comparison

Tab = Literal["Diagnosis", "Details", "Lesson", "Edits"]
Value = TypeVar("Value")

_QUICK_CELLS, _QUICK_NODES = 2**18, 200  # a model this small is run to the selected node as soon as it is opened


class Offer(NamedTuple):
    """What came of trying to rewrite some warned nodes, where there was nothing that we could vouch for."""

    revision: str
    nodes: list[int]
    fix: Fix | None


class Session:
    def __init__(self, title: str, debugger: Debugger, story: str = "", path: Path | None = None) -> None:
        self.title, self.story, self.debugger = title, story, debugger
        self.runtime: str | None = None  # the build whose warnings show; None for both float32 builds
        self.offer: Offer | None = None
        self.identity = secrets.token_hex(8)  # by which events name it
        self.path = path  # of a file that was named at launch, which can be opened again
        self.labels: Labels | None = None
        self.comparison: Comparison | None = None
        self.compared = ""  # the revision that `comparison` was made at
        self.before: Report | None = None  # the shapes before the latest change
        self.failure: list[Diagnostic] = []  # what stopped the latest run
        self.remark = ""  # the answer to the latest question, such as where a log points
        self.break_on_nan = False
        self.real_values = True  # of quantised tensors, in place of the raw integers
        self.selected: int | None = None  # a box of the graph
        self.edge: Edge | None = None  # a selected edge, whose reader is `selected`
        self.pick: Pick | None = None
        self.followed: Followed | None = None  # unlike the pick, it outlasts the selection
        self.asked: tuple[int, int] | None = None  # the tensor and axis of "why this size?"
        self.error = 0  # which error is explained
        self.tab: Tab = "Details"
        self.keep_edits: Callable[[Model], None] = lambda model: None
        self.folds = Folds()
        self._cache: dict[Hashable, tuple[Hashable, Any]] = {}
        self._as_opened: tuple[str, Labels | None] | None = None  # None if there is no opening it again
        self.look_at_start()

    @classmethod
    def of_file(cls, title: str, path: Path) -> "Session":
        session = cls(title, Debugger(load_shared(path)), path=path)
        session._as_opened = session.revision, None
        return session

    @classmethod
    def of_sample(cls, name: str) -> "Session":
        path = sample_models.path(name)
        model = load_shared(path)
        picture, labels = path.with_suffix(".png"), path.with_suffix(".labels.txt")
        inputs = read_input(File.at(picture), model).arrays if picture.exists() else None
        pattern: Any = "random" if name.startswith("arg_") or math.prod(model.inputs[0].shape or ()) > 100 else "count"
        session = cls(path.name, Debugger(model, inputs, pattern), sample_models.stories()[name])
        session.labels = read_labels(File.at(labels)) if labels.exists() else None
        session._as_opened = session.revision, session.labels
        return session

    @property
    def model(self) -> Model:
        return self.debugger.model

    @property
    def report(self) -> Report:
        return self.debugger.report.on(self.runtime)

    @property
    def revision(self) -> str:
        return self.debugger.revision

    @property
    def holds_work(self) -> bool:
        """Whether anything would be lost by closing it."""
        changed = self._as_opened != (self.revision, self.labels)
        return bool(changed or self.debugger.can_redo or self.debugger.breakpoints or self.comparison)

    @property
    def file_name(self) -> str:
        """What the model is called when it is downloaded."""
        stem = PurePath(self.title).stem
        return f"{stem}-edited.ms" if self.model.edits else f"{stem}.ms"

    @property
    def errors(self) -> list[Diagnostic]:
        return self.report.errors or self.failure

    @property
    def simulated(self) -> list[Node]:
        """The int8 nodes that are not exact."""
        return self.cached("simulated", lambda: simulated_nodes(self.debugger.sized, self.report))

    @property
    def observed(self) -> Report:
        """The report, with the shapes of deferred nodes that have run."""
        timeline = self.debugger.timeline
        progress = len(timeline.shapes), len(timeline.steps)
        found = self.cached("observed", lambda: observed(timeline), (timeline.report, progress))
        return found.on(self.runtime)

    @property
    def costs(self) -> Costs:
        timeline = self.debugger.timeline
        progress = len(timeline.seconds), len(timeline.steps)
        return self.cached("costs", lambda: costs(self.debugger.sized, timeline), progress)

    @property
    def selected_node(self) -> Node | None:
        return None if self.selected is None else self.model.nodes.get(self.selected)

    @property
    def selected_tensors(self) -> list[int]:
        """A node's outputs and inputs, or the tensor of an input's or an output's box."""
        if node := self.selected_node:
            return [*node.outputs, *node.inputs]
        return [] if self.selected is None else [tensor_of(self.selected)]

    @property
    def stale(self) -> bool:
        """Whether the file has changed on disk since it was opened."""
        return self.model.source is not None and self.model.source.changed()

    def look_at_start(self) -> None:
        """The first error. Or else the overview, and in a small example the first node that has something to show."""
        nodes = [resolved.node for resolved in self.report.nodes.values()]
        if len(nodes) == 1 or (self.story and len(nodes) <= MOST_BOXES):
            telling = [node for node in nodes[:4] if node.attributes] or nodes
            self.selected = next((node.index for node in telling), None)
        if self.errors:
            self.show_error(0)
        small = sum(spec.size for spec in self.report.specs if spec and spec.dims) < _QUICK_CELLS
        if self.selected is not None and small and len(nodes) < _QUICK_NODES and len(self.model.subgraphs) == 1:
            with suppress(ModelError, UsageError):
                self.debugger.run_to(self.selected)

    def select(self, box: int | None) -> None:
        self.folds.want(box)
        if box != self.selected:
            self.selected, self.pick, self.edge = box, None, None
            if self.tab == "Diagnosis" and not (self.errors or self.asked):
                self.tab = "Details"

    def show_error(self, place: int) -> None:
        self.error, self.asked, self.tab = place, None, "Diagnosis"
        if (node := self.errors[place].node_index) is not None:
            self.select(node)

    @contextmanager
    def following_changes(self, notify: Callable[[str], None]) -> Iterator[None]:
        """Round anything that may change the model or its inputs. What was said about the old state is dropped."""
        revision, model, before, given = self.revision, self.model, self.report, self.debugger.given
        remark = self.remark
        try:
            yield
        finally:  # an action may have edited before it failed or was stopped
            if self.revision != revision:
                if self.remark == remark and self.report is not before:
                    self.remark = ""
                self._follow_change(model, before, given.keys(), notify)

    def _follow_change(self, model: Model, before: Report, given: Set[int], notify: Callable[[str], None]) -> None:
        """The arguments are the old state."""
        self.failure, self.error = [], 0
        self._mend_selection()
        if self.report is not before:
            self.before, self.asked = before, None
        if bool(self.report.errors) != bool(before.errors):
            if self._edited_selection():
                self.tab = "Details"
            elif self.report.errors and self.selected is None:
                self.show_error(0)
            elif self.report.errors:
                self.tab = "Diagnosis"
        if self.model is not model:
            self.store_edits(notify)
            for index in (given - self.debugger.given.keys()) & set(self.model.input_indices):
                name = self.model.tensors[index].name
                notify(f"Your values do not fit this shape of {name}: generated ones are used until you give others.")

    def _edited_selection(self) -> bool:
        """Whether the latest edit is one of the form on the screen, which should then stay under the user's hand."""
        edit = self.model.edits[-1] if self.model.edits else None
        if not isinstance(edit, SetValue):
            return False
        return self.selected == (edit.target if edit.on == "node" else io_box(edit.target))

    def store_edits(self, notify: Callable[[str], None]) -> None:
        try:
            self.keep_edits(self.model)
        except (ModelFileError, UsageError) as error:
            notify(f"These edits will not outlive the server, so download them. {error}")

    def _mend_selection(self) -> None:
        """Surgery, or its undoing, may have taken away what was selected."""
        model = self.model
        boxes = [io_box(index, output=True) for index in model.output_indices]
        boxes += [io_box(index) for subgraph in model.subgraphs for index in subgraph.inputs]
        node = self.selected_node
        if node is None and self.selected not in (None, *boxes):
            self.select(boxes[0])
        if self.edge and node and self.edge.tensor not in node.inputs:
            self.edge = None

    def cached(self, name: Hashable, make: Callable[[], Value], version: Hashable = None) -> Value:
        """What `make` gave last time, unless the revision or `version` has changed since."""
        return self.kept(name, make, (self.revision, version))

    def kept(self, name: Hashable, make: Callable[[], Value], version: Hashable) -> Value:
        """Likewise, for what outlasts an edit."""
        if name not in self._cache or self._cache[name][0] != version:
            self._cache[name] = version, make()
        return self._cache[name][1]

    def latest(self, name: Hashable) -> Any:
        """What was cached last under this name, even if it is out of date."""
        return self._cache[name][1] if name in self._cache else None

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
    def fix_search(self) -> Job[Search]:
        return self.cached("fixes", lambda: Job("Searching for fixes", partial(search, self.debugger.sized)))

    def reopened(self) -> tuple["Session", list[str]]:
        """The file as it is now, with the edits and inputs that still fit it, and a sentence on each that does not."""
        if self.path is None:
            raise ModelFileError(f"{self.title} cannot be opened again: upload it once more.")
        debugger, lost = Debugger(load_shared(self.path), None, self.debugger.pattern, self.debugger.seed), []
        debugger.float16 = self.debugger.float16
        for index, array in self.debugger.given.items():
            old = self.model.stored(index)
            if any(
                (new.name, new.shape, new.dtype) == (old.name, old.shape, old.dtype) for new in debugger.model.inputs
            ):
                with suppress(UsageError):  # two inputs may share the name
                    debugger.feed({old.name: array})
                    continue
            lost.append(f"The input {old.name} has changed, so your values for it are no longer used.")
        edited, refused = repeat_what_fits(debugger.model, self.model.edits)
        debugger.adopt(edited)
        lost += [f"The edit {edit.name} {edit_words(edit)} no longer applies. {error}" for edit, error in refused]
        indices = {node.name: node.index for node in debugger.model.nodes}
        for name in (node.name for node in self.model.nodes if node.index in self.debugger.breakpoints):
            if name in indices:
                debugger.breakpoints.add(indices[name])
            else:
                lost.append(f"The node {name} is gone, and its breakpoint with it.")
        session = Session(self.title, debugger, path=self.path)
        session.labels, session.break_on_nan, session.real_values = self.labels, self.break_on_nan, self.real_values
        session.runtime = self.runtime
        if (selected := self.selected_node) and selected.name in indices and not session.errors:
            session.select(indices[selected.name])
        if self.comparison:
            lost.append("The comparison was of the old file: compare again.")
        return session, lost

"""Which modules of the graph are open, and what else its user has asked to see."""

from collections.abc import Hashable
from typing import Any

from cachetools import LRUCache

from engine.analysis.modules import Module
from engine.model.edits import SetValue
from engine.model.model import Model
from inspector.state.outline import Outline


class Folds:
    """Modules are known by their keys, which outlast surgery."""

    def __init__(self) -> None:
        self.module: str | None = None  # the selected one
        self.all_arithmetic = False
        self.chains: set[int] = set()  # the nodes whose shape arithmetic is shown
        self.pinned: int | None = None  # a node of shape arithmetic that is shown because it was selected
        self.query = ""
        self.focus = False  # whether all but the selection's ancestors and descendants is dimmed
        self.costed: str | None = None  # the revision at which the browser, having drawn the graph, asked for costs
        self.views: LRUCache[Hashable, Any] = LRUCache(8)  # of the graph, by what is open
        self.layouts: LRUCache[Hashable, Any] = LRUCache(256)  # of single levels, by what is on them
        self._open: set[str] = set()
        self._passing: set[str] = set()  # opened only as the way to a selection, so they close on the way to the next
        self._wanted: int | str | None = None
        self._reached = True
        self._outlines: LRUCache[Hashable, Outline] = LRUCache(4)
        self._latest: Outline | None = None

    def outline(self, model: Model) -> Outline:
        """It is made again only after surgery, or after an edit that may have made a computed parameter a constant."""
        key = tuple(edit for edit in model.edits if not isinstance(edit, SetValue) or edit.before is None)
        if key not in self._outlines:
            self._outlines[key] = Outline(model if key else model.original)
        outline = self._outlines[key]
        if outline is not self._latest:
            if self._latest is None or outline.tree.flat:
                self._open = outline.open_at_first()
            elif self._wanted is not None:  # its modules may be others now
                self._reached = False
            self._latest = outline
        return outline

    def want(self, box: int | str | None) -> None:
        """Select a node, an input, an output or a module. The way opens when it is next looked at, not during a run."""
        self._wanted, self._reached = box, False
        self.module = box if isinstance(box, str) else None

    def opened(self, model: Model) -> frozenset[str]:
        outline = self.outline(model)
        if not self._reached:
            self._reached = True
            self._reveal(outline)
        return frozenset(self._open | self._passing)

    def _reveal(self, outline: Outline) -> None:
        """The one place where a selection opens modules."""
        box = self._wanted
        if isinstance(box, str):
            home = outline.modules[box].parent if box in outline.modules else None
        else:
            home = None if box is None else outline.home.get(box)
            if box in self._hidden(outline):
                self.pinned = box
        way = {module.key for module in home.lineage} if home else set()
        if not way <= self._open | self._passing:
            self._passing = way - self._open
            self.pinned = self.pinned if box in outline.tree.arithmetic else None

    def hidden(self, model: Model) -> frozenset[int]:
        """The shape arithmetic that the user has not asked to see."""
        self.opened(model)
        return self._hidden(self.outline(model))

    def _hidden(self, outline: Outline) -> frozenset[int]:
        arithmetic = frozenset() if self.all_arithmetic else outline.tree.arithmetic
        return arithmetic - outline.chains(self.chains, arithmetic.intersection([self.pinned]))

    def toggle(self, model: Model, module: Module) -> bool:
        """Open or close it by hand, after which the way to it stays open. Whether it is open now."""
        opening = module.key not in self.opened(model)
        self._open.update(outer.key for outer in module.lineage)
        if not opening:
            inside = {inner.key for inner in module.walk()}
            self._open -= inside
            self._passing -= inside
        return opening

    def close_all(self, model: Model) -> None:
        self._open, self._passing, self._reached = self.outline(model).open_at_first(), set(), True
        self.chains, self.pinned = set(), None

    def folded_around(self, model: Model, box: int) -> Module | None:
        """The box that stands for a node in the graph, unless that has its own."""
        opened, home = self.opened(model), self.outline(model).home.get(box)
        return next((module for module in home.lineage[1:] if module.key not in opened), None) if home else None

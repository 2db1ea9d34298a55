"""The cards of a lesson of several operators. Nothing here imports Streamlit.

A pick counts among the lesson's stages if it is an `output`, and otherwise among its tensors, so that it stays put
when another stage is shown.
"""

from contextlib import suppress

import numpy as np

from engine.base.errors import UsageError, counted
from engine.execution.following import Region
from engine.execution.provenance import numeral, subscript
from engine.inference.precision import quant_params_of
from engine.teaching.lessons import Lesson
from engine.teaching.playground import Playground
from inspector.state.places import Pick
from inspector.tensors import Card
from inspector.views.cells import Cards, tensor_card
from inspector.wording import sizes

_VERSUS = "vs"
_INVITATION = "Click a cell to follow it through the stages."


class LessonCards:
    def __init__(self, playground: Playground, lesson: Lesson) -> None:
        self._playground = playground
        self._debugger = playground.debugger
        self._lesson = lesson
        model = playground.model
        self.places = {name: (False, place) for place, name in enumerate(lesson.tensors)}
        self.places |= {name: (True, place) for place, name in enumerate(lesson.stages)}
        self._tensors = {name: model.tensor(name).index for name in lesson.tensors}
        self._tensors |= {name: model.node(name).outputs[0] for name in lesson.stages}
        self._waiting = {name for name in lesson.stages if model.node(name).index not in playground.computed}

    def of_stage(self) -> Cards:
        stage = self._lesson.stages[self._playground.stage]
        signs = dict.fromkeys(stage.inputs, "") | {stage.name: "→"}
        signs |= {name: _VERSUS for name in stage.beside if name not in signs}
        return {self.places[name]: self._card(name, sign) for name, sign in signs.items()}

    def of_all(self) -> Cards:
        """Each input comes just before the first stage that reads it."""
        names = [name for stage in self._lesson.stages.values() for name in (*stage.inputs, stage.name)]
        return {self.places[name]: self._card(name, "") for name in dict.fromkeys(names)}

    def _array(self, name: str) -> np.ndarray | None:
        return None if name in self._waiting else self._debugger.tensor(self._tensors[name])

    def _card(self, name: str, sign: str) -> Card:
        index, array = self._tensors[name], self._array(name)
        spec = self._debugger.report.specs[index]
        assert spec
        failed = any(error.node == name for error in self._playground.errors)
        waiting = "No output: this stage is wrong." if failed else "No output: an earlier stage is wrong."
        card = tensor_card(self._debugger, spec, "", array, waiting)
        card.title = f"Compare: {name}" if sign == _VERSUS else name
        card.before = sign
        card.subtitle = "" if array is None else sizes(array.shape) + self._precision(index, array)
        if name in self._lesson.axes and not self._follows_edit(name):
            card.axes = self._lesson.axes[name]
        if array is not None:
            colours = self._playground.colours
            card.tint = np.asarray(np.maximum(colours.of.get(index, np.full(array.shape, -1)), -1))
            card.tint_count = colours.total
            card.view = "grid" if array.size <= 64 else None
        return card

    def _precision(self, index: int, array: np.ndarray) -> str:
        if array.dtype != np.float32:
            return f" · {array.dtype}"
        return " · float16" if self._playground.setup.float16 else ""

    def _follows_edit(self, name: str) -> bool:
        """Whether it comes after a stage that rearranges axes and was edited, so that their names may be wrong."""
        stage = self._lesson.stages.get(name)
        if stage is None:
            return False
        op = self._debugger.report.nodes[self._playground.model.node(name).index].op
        edited = any(key.startswith(f"{name}.") for key in self._playground.setup.parameters)
        return bool(edited and op and not op.keeps_axes) or any(map(self._follows_edit, stage.inputs))

    def light(self, cards: Cards, pick: Pick | None) -> str:
        """Light all that is behind the picked cell and all that it feeds, and give the line under the cards."""
        name = next((name for name, place in self.places.items() if pick and place == pick[:2]), None)
        if pick and name and name not in self._waiting:
            with suppress(UsageError):  # an edit can take the picked cell away
                masks = self._reached(name, pick.cell)
                for other, place in self.places.items():
                    if place in cards and cards[place].array is not None:
                        cards[place].lit = masks.get(other, np.zeros(cards[place].shape, bool))
                        cards[place].picked = pick.cell if other == name else None
                return self._sentence(name, pick.cell, masks)
        return _INVITATION

    def _reached(self, name: str, cell: tuple[int, ...]) -> dict[str, np.ndarray]:
        index = self._tensors[name]
        behind = self._masks(self._debugger.follow_back(index, cell))
        for stage in [stage for stage in self._lesson.stages.values() if stage.name in behind]:
            for position, mask in self._debugger.provenance(stage.name).back(behind[stage.name]).items():
                source = stage.inputs[position]
                if source in self._lesson.tensors and self._lesson.tensors[source].constant:  # a region has no weights
                    behind[source] = np.broadcast_to(mask, self._debugger.tensor(source).shape).copy()
        return behind | self._masks(self._debugger.follow_forward(index, cell))

    def _masks(self, region: Region) -> dict[str, np.ndarray]:
        found = ((name, region.mask(tensor)) for name, tensor in self._tensors.items())
        return {name: np.array(mask) for name, mask in found if mask is not None}

    def _sentence(self, name: str, cell: tuple[int, ...], masks: dict[str, np.ndarray]) -> str:
        array = self._debugger.tensor(self._tensors[name])
        value = numeral(array[cell].item())
        if name not in self._lesson.stages:
            fed = sum(int(masks[stage].sum()) for stage in self._lesson.stages if stage in masks)
            return f"{subscript(name, cell)} = {value} reaches {counted(fed, 'cell')}"
        if quant_params := quant_params_of(self._debugger.sized, self._tensors[name], array):
            real = numeral(quant_params.real(array)[cell].item())
            return f"{subscript(name, cell)} = {value}, which stands for {real}"
        copies = self._copies(name, cell)
        if len(copies) > 1:
            return " = ".join([*copies, value])
        return name + self._debugger.provenance(name).behind(cell).sentence.removeprefix("y")

    def _copies(self, name: str, cell: tuple[int, ...]) -> list[str]:
        """The cell, and where it was at each earlier stage that only moved it."""
        stage = self._lesson.stages.get(name)
        if stage and self._debugger.provenance(name).moved_cells:
            for source, mask in zip(stage.inputs, self._debugger.sources(name, cell)):
                if mask.any():
                    return [subscript(name, cell), *self._copies(source, tuple(np.argwhere(mask)[0].tolist()))]
        return [subscript(name, cell)]

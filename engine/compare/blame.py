"""Which node is to blame."""

from bisect import bisect_left
from collections import Counter

from engine.compare.measuring import Measurements
from engine.compare.metrics import Difference, Measured
from engine.compare.tolerance import Judged, Tolerance

_TRACE = 0.1  # of the error that one node may make; two exact float32 runs of a whole network stay below 0.02
_GROSS = 100  # times the error that one node may make: beyond any approximation of a function
_GROSS_IN_FLOAT16 = 0.05  # a relative error
_MOVED = 0.01  # of an output's peak: in float16, the effect of a fault that counts however much rounding there is


class Blame:
    """Finds the first node at fault among the suspects, which are the rows whose own error does not pass."""

    def __init__(self, measured: Measurements, tolerance: Tolerance, owns: list[Judged | None]) -> None:
        self._measured, self._tolerance, self._owns = measured, tolerance, owns
        self._suspects = {place: own for place, own in enumerate(owns) if own and not own.passes}
        self._exact = tolerance.precision(measured.rounding) == "float32"  # both sides round alike
        self._by_definition = self._exact and measured.reference.by_definition

    def culprit(self, outputs_differ: bool) -> int | None:
        rows, suspects = self._measured.rows, self._suspects
        for place in suspects if outputs_differ else ():
            if rows[place].step.visit.node.index == self._measured.reference.culprit:
                return place
        ruined = next((place for place, own in suspects.items() if own.ruined), None)
        found = self._by_effect([place for place in suspects if ruined is None or place < ruined], outputs_differ)
        if found is not None or ruined is not None:
            return ruined if found is None else found
        if (found := self._beyond_rounding()) is not None:
            return found
        if not outputs_differ:
            return next(filter(self._is_only_masked, suspects), None)
        if self._exact:
            return next(iter(suspects), None)
        return max(suspects, key=lambda place: suspects[place].share, default=None)

    def _differs(self, tensor: Measured) -> bool:
        """Where both sides round alike, nothing but a fault moves a tensor, so even a little of that counts."""
        if self._by_definition and self._tolerance.relative is None and not tensor.step:
            return self._tolerance.judge(tensor, own=True).share > _TRACE
        return not self._tolerance.judge(tensor, own=self._exact and bool(tensor.step)).passes

    def _by_effect(self, suspects: list[int], outputs_differ: bool) -> int | None:
        """The first whose error reaches the outputs."""
        measured = self._measured
        all_compared = len(measured.outputs) == len(set(measured.model.output_indices))
        if not suspects or (
            all_compared and not outputs_differ and not any(map(self._differs, measured.outputs.values()))
        ):
            return None
        suspects = self._without_earlier_turns(suspects)
        if self._exact:
            carrying = self._carrying()
            suspects = [
                at for at in suspects if measured.rows[at].tensor in carrying or not self._is_gross(at)
            ] or suspects

        if outputs_differ and (self._by_definition or len(self._suspects) == 1):
            return suspects[0]  # which spares running the model again

        def reaches_outputs(count: int) -> bool:
            effect = measured.effect(suspects[:count])
            return effect is None or any(map(self._differs, effect.values()))

        if reaches_outputs(1):
            return suspects[0]
        if not reaches_outputs(len(suspects)):
            return None
        if self._by_definition:  # small faults add up, and the first of them is wanted
            return suspects[0]
        return suspects[bisect_left(range(1, len(suspects)), True, key=reaches_outputs)]

    def _without_earlier_turns(self, suspects: list[int]) -> list[int]:
        """In a loop, a node whose inputs are not known may only have a later node's error, from the turn before."""
        rows = self._measured.rows
        turns = Counter(step.visit.node.index for step in self._measured.walk.steps)
        looping = {place for place in suspects if turns[rows[place].step.visit.node.index] > 1}
        if not any(rows[place].isolated for place in looping):
            return suspects
        return [place for place in suspects if rows[place].isolated or place not in looping]

    def _beyond_rounding(self) -> int | None:
        """The first float16 node whose error is no rounding, and moves an output further than rounding does."""
        measured = self._measured
        faults = [place for place, own in self._suspects.items() if own.beyond_rounding]

        def is_moved(index: int, found: Difference | None) -> bool:
            if found is None or found.largest > _MOVED * found.peak:
                return True
            return found.relative_rms > measured.output_rounding(index)

        def exceed_rounding(outputs: dict[int, Measured] | None) -> bool:
            floats = ((index, found) for index, found in (outputs or {}).items() if not found.whole)
            return outputs is None or any(is_moved(index, found.difference) for index, found in floats)

        def reaches_outputs(count: int) -> bool:
            return exceed_rounding(measured.effect(faults[:count]))

        if not faults or not exceed_rounding(measured.outputs) or not reaches_outputs(len(faults)):
            return None
        return faults[bisect_left(range(1, len(faults)), True, key=reaches_outputs)]

    def _is_gross(self, place: int) -> bool:
        own = self._suspects[place]
        if self._exact:
            return own.share > _GROSS
        return own.beyond_rounding and own.difference is not None and own.difference.relative_rms > _GROSS_IN_FLOAT16

    def _carrying(self) -> set[int]:
        """The tensors from which a chain of differing ones leads to an output."""
        measured = self._measured
        healed = {row.tensor for row in measured.rows if not self._differs(row.total)}
        carrying = set(measured.model.output_indices) - healed
        for step in reversed(measured.walk.steps):
            if not carrying.isdisjoint(step.visit.writes):
                carrying.update(index for index in step.visit.reads if index not in healed)
        return carrying

    def _is_only_masked(self, place: int) -> bool:
        """Whether a gross error is hidden by chance, as by an ArgMax, and not undone by a later node.

        Where both sides merely split the same work differently, a later node has an error of its own too.
        """
        rows, own = self._measured.rows, self._suspects[place]
        row, consumers = rows[place], self._measured.model.consumers
        if not (own.error and self._is_gross(place) and row.isolated and row.tensor in consumers):
            return False
        if own.measured.whole or row.total.difference is None or self._tolerance.judge(row.total).passes:
            return False
        behind = {row.tensor}
        for step in self._measured.walk.steps[row.step.number + 1 :]:
            if not behind.isdisjoint(step.visit.reads):
                behind.update(step.visit.writes)
        later = (own for other, own in zip(rows[place + 1 :], self._owns[place + 1 :]) if other.tensor in behind)
        return all(own is not None and (own.passes if self._exact else not own.beyond_rounding) for own in later)

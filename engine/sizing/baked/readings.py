"""What each stored entry of a parameter stands for, by the use that its operator declares."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from engine.ir.graph import Node
from engine.ir.spec import Spec
from engine.sizing.algebra import Expr, as_expr
from engine.sizing.baked.state import State
from engine.sizing.baked.unknowns import Guess

_MARGIN = 3  # so few cells at an edge are a border, a shift or a class token, and not a share of the axis


def _is_margin(cells: int, size: int) -> bool:
    return cells <= _MARGIN and 2 * cells < size


class Reader:
    """Reads the entries of one node. `size` is always that of the entry's axis in the first input, `x`."""

    def __init__(self, state: State, node: Node, x: Spec | None) -> None:
        self.state, self.node = state, node
        self.from_data = x is not None and x.tensor in state.from_data

    def _unknown(self, value: int, guess: Callable[[], Guess]) -> Expr:
        return self.state.unknowns.new(self.node, value, guess)

    def _equal_sizes(self, value: int, like: Expr | None = None, axis: int | None = None) -> list[Expr]:
        """The moving sizes that had this value: those of the same input axes as `like`, or else on `axis` first."""
        sizes = self.state.sizes_of(value)
        if like is None:
            return sorted(sizes, key=lambda size: sizes[size] != axis)
        return [size for size in sizes if size.symbols == like.symbols]

    def extent(self, value: int) -> Expr:
        def guess() -> Guess:
            sentence = f"{self.node.name} has a size of {value}, which may be the input's or a number of its own."
            equal = [size for size in self._equal_sizes(value) if size.factors[0] == 1]
            return Guess([as_expr(value), *equal] if value <= _MARGIN else [*equal, as_expr(value)], sentence)

        return self._unknown(value, guess) if value > 1 else as_expr(value)

    def stretch(self, value: int, size: Expr | None) -> Expr:
        if size is not None and size.symbols and self.state.old(size) == value:
            return size
        return self.extent(value) if size is None or self.state.old(size) == 1 else as_expr(value)

    def resampling(self, value: int, size: Expr, axis: int) -> Expr:
        def guess() -> Guess:
            source, old = self.state.unknowns.resolved(size), self.state.old(size)
            sentence = (
                f"{self.node.name} resizes to {value}, which may be another tensor's size, "
                "a multiple of its input's or a fixed size."
            )
            if not source.symbols:
                is_still = self.from_data and old > 1  # this axis does not move
                return Guess([*([] if is_still else self._equal_sizes(value, None, axis)), as_expr(value)], sentence)
            equal = self._equal_sizes(value, source)
            equal = [side for side in equal if len(self.state.products.get(side, ())) < 2] or equal  # not token counts
            scaled = [source * value // old] if value % old == 0 or old % value == 0 else []
            if value == old and source.atom and source.atom.kind == "symbol":  # preprocessing, or so it may be
                return Guess([source, as_expr(value)], sentence)
            if equal:  # a step of 2 is as often written as a scale
                return Guess(equal + (scaled if value == 2 * old else []), sentence)
            return Guess(
                [*scaled, as_expr(value)] if value > old else [as_expr(value), source * value // old], sentence
            )

        return self._unknown(value, guess) if value > 0 else as_expr(value)

    def position(self, value: int, size: Expr, is_start: bool = False) -> Expr:
        """A border between two cells of an axis. A negative one counts from the end."""
        old = self.state.old(size)
        if not size.symbols:  # of a table that the model still cuts to length itself
            return as_expr(value) if self.from_data or is_start or value > old else self.extent(value)
        if value == old:
            return size
        if value == -old and old > _MARGIN:
            return -size
        if not 0 < abs(value) < old:
            return as_expr(value)
        for border in self.state.borders.get(size, ()):
            if self.state.old(border) == value % old:
                return border if value > 0 else border - size
        if _is_margin(abs(value), old) and not self.state.sizes_of(abs(value)):
            return as_expr(value)
        distance = self._unknown(abs(value), lambda: self._distance(abs(value), size))
        return distance if value > 0 else -distance

    def _distance(self, value: int, size: Expr) -> Guess:
        size, old = self.state.unknowns.resolved(size), self.state.old(size)
        fixed, from_far_end, share = as_expr(value), size - (old - value), size * value // old
        if not size.symbols or _is_margin(value, old):
            return Guess([fixed])
        if old - value <= _MARGIN and old > 4 * _MARGIN:
            return Guess([from_far_end])
        sentence = f"{self.node.name} cuts an axis of {old} at {value}, which may be a fixed place or move with it."
        likeliest = share if 2 * value == old else fixed if 2 * value < old else from_far_end
        return Guess([*self._equal_sizes(value, size), likeliest, fixed, share], sentence)

    def is_centred(self, start: Expr, stop: int, size: Expr) -> bool:
        """Whether a cut leaves as much after it as before it."""
        old = self.state.old
        return (
            bool(size.symbols) and 0 < old(start) == old(size) - stop and start not in self.state.borders.get(size, ())
        )

    def index(self, value: int, size: Expr) -> Expr:
        """One cell of an axis."""
        if size.symbols and self.state.old(size) == 1:
            sentence = f"{self.node.name} takes the only item of an axis, and would drop any further ones."
            self.state.doubts.append(self.state.unless_kept(self.node, size, sentence))
        return self.position(value, size, is_start=True) if size.symbols and value > 0 else as_expr(value)

    def parts(self, values: Sequence[int], size: Expr) -> list[Expr]:
        old = self.state.old(size)
        lengths = [old - sum(values) - 1 if value < 0 else value for value in values]
        borders = [as_expr(0), *(self.position(border, size) for border in accumulate(lengths))]
        return [as_expr(-1) if value < 0 else b - a for value, a, b in zip(values, borders, borders[1:])]

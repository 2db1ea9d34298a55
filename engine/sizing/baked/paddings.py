"""Stored paddings that an exporter may have worked out from the size, above all TensorFlow's "same" padding."""

from collections.abc import Iterator, Sequence

from engine.base.traversal import post_order
from engine.inference.stages import Resolved
from engine.ir.graph import Node
from engine.ir.spec import Spec
from engine.kernels.windows import Slide, extent_of
from engine.opdef.held import Held
from engine.sizing.algebra import Expr, as_expr
from engine.sizing.baked.state import State, formulas


def _same(size: Expr, slide: Slide) -> tuple[Expr, Expr]:
    """The cells before and after, with which there is one window per stride."""
    total = extent_of(slide.kernel, slide.dilation) - 1 - (size - 1) % slide.stride
    return total // 2, total - total // 2


def _is_same(slide: Slide) -> bool:
    return _same(as_expr(slide.size), slide) == (slide.before, slide.after)


def _overlaps_with_stride(slide: Slide) -> bool:
    return 1 < slide.stride < extent_of(slide.kernel, slide.dilation)


class Paddings:
    """Looks at all strided windows first, since together they show how the model pads."""

    def __init__(self, state: State, nodes: Sequence[Resolved]) -> None:
        self.state = state
        self._is_computed = False  # the model works out the padding of some from the size
        self._slides = dict(self._stored(nodes))
        slides = [slide for pair in self._slides.values() for slide in pair]
        strided = list(filter(_overlaps_with_stride, slides))
        uneven = any(slide.before < slide.after for slide in strided)
        self._is_likely = self._is_computed or (uneven and all(map(_is_same, slides)))
        # A fixed rule does not follow the remainders of both even and odd sizes.
        remainders = {slide.size % slide.stride > 0 for slide in strided}
        self._is_shown = not self._is_computed and len(remainders) > 1

    def _stored(self, nodes: Sequence[Resolved]) -> Iterator[tuple[int, Sequence[Slide]]]:
        """The node that pads for strided windows, which may be one before them, and those windows with its padding."""
        for old in nodes:
            held = _padding_of(old)
            if held is None or not any(map(_overlaps_with_stride, held.slides)):
                continue
            pad = self._pad_before(old.node.inputs[0])
            if pad and self._computes(pad):
                self._is_computed = True
            elif pad and self._only_pads_for(pad, old) and not any(s.before or s.after for s in held.slides):
                assert pad.op
                sides = zip(held.slides, pad.inputs[0].shape[1:], (pad.op.padding() or [])[1:])
                yield pad.node.index, [s._replace(size=n, before=a, after=b) for s, n, (a, b) in sides]
            else:
                yield old.node.index, held.slides

    def _maker(self, tensor: int) -> Resolved | None:
        return self.state.report.nodes.get(self.state.graph.producers.get(tensor, -1))

    def _pad_before(self, tensor: int) -> Resolved | None:
        """Looks through the Transposes that a converter adds."""
        maker = self._maker(tensor)
        while maker and maker.op and maker.op.adapts:
            maker = self._maker(maker.node.inputs[0])
        held = maker and _padding_of(maker)
        return maker if held and not held.slides else None

    def _computes(self, pad: Resolved) -> bool:
        """Whether its amounts come from a shape."""
        specs, graph = self.state.report.specs, self.state.graph

        def is_known(tensor: int) -> bool:
            return (spec := specs[tensor]) is not None and spec.value is not None

        behind = post_order(pad.node.inputs[1:2], lambda tensor: graph.sources(tensor) if is_known(tensor) else ())
        return not all(map(is_known, behind))

    def _only_pads_for(self, pad: Resolved, window: Resolved) -> bool:
        return self.state.graph.consumers[pad.node.outputs[0]] == [window.node.index]

    def wanted(self, node: Node, held: Held, stored: tuple[Expr, ...], x: Spec) -> tuple[Expr, ...]:
        """A node's padding as formulas. It has an entry for before and one for after on each of `held.axes`."""
        slides = dict(enumerate(self._slides.get(node.index, ()), 1)) if self._is_likely else {}
        wanted = list(stored)
        for place in range(0, min(len(stored), len(held.axes)) - 1, 2):
            axis, sides = held.axes[place], (stored[place], stored[place + 1])
            if axis is None or not (size := formulas(x)[axis]).symbols:
                continue
            if axis in slides and _overlaps_with_stride(slides[axis]):
                wanted[place : place + 2] = self._as_same(node, size, slides[axis], sides)
            elif not held.slides or held.slides[axis - 1].stride > 1:
                self._doubt_excess(node, size, *sides)
        return tuple(wanted)

    def _as_same(self, node: Node, size: Expr, slide: Slide, stored: tuple[Expr, Expr]) -> tuple[Expr, ...]:
        if not self._is_shown:
            sentence = f'{node.name} stores its padding, which may be fixed, or "same" padding for the old size.'
            self.state.doubts.append(self.state.unless_kept(node, size % slide.stride, sentence))
        if _is_same(slide):
            return _same(size, slide)
        if stored == (0, 0) and slide.stride == 2 and slide.size % 2 == 0:
            # The converter can drop an uneven padding. On an odd size it is even, and would have stayed.
            return tuple(side.offset * (size % 2) for side in _same(as_expr(slide.size + 1), slide))
        return stored

    def _doubt_excess(self, node: Node, size: Expr, before: Expr, after: Expr) -> None:
        """More after than before is what padding to a multiple came to at the old size."""
        excess, old = (after - before).number, self.state.old
        if excess and excess > 0:
            sentence = (
                f"{node.name} pads {old(size)} cells by {old(before)} and {old(after)}, "
                "which may have been worked out from that size."
            )
            self.state.doubts.append(self.state.unless_kept(node, size % 2 if excess == 1 else size, sentence))


def _padding_of(old: Resolved) -> Held | None:
    if old.op is None or old.op.waiting or any(spec.dims is None for spec in old.inputs):
        return None
    return next((held for held in old.op.held_sizes() if held.use == "padding"), None)

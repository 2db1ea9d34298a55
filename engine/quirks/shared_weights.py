"""A cloud build packs a constant once, for its first reader, and gives that copy to the others whatever they need."""

import math

from engine.opdef.operator import Operator
from engine.ops.convolution.forward import Conv2DFusion
from engine.ops.matrix import FullConnection, MatMulFusion
from engine.quirks.builds import X86
from engine.quirks.site import AnyGraphSite, Survey
from engine.quirks.table import WRONG, Pattern

_PACKERS = (Conv2DFusion, MatMulFusion, FullConnection)


def _winograd_tile(s: AnyGraphSite, op: Conv2DFusion) -> int:
    """The tile that the runtime's cost model picks on one thread, or 1 for none."""
    kernel, channels, filters = op.kernel_size[0], op.input_channel, op.output_channel
    if not (op.kernel_size[1] == kernel > 1 and op.stride == op.dilation == (1, 1) and channels > 1):
        return 1
    height, width = s.y.shape[1:3]

    def gain(tile: int) -> float:
        cells = (tile + kernel - 1) ** 2
        per_tile = (2 + filters) * cells * channels + (2 * tile + kernel - 1) * tile * filters
        cost = per_tile * math.ceil(height / tile) * math.ceil(width / tile)
        return height * width * channels * filters * kernel**2 / cost - 0.12 * cells / kernel**2

    largest = min(max(math.isqrt(math.ceil(height * width / 12)), 2), 8)
    tiles = [tile for tile in range(2, largest + 1) if tile + kernel - 1 in (4, 6, 8)]
    return max((tile for tile in tiles if gain(tile) >= 1), key=gain, default=1)


def _packings(s: AnyGraphSite) -> dict[int, object]:
    """By constant, whatever decides the order in which this node wants its cells."""
    op = s.op
    if isinstance(op, Conv2DFusion):
        return {s.inputs[1].tensor: _winograd_tile(s, op)} if op.group == 1 else {}
    if min(s.inputs[1].shape[-2:], default=1) == 1:  # a vector has only one order
        return {}
    if isinstance(op, MatMulFusion):
        return {s.inputs[0].tensor: ("left", op.transpose_a), s.inputs[1].tensor: ("right", op.transpose_b)}
    return {s.inputs[1].tensor: ("right", True)}


def _first_packings(survey: Survey) -> dict[int, object]:
    first: dict[int, object] = {}
    for index, found in survey.nodes.items():
        s = survey.at(index, Operator) if isinstance(found.op, _PACKERS) and found.status == "fine" else None
        for tensor, packing in _packings(s).items() if s and _shared(s) else ():
            first.setdefault(tensor, packing)
    return first


def _shared(s: AnyGraphSite) -> list[int]:
    return [spec.tensor for spec in s.inputs[:2] if spec.constant and not s.has_one_reader(spec)]


def _is_packed_for_another(s: AnyGraphSite) -> bool:
    if not (shared := _shared(s)):
        return False
    first = s.survey.once(_first_packings)
    return any(first.get(tensor, packing) != packing for tensor, packing in _packings(s).items() if tensor in shared)


QUIRKS = [
    Pattern(
        _PACKERS, "shared-weights", _is_packed_for_another,
        "shares its weights with an earlier node that packs them in another order", WRONG,
        way_round="Give it a copy of the weights", on=X86, dtypes="float32",
    ),
]  # fmt: skip

"""What a file leaves to the version of its converter."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from engine.base.errors import Violation
from engine.format.release import Release
from engine.ir.graph import Node, Tensor
from engine.ops import traits

# By operator, the fields whose default changed after 2.7, each with its old default. Writers leave defaults out.
_OLD_DEFAULTS: Mapping[str, Mapping[str, Any]] = {"ArgMinFusion": {"top_k": 0}}


def with_old_defaults(nodes: list[Node], release: Release | None) -> list[Node]:
    """Development builds after 2.7 may still call themselves 2.7."""
    if not release or release >= (2, 7):
        return nodes
    return [
        node._replace(attributes={**_OLD_DEFAULTS[node.kind], **node.attributes})
        if node.kind in _OLD_DEFAULTS
        else node
        for node in nodes
    ]


def settle_channel_axes(tensors: list[Tensor], nodes: Sequence[Node], release: Release | None) -> None:
    """Give weights the axis of their scales, where the file is older than 1.8 or names no version."""
    if (release and release >= (1, 8)) or not any(map(attrgetter("quantisation"), tensors)):
        return
    for node in nodes:
        for position, index in enumerate(node.inputs):
            # int8 kernels go by the output channels in every version
            if len(tensors[index].quantisation) > 1 and tensors[index].data and node.quant_type != "QUANT_ALL":
                tensors[index] = tensors[index]._replace(channel_axis=_old_axis(tensors, node, position, release))


def _old_axis(tensors: Sequence[Tensor], node: Node, position: int, release: Release | None) -> int | None:
    operator = traits(node)
    tensor = tensors[node.inputs[position]]
    if release and release >= (1, 6):
        return operator.legacy_channel_axes.get(position)
    first = operator.first_scale_axis(node, position)
    if release:
        return first
    # The runtime takes a file of no version for an old one, but converter 2.0.0 writes such files with today's axes.
    shape = tensor.shape or ()
    count = len(tensor.quantisation)
    try:
        return None if shape[operator.scale_axis(tensors, node, position)] == count else first
    except (IndexError, Violation):
        return None  # the check reports it

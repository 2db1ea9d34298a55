"""Which nodes an accelerator would take, and how often the run would go back to the CPU."""

from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from engine.analysis.accelerator_table import ACCELERATORS, Accelerator
from engine.base.errors import Deferred, UsageError, counted
from engine.inference.infer import check
from engine.inference.stages import Resolved
from engine.ir.graph import Graph
from engine.quirks.site import Site
from engine.sizing.assumed import at_assumed_sizes

NOT_RUN = "This is read from the runtime's source, and was not run on a device."


class Refusal(NamedTuple):
    reason: str  # a sentence without its full stop
    source: str  # its place in upstream's source


class Placement(NamedTuple):
    accelerator: Accelerator
    taken: list[int]  # nodes, in running order
    refused: dict[int, Refusal]  # the nodes that stay on the CPU
    unchecked: list[int]  # nodes that are wrong, or lie behind one that is
    parts: int  # runs of nodes that it takes
    hand_overs: int  # to the CPU, each with a copy there and mostly one back

    @property
    def by_reason(self) -> dict[Refusal, list[int]]:
        """The refused nodes, with the commonest reason first."""
        groups: dict[Refusal, list[int]] = {}
        for index, refusal in self.refused.items():
            groups.setdefault(refusal, []).append(index)
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))

    @property
    def sentence(self) -> str:
        total = len(self.taken) + len(self.refused) + len(self.unchecked)
        sentence = (
            f"{self.accelerator.title} would take {len(self.taken):,} of {counted(total, 'node')},"
            f" in {counted(self.parts, 'part')}, with {counted(self.hand_overs, 'hand-over')} to the CPU."
        )
        if self.unchecked:
            sentence += f" Errors leave {len(self.unchecked):,} unchecked."
        return sentence


def placement(model: Graph, accelerator: str) -> Placement:
    """`accelerator` is "gpu", "kirin", "nnrt" or "nnrt-2.0". Limits on shapes are tested at assumed sizes."""
    if accelerator not in ACCELERATORS:
        raise UsageError(f"There is no accelerator {accelerator!r}. Choose one of {', '.join(ACCELERATORS)}.")
    table, sized = ACCELERATORS[accelerator], at_assumed_sizes(model)
    at_loading = check(model).nodes
    taken, refused, unchecked, on_accelerator = [], {}, [], []
    for index, resolved in check(sized).nodes.items():
        if resolved.fails:
            unchecked.append(index)
            continue
        dynamic = any(spec.dims is None for spec in at_loading.get(index, resolved).outputs[:1])
        refusal = _refusal(table, sized, resolved, dynamic)
        on_accelerator.append(refusal is None)
        if refusal:
            refused[index] = refusal
        else:
            taken.append(index)
    runs = [is_taken for is_taken, _ in groupby(on_accelerator)]
    return Placement(table, taken, refused, unchecked, sum(runs), sum(runs[:-1]))


def _refusal(table: Accelerator, model: Graph, resolved: Resolved, dynamic: bool) -> Refusal | None:
    kind, dtype = resolved.node.kind, _kernel_dtype(resolved)
    if kind == "Custom" and "" in table.kinds and len(model.nodes) == 1:
        return None  # a precompiled model
    if kind not in table.kinds.get(dtype, table.kinds.get("", "")).split():
        known = any(kind in names.split() for names in table.kinds.values())
        return Refusal(
            f"{kind} has no kernel for {dtype}" if known else f"{kind} has no kernel", table.folder + table.source
        )
    if dynamic and table.static:
        return Refusal("Every size must be known when the model is loaded", f"{table.folder}op/npu_op.h:126")
    if resolved.op is None:
        return None
    site = Site(resolved.op.settled(), resolved.inputs, resolved.outputs, model.tensors)
    for limit in table.limits:
        with suppress(Deferred):
            if (not limit.kinds or kind in limit.kinds.split()) and limit.refuses(site):
                return Refusal(f"{kind} {limit.reason}", table.folder + limit.source)
    return None


def _kernel_dtype(resolved: Resolved) -> str:
    """The runtime chooses a kernel by the first input, after it has decoded quantised weights."""
    if not resolved.inputs:
        return "float"
    first = resolved.inputs[0]
    decoded = first.constant and resolved.node.quant_type == "QUANT_WEIGHT" and first.dtype.char in "bh"
    return "float" if decoded or first.dtype.kind == "f" else first.dtype.name

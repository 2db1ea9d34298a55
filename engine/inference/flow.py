"""What inference knows of the values that go into subgraphs and come back out of them.

A subgraph is inferred once for all the ways into it, from what they have in common. That knowledge only shrinks, so the
inference of a loop ends, and a shape that changes from turn to turn is left to the run.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from functools import cached_property

from engine.base import limits
from engine.base.errors import require
from engine.inference.schedule import is_jump
from engine.inference.stages import Resolved, halted
from engine.ir.closures import Closure, boxed
from engine.ir.graph import Graph
from engine.ir.lists import Items
from engine.ir.spec import Spec, same_values

_SMALL_GRAPH = 2000  # nodes and their tensors; a graph below this gets more rounds


class Flow:
    def __init__(self, model: Graph) -> None:
        self.model = model
        self.queue = deque([0])  # the subgraphs to infer, or to infer again
        self.arguments: dict[int, list[Spec]] = {}
        self.lost = False  # a Call has a function that only a run can name
        self.waiting: set[int] = set()  # the subgraphs with a Call that returns
        self._results: dict[int, list[Spec]] = {}
        self._jumps: dict[int, set[int]] = {}
        self._queued = {0}
        self._work = 0  # in nodes, tensors and subgraphs that were looked at

    def take(self, held: int | None) -> int | None:
        """The next subgraph to infer, other than `held`. Past the limit there is none, whatever is queued."""
        if self.queue and self.queue[0] == held:
            self.queue.rotate(-1)
        if not self.queue or self.queue[0] == held:
            return None
        if self._work:  # a graph with no calls never gets here
            if self._work > self._most_work:
                return None
            self._work += self._sizes[self.queue[0]]
        self._queued.remove(self.queue[0])
        return self.queue.popleft()

    @cached_property
    def _sizes(self) -> list[int]:
        nodes = [1 + len(node.inputs) + len(node.outputs) for node in self.model.nodes]
        return [len(g.inputs + g.outputs) + sum(nodes[index] for index in g.nodes) for g in self.model.subgraphs]

    @cached_property
    def _most_work(self) -> int:
        return limits.CHECK_ROUNDS * (sum(self._sizes) + _SMALL_GRAPH)

    def looping(self) -> list[int]:
        """The subgraphs that lie both behind a cycle of jumps and before one."""
        forward = {(number, target) for number, targets in self._jumps.items() for target in targets}
        return sorted(_behind_cycles(forward) & _behind_cycles({(target, number) for number, target in forward}))

    def call(self, number: int, resolved: Resolved) -> Resolved:
        """Queue every subgraph that this Call in subgraph `number` might enter, and give the Call its outputs."""
        node, (function, *extra) = resolved.node, resolved.inputs
        closures = Closure.candidates(function)
        if not closures and not self.lost:
            self.lost = True
            for other, arguments in self.arguments.items():
                self._enter(other, arguments)
        for closure in closures:
            self._enter(closure.subgraph, [*closure.arguments, *extra])
        targets = {closure.subgraph for closure in closures}
        if is_jump(self.model, self.model.subgraphs[number], node):
            if not targets <= self._jumps.setdefault(number, set()):
                self._jumps[number] |= targets
                self._again(*self.waiting)
            return self._as_stored(resolved)._replace(status="fine")
        self.waiting.add(number)
        return self._as_stored(resolved) if self.lost else self._returned(resolved, targets)

    def finish(self, number: int, results: Sequence[Spec]) -> None:
        """Note the outputs of a subgraph that ends without a jump."""
        if all(spec.trust != "blocked" for spec in results) and _absorb(self._results, number, results):
            self._again(*self.waiting)

    def _again(self, *numbers: int) -> None:
        self._work += len(numbers)
        self.queue.extend(number for number in numbers if number not in self._queued)
        self._queued.update(numbers)

    def _enter(self, number: int, arguments: list[Spec]) -> None:
        self._work += 1 + len(arguments)
        self.model.callee(number, len(arguments))
        if _absorb(self.arguments, number, list(map(widened, arguments)) if self.lost else arguments):
            self._again(number)

    def _as_stored(self, resolved: Resolved) -> Resolved:
        tensors = (self.model.tensors[spec.tensor] for spec in resolved.outputs)
        outputs = [spec._replace(dtype=t.dtype, format=t.format) for spec, t in zip(resolved.outputs, tensors)]
        return resolved._replace(outputs=outputs)

    def _returned(self, resolved: Resolved, targets: set[int]) -> Resolved:
        node, reached = resolved.node, sorted(targets)
        seen = set(targets)
        for number in reached:
            jumps = self._jumps.get(number, set())
            reached.extend(sorted(jumps - seen))
            seen |= jumps
            self._work += 1 + len(jumps) + len(node.outputs)
        ends = [number for number in reached if number in self._results]
        if not ends:  # the nodes that follow wait until a subgraph is known to return
            return resolved._replace(outputs=halted(node, ()).outputs)
        results = self._results[ends[0]]
        for number in ends:
            template = "{node} lists {count} output(s), but {name} returns {made}"
            made, name = len(self._results[number]), self.model.subgraphs[number].name
            require(made == len(node.outputs), "output-count", template, count=len(node.outputs), name=name, made=made)
            results = list(map(_common, results, self._results[number]))
        outputs = [spec._replace(tensor=i, origin=node.name, constant=False) for spec, i in zip(results, node.outputs)]
        return resolved._replace(status="deferred" if any(s.dims is None for s in outputs) else "fine", outputs=outputs)


def _behind_cycles(edges: set[tuple[int, int]]) -> set[int]:
    """What is left once all that nothing leads to is taken away, again and again."""
    ways_in, onward = Counter(target for _, target in edges), defaultdict(list)
    for source, target in edges:
        onward[source].append(target)
    free = [source for source in onward if not ways_in[source]]
    for source in free:
        for target in onward[source]:
            ways_in[target] -= 1
            if not ways_in[target]:
                free.append(target)
    return set(+ways_in)


def widened(spec: Spec) -> Spec:
    """Only the type."""
    items = Items.of(spec)
    return spec._replace(dims=None, value=items and boxed(Items(items.dtype, None)), constant=False)


def _absorb(known: dict[int, list[Spec]], number: int, specs: Sequence[Spec]) -> bool:
    """Merge another way into what is known of a subgraph, and tell whether that has changed."""
    before = known.get(number)
    known[number] = list(specs if before is None else map(_common, before, specs))
    return before is None or not all(map(Spec.same, before, known[number]))


def _common(old: Spec, new: Spec) -> Spec:
    if old.dtype != new.dtype:
        # One tensor changes its type only when it is read from a list that a loop has since been seen to fill.
        template = "{node} passes {dtype} from {new} where {old} gave {old_dtype}"
        facts = {"new": new, "dtype": new.dtype, "old": old, "old_dtype": old.dtype}
        require(old.tensor == new.tensor, "same-dtype", template, **facts)
        return new
    old_items, new_items = Items.of(old), Items.of(new)
    if items := old_items.common(new_items) if old_items else new_items:
        value = old.value if old_items and items == old_items else boxed(items)
    else:
        value = (
            old.value if old.value is not None and new.value is not None and same_values(old.value, new.value) else None
        )
    return old._replace(
        dims=old.dims if old.dims == new.dims else None,
        value=value,
        constant=old.constant and old.tensor == new.tensor,
        trust=new.trust if old.trust == "inferred" else old.trust,
    )

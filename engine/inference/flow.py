"""What inference knows of the values that go into subgraphs and come back out of them.

This is a fixed-point analysis. A subgraph is inferred from the join of the arguments of all its calls. Joining only
widens, so the inference of a loop terminates, and a shape that changes between iterations is left to the run.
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
        self.unknown_target = False  # whether some Call's target is unknown, so that it may enter any subgraph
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
        nodes = {node.index: 1 + len(node.inputs) + len(node.outputs) for node in self.model.nodes}
        return [len(g.inputs + g.outputs) + sum(nodes[index] for index in g.nodes) for g in self.model.subgraphs]

    @cached_property
    def _most_work(self) -> int:
        return limits.CHECK_ROUNDS * (sum(self._sizes) + _SMALL_GRAPH)

    def looping(self) -> list[int]:
        """The subgraphs that a cycle of jumps leads to, and that lead to one."""
        forward = {(number, target) for number, targets in self._jumps.items() for target in targets}
        return sorted(_behind_cycles(forward) & _behind_cycles({(target, number) for number, target in forward}))

    def call(self, number: int, resolved: Resolved) -> Resolved:
        """Queue every subgraph that this Call in subgraph `number` might enter, and give the Call its outputs."""
        node = resolved.node
        function, *extra = resolved.inputs
        closures = Closure.candidates(function)
        if not closures and not self.unknown_target:
            self.unknown_target = True
            for other, arguments in self.arguments.items():
                self._enter(other, arguments)
        for closure in closures:
            self._enter(closure.subgraph, [*closure.arguments, *extra])
        targets = {closure.subgraph for closure in closures}
        if is_jump(self.model, self.model.subgraphs[number], node):
            if not targets <= self._jumps.setdefault(number, set()):
                self._jumps[number] |= targets
                self._enqueue(*self.waiting)
            return self._as_stored(resolved)._replace(status="fine")
        self.waiting.add(number)
        return self._as_stored(resolved) if self.unknown_target else self._returned(resolved, targets)

    def finish(self, number: int, results: Sequence[Spec]) -> None:
        """Note the outputs of a subgraph that ends without a jump."""
        if all(spec.trust != "blocked" for spec in results) and _join_into(self._results, number, results):
            self._enqueue(*self.waiting)

    def _enqueue(self, *numbers: int) -> None:
        self._work += len(numbers)
        self.queue.extend(number for number in numbers if number not in self._queued)
        self._queued.update(numbers)

    def _enter(self, number: int, arguments: list[Spec]) -> None:
        self._work += 1 + len(arguments)
        self.model.callee(number, len(arguments))
        if _join_into(self.arguments, number, list(map(widened, arguments)) if self.unknown_target else arguments):
            self._enqueue(number)

    def _as_stored(self, resolved: Resolved) -> Resolved:
        tensors = (self.model.tensors[spec.tensor] for spec in resolved.outputs)
        outputs = [spec._replace(dtype=t.dtype, format=t.format) for spec, t in zip(resolved.outputs, tensors)]
        return resolved._replace(outputs=outputs)

    def _returned(self, resolved: Resolved, targets: set[int]) -> Resolved:
        node = resolved.node
        reached = sorted(targets)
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
            made = len(self._results[number])
            name = self.model.subgraphs[number].name
            require(made == len(node.outputs), "output-count", template, count=len(node.outputs), name=name, made=made)
            results = list(map(_join, results, self._results[number]))
        outputs = [spec._replace(tensor=i, origin=node.name, constant=False) for spec, i in zip(results, node.outputs)]
        return resolved._replace(status="deferred" if any(s.dims is None for s in outputs) else "fine", outputs=outputs)


def _behind_cycles(edges: set[tuple[int, int]]) -> set[int]:
    """The vertices on a cycle or reachable from one (Kahn's algorithm)."""
    in_degree = Counter(target for _, target in edges)
    successors = defaultdict(list)
    for source, target in edges:
        successors[source].append(target)
    free = [source for source in successors if not in_degree[source]]
    for source in free:
        for target in successors[source]:
            in_degree[target] -= 1
            if not in_degree[target]:
                free.append(target)
    return {vertex for vertex, degree in in_degree.items() if degree}


def widened(spec: Spec) -> Spec:
    """The spec with its shape and value forgotten."""
    items = Items.of(spec)
    return spec._replace(dims=None, value=items and boxed(Items(items.dtype, None)), constant=False)


def _join_into(known: dict[int, list[Spec]], number: int, specs: Sequence[Spec]) -> bool:
    """Join `specs` with what is known of a subgraph, and return whether that changed."""
    before = known.get(number)
    known[number] = list(specs if before is None else map(_join, before, specs))
    return before is None or not all(map(Spec.same, before, known[number]))


def _join(old: Spec, new: Spec) -> Spec:
    """What holds for both."""
    if old.dtype != new.dtype:
        # A tensor may change its type only if it is read from a list whose item type a later round has found.
        template = "{node} passes {dtype} from {new} where {old} gave {old_dtype}"
        facts = {"new": new, "dtype": new.dtype, "old": old, "old_dtype": old.dtype}
        require(old.tensor == new.tensor, "same-dtype", template, **facts)
        return new
    old_items = Items.of(old)
    new_items = Items.of(new)
    if items := old_items.common(new_items) if old_items else new_items:
        value = old.value if old_items and items == old_items else boxed(items)
    elif old.value is not None and new.value is not None and same_values(old.value, new.value):
        value = old.value
    else:
        value = None
    return old._replace(
        dims=old.dims if old.dims == new.dims else None,
        value=value,
        constant=old.constant and old.tensor == new.tensor,
        trust=new.trust if old.trust == "inferred" else old.trust,
    )

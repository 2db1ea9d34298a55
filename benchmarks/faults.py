"""How often the first fix, or one of the first three, changes the node or input in which a fault was put.

    python -m benchmarks.faults FOLDER_OR_MODEL... [--count 240] [--seed 1]

Each fault is one wrong value in a network that passed, and counts if it brings an error. The search gets the faulty
model without its edit history: once with the healthy network's shapes stored, as the converter writes them at a fixed
input size, and once with none. A new input size is given as an app gives it, so the file still has the exported one.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import engine
from engine.model.model import Model
from engine.model.parameters import DTYPE_SUFFIX, Parameter, flat
from engine.repair.fix import Fix
from engine.repair.fixes import search
from engine.sizing.assumed import at_assumed_sizes

INPUT_SIZE = "input size"
_MOST_DRAWS = 200  # per fault that is wanted


class Fault(NamedTuple):
    kind: str
    culprit: str  # the name of the node or input
    healthy: Model
    faulty: Model


class Outcome(NamedTuple):
    fault: Fault
    stored: bool
    fixes: list[Fix]
    cut_short: bool
    seconds: float

    def within(self, count: int) -> bool:
        return self.fault.culprit in [fix.target for fix in self.fixes[:count]]


def _one_entry(rng: Random, parameter: Parameter, change: Callable[[Any], Any]) -> list[Any]:
    entries = list(flat(parameter.value))
    place = rng.randrange(len(entries))
    entries[place] = change(entries[place])
    return entries


def _nudged(rng: Random, entry: Any) -> Any:
    return rng.choice([entry + rng.choice([-3, -2, -1, 1, 2, 3, 5, 8]), entry * 2, entry // 2])


def _window(rng: Random, parameter: Parameter) -> list[int]:
    step = rng.choice([-1, 1, 1, 2])
    return rng.choice(
        [[entry + step for entry in parameter.value]] * 2 + [_one_entry(rng, parameter, lambda n: n + step)]
    )


def _padding(rng: Random, parameter: Parameter) -> list[int]:
    entries = flat(parameter.value)
    lost = [0] * len(entries)
    more = [entry + 1 for entry in entries]
    one_sided = [entry * (place % 2) for place, entry in enumerate(entries)]
    return rng.choice([lost, more, one_sided, _one_entry(rng, parameter, lambda n: n + rng.choice([-1, 1, 2]))])


def _shuffled(rng: Random, parameter: Parameter) -> list[int]:
    return rng.sample(flat(parameter.value), len(flat(parameter.value)))


def _number(rng: Random, parameter: Parameter) -> list[Any]:
    return _one_entry(rng, parameter, lambda entry: _nudged(rng, entry))


def _is_integer_constant(parameter: Parameter) -> bool:
    return parameter.home == "constant" and parameter.type.startswith("int")


# Per kind: the parameters that can have it, and how the wrong value is drawn.
_KINDS: dict[str, tuple[Callable[[Parameter], bool], Callable[[Random, Parameter], Any]]] = {
    "stride, kernel, dilation or block": (lambda p: p.role == "spatial", _window),
    "padding": (lambda p: p.role in ("sides", "per-axis-sides"), _padding),
    "axis": (lambda p: p.role in ("axis", "axes"), lambda rng, p: _one_entry(rng, p, lambda _: rng.randrange(-1, 5))),
    "permutation": (lambda p: p.role == "permutation", _shuffled),
    "target shape": (lambda p: p.role == "shape", lambda rng, p: rng.choice([_number, _number, _shuffled])(rng, p)),
    "offset or count": (lambda p: p.role in ("per-axis", "count"), _number),
    "enum": (lambda p: bool(p.choices), lambda rng, p: rng.choice(p.choices)),
    "flag": (lambda p: p.type == "bool", lambda rng, p: not p.value),
    "constant in a computed shape": (lambda p: p.role == "plain" and _is_integer_constant(p), _number),
    "dtype": (_is_integer_constant, lambda rng, p: rng.choice(["int64", "float32"])),
}


def networks(paths: Sequence[Path]) -> list[Model]:
    """Those that pass, with a usual size on any dynamic input."""
    files = sorted(file for path in paths for file in (path.glob("*.ms") if path.is_dir() else [path]))
    sized = (at_assumed_sizes(model) for model in map(engine.load, files))
    return [model for model in sized if not engine.check(model).errors]


def _resized(rng: Random, model: Model) -> Fault:
    tensor = rng.choice(model.inputs)
    shape = list(tensor.shape or (1,))
    step = rng.choice([-5, -2, -1, 1, 2, 3, 6, 16, 26, 40])
    axis = rng.randrange(len(shape))
    options = [[max(size + step, 1) if at == axis else size for at, size in enumerate(shape)]]
    if len(shape) == 4:
        n, h, w, c = shape
        options += [[n, max(h + step, 1), max(w + step, 1), c], [n, c, h, w], [n + 1, h, w, c]]
    return Fault(INPUT_SIZE, tensor.name, model, model.assume({tensor.index: tuple(rng.choice(options))}))


def faults(models: Sequence[Model], count: int, seed: int) -> Iterator[Fault]:
    """Distinct faults, the kinds in turn. Within a kind, each network is as likely as any other."""
    rng = Random(seed)
    seen = set[object]()
    parameters = [
        [
            (node, parameter)
            for node in model.nodes
            for parameter in model.knobs(node.index).values()
            if parameter.used and flat(parameter.value)
        ]
        for model in models
    ]
    sites = {
        kind: [(m, found) for m, own in zip(models, parameters) if (found := [site for site in own if fits(site[1])])]
        for kind, (fits, _) in _KINDS.items()
    }

    def drawn(kind: str) -> tuple[object, Fault]:
        if kind == INPUT_SIZE:
            fault = _resized(rng, rng.choice(models))
            return (fault.healthy, *(tensor.shape for tensor in fault.faulty.inputs)), fault
        model, found = rng.choice(sites[kind])
        node, parameter = rng.choice(found)
        name = parameter.name + DTYPE_SUFFIX if kind == "dtype" else parameter.name
        _, draw_wrong_value = _KINDS[kind]
        faulty = model.edit(node.index, **{name: draw_wrong_value(rng, parameter)})
        return (model, faulty.edits), Fault(kind, node.name, model, faulty)

    kinds = [kind for kind in sites if sites[kind]]
    if models:
        kinds.append(INPUT_SIZE)
    while kinds and len(seen) < count:
        kind = kinds.pop(0)
        for _ in range(_MOST_DRAWS):
            with suppress(engine.UsageError):
                key, fault = drawn(kind)
                if key not in seen and engine.check(fault.faulty, engine.check(fault.healthy)).errors:
                    seen.add(key)
                    kinds.append(kind)  # only a kind that still gives new faults is queued again
                    yield fault
                    break


def as_found(fault: Fault, stored: bool) -> Model:
    """The faulty model as if it had just been loaded and given its input sizes."""
    healthy = fault.healthy
    faulty = fault.faulty
    specs = engine.check(fault.healthy).specs
    tensors = list(faulty.tensors)
    for index in healthy.producers:
        spec = specs[index]
        tensors[index] = tensors[index]._replace(shape=(spec.dims or None) if stored and spec else None)
    for index in healthy.input_indices:
        tensors[index] = (healthy if stored else healthy.original).tensors[index]
    loaded = replace(faulty, tensors=tuple(tensors), edits=(), edited_from=None)
    return loaded.assume({tensor.index: tensor.shape or () for tensor in faulty.inputs})


def outcomes(paths: Sequence[Path], count: int, seed: int) -> Iterator[Outcome]:
    for fault in faults(networks(paths), count, seed):
        for stored in (True, False):
            model = as_found(fault, stored)
            start = time.perf_counter()
            found = search(model)
            yield Outcome(fault, stored, found.fixes, found.cut_short, time.perf_counter() - start)


def measure(paths: Sequence[Path], count: int = 240, seed: int = 1) -> dict[str, Any]:
    """Counts for "with stored shapes" and "without stored shapes": in all, and under "kinds" per kind of fault."""
    tallies: dict[tuple[bool, str], Counter[str]] = {}
    slowest = 0.0
    used = set()
    for outcome in outcomes(paths, count, seed):
        marks = {"first": outcome.within(1), "top_three": outcome.within(3), "any_fix": bool(outcome.fixes)}
        for kind in ("", outcome.fault.kind):
            tally = tallies.setdefault((outcome.stored, kind), Counter())
            tally.update({name: int(mark) for name, mark in marks.items()}, faults=1, cut_short=int(outcome.cut_short))
        slowest = max(slowest, outcome.seconds)
        used.add(outcome.fault.healthy)
    results: dict[str, Any] = {"seed": seed, "networks": len(used), "slowest_seconds": round(slowest, 2)}
    for stored, title in ((True, "with stored shapes"), (False, "without stored shapes")):
        kinds = {kind: dict(tally) for (has, kind), tally in tallies.items() if has == stored}
        results[title] = {**kinds.pop("", {}), "kinds": kinds}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, help="converter-made .ms files, or folders of them")
    parser.add_argument("--count", type=int, default=240)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    try:
        results = measure(options.paths, options.count, options.seed)
    except engine.ModelFileError as error:
        parser.error(str(error))
    if not results["networks"]:
        parser.error("none of these is a network that passes the check")
    print(f"seed {results['seed']}, {results['networks']} networks, slowest search {results['slowest_seconds']} s")
    for title in ("with stored shapes", "without stored shapes"):
        print(f"\n{title:36} faults   first  top three  any fix  cut short")
        for kind, tally in [*results[title]["kinds"].items(), ("all", results[title])]:
            first, three, fixed = (tally[name] / tally["faults"] for name in ("first", "top_three", "any_fix"))
            print(f"  {kind:34} {tally['faults']:6} {first:7.1%} {three:10.1%} {fixed:8.1%} {tally['cut_short']:10}")


if __name__ == "__main__":
    main()

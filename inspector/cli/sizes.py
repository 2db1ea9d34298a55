"""`sporescope sizes`: the sizes that a model takes and gives, or what pins a fixed one."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from engine.base.errors import counted, some_of
from engine.model.model import Model
from engine.sizing.baked.pins import Pin
from engine.sizing.formulas import Sizes
from inspector.cli.arguments import add_json_argument
from inspector.cli.model_files import add_model_arguments, edited_model
from inspector.cli.terminal import Piece, Terminal
from inspector.formulas import Survey, formula_words, survey

_PINS_LISTED = 12


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_json_argument(parser)
    parser.add_argument("--all", action="store_true", help="also list every node's formulas, and every pin")


def main(options: Namespace) -> bool:
    model = edited_model(options)
    found = survey(model)
    if options.json:
        from inspector.cli.as_json import print_json

        print_json(_document(model, found, options.all))
        return bool(found.errors)

    out = Terminal(sys.stdout, options.colour)
    out.table(_shape_rows(model, found.own, options.all), indent=0)
    out.line()
    if found.errors:
        out.line(found.failure)
        out.diagnostic(found.errors[0])
    elif not found.own.axes:
        _pins(out, found.pins, len(found.pins) if options.all else _PINS_LISTED)
    if found.free:
        out.line(found.heading)
        _conditions(out, model, found.free)
    out.doubts((found.free or found.own).doubts, indent=0)
    return bool(found.errors)


def _shape_rows(model: Model, found: Sizes, every_node: bool) -> list[list[Piece]]:
    rows = [(tensor.name, "input", [tensor.index]) for tensor in model.inputs]
    if every_node:
        nodes = (model.nodes[index] for subgraph in model.subgraphs for index in subgraph.nodes)
        rows += [(node.name, node.kind, list(node.outputs)) for node in nodes]
    rows += [(tensor.name, "output", [tensor.index]) for tensor in model.outputs]
    return [
        [name, ("faint", kind), ", ".join(formula_words(found.shape(i)) for i in made)] for name, kind, made in rows
    ]


def _conditions(out: Terminal, model: Model, found: Sizes) -> None:
    for rule in found.rules:
        out.line("  ", ("strong", rule.words))
        if rule.conditions and rule.conditions != (rule.words,):
            out.line("    ", "; ".join(rule.conditions[:2]), "; ..." if len(rule.conditions) > 2 else "")
        out.line("    ", ("faint", f"at {some_of([model.nodes[index].name for index in rule.nodes], 2)}"))


def _pins(out: Terminal, pinned: Sequence[Pin], most: int) -> None:
    if not pinned:
        out.line("The inputs are fixed, but no node holds their size.")
        return
    out.line(f"The size is pinned at {counted(len(pinned), 'node')}:")
    for pin in pinned[:most]:
        out.line(
            "  ", ("faint" if pin.movable else "warning", "movable" if pin.movable else "fixed  "), f"  {pin.message}"
        )
    if len(pinned) > most:
        out.line(f"  and {len(pinned) - most:,} more, which --all lists")
    if all(pin.movable for pin in pinned):
        out.line("`sporescope resize` can rewrite them all.")


def _document(model: Model, surveyed: Survey, every_node: bool) -> dict[str, Any]:
    from inspector.cli.as_json import diagnostic_json

    found = surveyed.own

    def shapes(indices: Sequence[int]) -> list[dict[str, Any]]:
        return [{"name": model.tensors[index].name, "shape": found.shape(index)} for index in indices]

    def named(index: int) -> dict[str, Any]:
        return {"node": model.nodes[index].name, "node_index": index}

    document = {
        "inputs": shapes(model.input_indices),
        "outputs": shapes(model.output_indices),
        "conditions": found.conditions,
        "rules": [rule._asdict() | {"nodes": list(map(named, rule.nodes))} for rule in found.rules],
        "doubts": found.doubts,
        "pins": [
            pin._asdict() | {"constant": None if pin.constant is None else model.tensors[pin.constant].name}
            for pin in surveyed.pins
        ],
        "errors": list(map(diagnostic_json, surveyed.errors)),
    }
    if every_node:
        document["nodes"] = [named(node.index) | {"outputs": shapes(node.outputs)} for node in model.nodes]
    return document

"""`sporescope accelerators`"""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from engine.analysis.accelerator_table import ACCELERATORS
from engine.analysis.accelerators import NOT_RUN, Placement, placement
from engine.base.errors import some_of
from engine.model.model import Model
from inspector.cli.arguments import add_json_argument
from inspector.cli.model_files import add_model_arguments, edited_model
from inspector.cli.terminal import Terminal


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_json_argument(parser)
    parser.add_argument("--on", choices=ACCELERATORS, action="append", help="only this one; may be repeated")


def main(options: Namespace) -> bool:
    model = edited_model(options)
    placements = {name: placement(model, name) for name in options.on or ACCELERATORS}
    if options.json:
        from inspector.cli.as_json import print_json

        print_json({name: _as_json(model, placed) for name, placed in placements.items()})
    else:
        out = Terminal(sys.stdout, options.colour)
        for placed in placements.values():
            out.line(("strong", placed.sentence))
            for refusal, nodes in placed.by_reason.items():
                names = some_of([model.nodes[index].name for index in nodes], 3)
                out.line(f"  {refusal.reason}: {names} ", ("faint", f"({refusal.source})"))
            out.line(("faint", f"  {placed.accelerator.caveat}"))
            out.line()
        out.line(NOT_RUN)
    return any(placed.unchecked for placed in placements.values())


def _as_json(model: Model, placed: Placement) -> dict[str, Any]:
    return {
        "sentence": f"{placed.sentence} {NOT_RUN}",
        "taken": [model.nodes[index].name for index in placed.taken],
        "refused": [{"node": model.nodes[i].name, **refusal._asdict()} for i, refusal in placed.refused.items()],
        "parts": placed.parts,
        "hand_overs": placed.hand_overs,
    }

"""What the command line accepts."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

_COMMANDS = {
    "check": "infer every shape, and explain errors with trails and fixes",
    "run": "compute the outputs",
    "edit": "save an edited copy",
    "compare": "find the first node that diverges from a reference",
}
_EXIT = "Exit status: 0 fine, 1 the model has errors or diverges, 2 a file or an argument could not be used."


def parse(words: Sequence[str]) -> Namespace:
    """Only the parser that is needed is built: a check is over in little more time than all five would take."""
    if not words or words[0] not in _COMMANDS:
        return _serve().parse_args(words)
    command = words[0]
    parser = ArgumentParser(f"sporescope {command}", description=f"{_COMMANDS[command].capitalize()}.", epilog=_EXIT)
    parser.set_defaults(command=command)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("--shape", action="append", default=[], metavar="NAME:1,96,96,3", help="resize an input")
    add("--set", action="append", default=[], metavar="NODE.FIELD=VALUE", help="edit a parameter")
    add("--colour", "--color", choices=("auto", "always", "never"), default="auto")
    if command in ("check", "compare"):
        add("--json", action="store_true", help="print JSON for scripts")
    if command in ("run", "compare"):
        _add_inputs(parser)
    if command == "check":
        add("--shapes", action="store_true", help="list every node's shapes, however many there are")
        add("--log", type=Path, metavar="FILE", help="say which node a runtime log points to")
        add("--html", type=Path, metavar="FILE", help="also write a self-contained report")
    elif command == "run":
        add("-o", "--out", type=Path, metavar="FILE.npz", help="write the outputs by name")
        add("--all", action="store_true", help="write every tensor, not only the outputs")
        add("--labels", type=Path, metavar="FILE", help="name a classifier's top results")
    elif command == "edit":
        add("-o", "--out", type=Path, metavar="OUT.ms", required=True)
        add("-f", "--force", action="store_true", help="overwrite OUT.ms if it exists")
    else:
        reference = parser.add_mutually_exclusive_group(required=True).add_argument
        reference("--dump", type=Path, metavar="FOLDER", help="a device's dump folder, or a zip of it")
        reference("--expected", type=Path, metavar="FILE", help="benchmark's expected outputs")
        reference("--other", type=Path, metavar="MODEL", help="another model, run on the same inputs")
        add("--tolerance", type=float, help="the error allowed, as a share of a tensor's largest value")
        add("--steps", type=float, help="the same for quantised tensors, in quantisation steps")
        add("--float16", action="store_true", help="the device computed in float16")
        add("--csv", type=Path, metavar="FILE", help="also write the table")
    return parser.parse_args(words[1:])


def _add_inputs(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("inputs").add_argument
    add("--input", action="append", default=[], metavar="[NAME=]FILE", help=".npy, .npz, raw .bin, text or a picture")
    add("--values", action="append", default=[], metavar="[NAME=]LIST", help="typed values, such as [[1,2],[3,4]]")
    add("--random", type=int, nargs="?", const=0, metavar="SEED", help="fill the other inputs with random values")
    add("--channels-first", action="store_true", help="the files hold NCHW data")
    add = parser.add_argument_group(
        "pictures", "(pixel * scale - mean) / deviation, for pixels from 0 to 255"
    ).add_argument
    add("--preset", help="'0 to 1' (the default for floats), '-1 to 1', ImageNet, 'Caffe BGR' or 'raw 0 to 255'")
    add("--scale", type=float)
    add("--mean", metavar="R,G,B")
    add("--deviation", metavar="R,G,B")
    add("--order", type=str.upper, choices=("RGB", "BGR"))
    add("--resize", choices=("stretch", "crop"))


def _serve() -> ArgumentParser:
    others = "; ".join(f"`sporescope {name} MODEL`: {about}" for name, about in _COMMANDS.items())
    parser = ArgumentParser("sporescope", description="Open the visual debugger.", epilog=f"Other commands. {others}.")
    parser.set_defaults(command="serve", colour="auto")
    add = parser.add_argument
    add("path", type=Path, nargs="?", metavar="MODEL_OR_FOLDER")
    add("--port", type=int)
    add("--no-browser", action="store_true", help="do not open a browser")
    add(
        "--serve-as",
        action="append",
        default=[],
        metavar="HOST",
        help="let other machines in, under this name or address",
    )
    return parser

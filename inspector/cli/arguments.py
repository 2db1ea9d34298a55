"""The commands, and the parser for each."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module

# Each is a module of this package with `add_arguments(parser)` and `main(options)`, which says if it found a fault.
COMMANDS = {
    "check": "infer every shape, and explain errors with trails and fixes",
    "run": "compute the outputs",
    "sizes": "give the sizes that a model takes and gives as formulas, or what pins a fixed one",
    "resize": "move a model to another size or batch, as a fresh export would be",
    "fix": "apply the fixes and workarounds that have no doubts",
    "edit": "save an edited copy",
    "compare": "find the first node that diverges from a reference",
    "accelerators": "say which nodes a GPU or an NPU would take",
}
_EXIT = "Exit status: 0 fine, 1 the model has errors or diverges, 2 a file or an argument could not be used."


def parse(words: Sequence[str]) -> Namespace:
    """Imports only the command that is named, to keep start-up short. The result's `main` runs that command."""
    if words and words[0] in COMMANDS:
        name, *words = words
        about = COMMANDS[name]
        parser = ArgumentParser(f"sporescope {name}", description=f"{about[0].upper()}{about[1:]}.", epilog=_EXIT)
        parser.add_argument("--colour", "--color", choices=("auto", "always", "never"), default="auto")
    else:
        name = "serve"
        listed = "".join(f"\n  {command:<13} {about}" for command, about in COMMANDS.items())
        parser = ArgumentParser(
            "sporescope",
            description="Open the visual debugger.",
            epilog=f"other commands, as `sporescope COMMAND MODEL`, each with its own --help:{listed}",
            formatter_class=RawDescriptionHelpFormatter,
        )
    module = import_module(f"inspector.cli.{name}")
    module.add_arguments(parser)
    parser.set_defaults(main=module.main, colour="auto")
    return parser.parse_args(words)


def add_json_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON for scripts")

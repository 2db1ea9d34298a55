"""The options that edit a model, which every command takes and makes in the order in which they are given."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from engine.model.model import Model


class _InOrder(Action):
    def __call__(self, parser: ArgumentParser, options: Namespace, values: Any, option: str | None = None) -> None:
        edits, name = list(options.edits), self.option_strings[0]
        if name == "--set" and edits and edits[-1][0] == name:  # a run of them is made at once
            values = [*edits.pop()[1], *values]
        options.edits = [*edits, (name, values)]


def add_edit_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("edits", "made in the order in which they are given")

    def add(option: str, count: int | str, words: str | tuple[str, ...], about: str) -> None:
        group.add_argument(option, nargs=count, metavar=words, help=about, action=_InOrder, dest="edits", default=[])

    add("--shape", 1, "NAME:1,96,96,3", "resize an input")
    add("--set", 1, "NODE.FIELD=VALUE", "edit a parameter; NODE may be a pattern, such as '*norm*'")
    add("--outputs", "+", "TENSOR", "make these the outputs, and keep every node")
    add("--mark-output", 1, "TENSOR", "add an output")
    add("--unmark-output", 1, "TENSOR", "drop an output")
    add("--extract", "*", "END", "keep only what lies between the ends input=TENSOR and output=TENSOR")
    add("--insert", "+", ("KIND NAME", "WORD"), "add a node: after=TENSOR or before=NODE:POSITION, FIELD=VALUE")
    add("--replace", "+", ("NODE KIND", "FIELD=VALUE"), "put another operator in a node's place")
    add("--remove", 1, "NODE", "take a node out; its readers then read its first input")
    add("--connect", 3, ("NODE", "POSITION", "TENSOR"), "reconnect an input, also to a constant such as int32:[1,2]")
    add("--edits", 1, "FILE", "repeat a saved list of edits")
    add("--revert", 1, "N", "take back the Nth edit so far")


def with_edits(model: Model, edits: Sequence[tuple[str, list[str]]]) -> Model:
    if edits:
        from engine.files.edits.parsing import OPTIONS

        for option, words in edits:
            model = OPTIONS[option](model, *words)
    return model

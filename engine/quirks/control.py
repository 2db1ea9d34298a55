from engine.quirks.table import Quirk

QUIRKS = [
    Quirk(
        "PartialFusion", "partial-no-input", lambda s: not s.inputs,
        "binds no input", way_round="Bind the Call's arguments here instead",
    ),
    Quirk("Assert", "assert-details", lambda s: len(s.inputs) > 1, "has values to report", way_round="Remove them"),
    Quirk(
        "Assert", "assert-output", lambda s: s.outputs,
        "has an output", "leaves it unwritten", "it repeats the condition", "Read the condition itself", "info",
    ),
]  # fmt: skip

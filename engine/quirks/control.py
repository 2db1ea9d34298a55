from engine.quirks.table import Quirk, always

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
    Quirk("TensorArray", "runtime-no-kernel", always, "is a TensorArray", way_round="Use a tensor list"),
]  # fmt: skip

from engine.ops.recurrent import GRU, LSTM
from engine.quirks.builds import ARM_FLOAT16, ARM_FLOAT32, X86
from engine.quirks.table import WRONG, Quirk, always

QUIRKS = [
    Quirk(
        LSTM, "lstm-hidden-size",
        lambda s: s.op.batch == 1 and s.op.hidden_size % 8,
        "has batch 1 and a hidden size that is no multiple of 8", "crashes or gives wrong values",
        way_round="Pad the hidden size to a multiple of 8 with zero weights", on=X86,
    ),
    Quirk(
        GRU, "gru-hidden-size",
        lambda s: s.op.batch > 1 and s.op.hidden_size % 16,
        "has a batch above 1 and a hidden size that is no multiple of 16", "gives wrong values",
        way_round="Run one sequence at a time, or pad the hidden size to a multiple of 16 with zero weights", on=X86,
    ),
    Quirk(
        GRU, "gru-lengths",
        lambda s: "lengths" in s.op.operands and s.op.batch > 1,
        "has sequence lengths and a batch above 1", way_round="Run one sequence at a time", on=X86,
    ),
    Quirk(
        GRU, "gru-short-backwards",
        lambda s: s.op.bidirectional and s.op.lengths and min(s.op.lengths) < s.op.seq_len,
        "reads a shortened sequence backwards", "gives other values in that direction",
        "it starts at the last real step", "Cut the input to its real length", on=X86,
    ),
    Quirk(
        GRU, "runtime-needs-constant",
        lambda s: not all(spec.constant for spec in s.inputs[1:4]),
        "has weights or a bias that are not constant", way_round="Store them in the model", source="fp32/gru_fp32.cc",
    ),
    Quirk(
        GRU, "gru-hidden-size", lambda s: s.op.batch > 1 and s.op.hidden_size % 8,
        "has a batch above 1 and a hidden size that is no multiple of 8", WRONG,
        way_round="Run one sequence at a time, or pad the hidden size to a multiple of 8 with zero weights",
        on=ARM_FLOAT32, source="nnacl_c/fp32/gru_fp32.c",
    ),
    Quirk(GRU, "gru-float16", always, "is a GRU", WRONG, way_round="Turn float16 off", on=ARM_FLOAT16),
]  # fmt: skip

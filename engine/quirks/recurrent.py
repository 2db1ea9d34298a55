from engine.quirks.table import Quirk

QUIRKS = [
    Quirk(
        "LSTM", "lstm-hidden-size",
        lambda s: s.op.batch == 1 and s.op.hidden_size % 8,
        "has batch 1 and a hidden size that is no multiple of 8", "crashes or gives wrong values",
        way_round="Pad the hidden size to a multiple of 8 with zero weights",
    ),
    Quirk(
        "GRU", "gru-hidden-size",
        lambda s: s.op.batch > 1 and s.op.hidden_size % 16,
        "has a batch above 1 and a hidden size that is no multiple of 16", "gives wrong values",
        way_round="Run one sequence at a time, or pad the hidden size to a multiple of 16 with zero weights",
    ),
]  # fmt: skip

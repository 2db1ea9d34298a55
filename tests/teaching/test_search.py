"""Search, on other frameworks' own lists of names."""

from pathlib import Path

import pytest

from engine.ops import OPERATORS
from engine.teaching.catalogue import search
from engine.teaching.playground import Playground

LINES = [line.split(": ") for line in Path(__file__).with_name("names.txt").read_text().splitlines() if line[0] != "#"]
LABELS = {name: label for label, names in LINES for name in names.split()}


def is_right(name):
    found = search(name)
    kinds, *modes = LABELS[name].split()
    if kinds == "none":
        return all(match.guess for match in found)
    return bool(found) and found[0].kind in kinds.split("|") and set(modes) <= set(map(str, found[0].mode.values()))


def test_each_name_opens_its_operator_in_its_mode():
    assert len(LABELS) > 400
    assert not {name: search(name)[:1] for name in LABELS if not is_right(name)}


@pytest.mark.parametrize(
    ("text", "kind", "mode", "guess"),
    [
        ("torch.gather", "GatherD", {}, False),
        ("gather", "Gather", {}, False),
        ("nn.BatchNorm2d", "FusedBatchNorm", {}, False),
        ("torch.sum", "ReduceFusion", {"mode": "ReduceSum"}, False),
        ("sigmoid", "Activation", {"activation_type": "SIGMOID"}, False),
        ("Conv1d", "Conv2DFusion", {"x": (1, 1, 6, 1), "w": (1, 1, 3, 1)}, False),
        ("AdaptiveAvgPool2d", "AvgPoolFusion", {"global": True}, False),
        ("concatenate", "Concat", {}, False),
        ("max pooling", "MaxPoolFusion", {}, True),
        ("matrix multiplication", "MatMulFusion", {}, True),
        ("transposed convolution", "Conv2dTransposeFusion", {}, True),
        ("Conv3d", "Conv2DFusion", {}, True),
        ("Conv", "Conv2DFusion", {}, False),
        ("tf.space_to_batch_nd", "SpaceToBatchND", {}, False),
        ("torch.nn.MaxPool2d", "MaxPoolFusion", {}, False),
        ("permute", "Transpose", {}, False),
        ("ONNX Expand", "BroadcastTo", {}, False),
        ("F.interpolate(x, 2.0)", "Resize", {}, False),
        ("aten::relu_", "Activation", {"activation_type": "RELU"}, False),
        (" pad ", "PadFusion", {}, False),
        ("transpsoe", "Transpose", {}, True),
    ],
)
def test_best_match(text, kind, mode, guess):
    best = search(text)[0]
    assert (best.kind, best.mode, best.guess) == (kind, mode, guess)
    assert not Playground(best.setup()).errors


def test_every_operator_is_found_by_its_own_name_and_every_mode_runs():
    for kind, definition in OPERATORS.items():
        assert search(kind)[0][::3] == (kind, False)
        for names, mode in definition.modes.items():
            (match,) = (match for match in search(" ".join(names.split()[:2])) if match.kind == kind)
            assert match.mode == mode
            assert not Playground(match.setup()).errors


def test_nothing_is_found():
    assert search("") == search("zzqzz") == search("...") == search("torch") == search("([") == []

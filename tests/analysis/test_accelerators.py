import numpy as np
import pytest

import engine
from engine.analysis.accelerator_table import ACCELERATORS
from engine.analysis.accelerators import placement
from engine.format.schema import OPERATOR_NUMBERS
from tests import exports
from tests.inference.test_ranges import chain

IMAGE = (1, 8, 8, 4)
HSWISH, GELU, RELU = (("Activation", {"activation_type": name}) for name in ("HSWISH", "GELU", "RELU"))
MIRROR = ("PadFusion", {"paddings": [0, 0, 1, 1, 1, 1, 0, 0], "padding_mode": "REFLECT"})


def refusers(model):
    return " ".join(name for name in ACCELERATORS if placement(model, name).refused)


@pytest.mark.parametrize(
    ("step", "shape", "expected"),
    [
        (RELU, IMAGE, ""),
        (HSWISH, IMAGE, "kirin"),
        (GELU, IMAGE, "gpu"),
        (RELU, (1, 1, *IMAGE), "kirin"),
        (RELU, (-1, 8, 8, 4), "kirin"),
        (("Erf",), IMAGE, "gpu kirin nnrt-2.0"),
        (("CumSum", {"axis": 1}), IMAGE, "gpu kirin nnrt nnrt-2.0"),
        (("Transpose", {"perm": [0, 3, 1, 2]}), IMAGE, ""),
        (("Transpose", {"perm": [0, 2, 1, 3]}), IMAGE, "kirin"),
        (MIRROR, IMAGE, "gpu kirin"),
        (("ReduceFusion", {"axes": [1, 2], "mode": "ReduceMax"}), IMAGE, "kirin"),
        (("ReduceFusion", {"axes": [1, 2], "mode": "ReduceMean"}), (2, 8, 8, 4), "gpu"),
        (("Resize", {"new_height": 4, "new_width": 4, "method": "LINEAR"}), IMAGE, "kirin"),
        (("AddFusion", np.ones(4, "f4")), IMAGE, "kirin"),
        (("MulFusion", np.ones(4, "f4")), IMAGE, ""),
        (("MulFusion", np.ones((1, 1, 52, 4), "f4")), (1, 32, 1, 4), ""),
        (("MulFusion", np.ones((1, 1, 53, 4), "f4")), (1, 32, 1, 4), "kirin"),
        (("MatMulFusion", np.ones((4, 4), "f4"), {"transpose_a": True}), (4, 4), "gpu"),
        (("AvgPoolFusion", {"kernel_size": [5, 5], "strides": [1, 1], "pad": [2] * 4}), IMAGE, "kirin"),
    ],
)
def test_who_refuses_a_node(step, shape, expected):
    model = chain(step, shape=shape)
    assert not engine.check(model).errors
    assert refusers(model) == expected


def test_integers_go_only_where_they_are_registered():
    net = engine.Builder("whole")
    x = net.input("x", (2, 2), "int32")
    model = net.model(net.add("AddFusion", "add", net.add("Reshape", "flat", x, shape=[4]), np.int32([1])))
    assert [refusal.reason for refusal in placement(model, "gpu").refused.values()] == [
        "AddFusion has no kernel for int32"
    ]


def test_parts_and_hand_overs_follow_the_running_order():
    placed = placement(chain(GELU, RELU, RELU, GELU, GELU, RELU, GELU, RELU), "gpu")
    assert (placed.taken, placed.parts, placed.hand_overs) == ([1, 2, 5, 7], 3, 2)
    assert list(placed.by_reason.values()) == [[0, 3, 4, 6]]


def test_nodes_behind_an_error_are_not_judged():
    placed = placement(chain(RELU, ("Reshape", {"shape": [5]}), RELU), "kirin")
    assert (placed.taken, placed.unchecked) == ([0], [1, 2])


def test_every_row_names_operators_that_exist_and_a_line_of_source():
    for accelerator in ACCELERATORS.values():
        registered = {kind for kinds in accelerator.kinds.values() for kind in kinds.split()}
        assert registered <= OPERATOR_NUMBERS.keys()
        for limit in accelerator.limits:
            assert set(limit.kinds.split()) <= registered and limit.source.rpartition(":")[2].isdecimal()


@pytest.mark.parametrize("name", ACCELERATORS)
def test_every_condition_can_be_asked_of_its_operators_and_of_exports(name):
    kinds = {kind for limit in ACCELERATORS[name].limits for kind in limit.kinds.split()}
    for model in [
        *(engine.example(kind)[0] for kind in kinds),
        exports.load("segformer"),
        exports.load("bert.dynamic"),
    ]:
        placed = placement(model, name)
        assert sorted([*placed.taken, *placed.refused]) == sorted(model.nodes.indices)

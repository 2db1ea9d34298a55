"""The numpy tab runs as it is shown, in an empty namespace, and gives what the engine gives."""

import html
import re

import numpy as np
import pytest

import engine
from engine.format.schema import ENUMS
from engine.kernels.activations import FUNCTIONS, Activated
from engine.ops import OPERATORS
from engine.teaching.catalogue import Match
from engine.teaching.lessons import lessons
from engine.teaching.playground import Playground
from engine.teaching.presets import presets
from engine.teaching.setup import Setup
from inspector.markup.lesson import in_numpy

FUSABLE = [name for name, function in FUNCTIONS.items() if function.fused_settings or not function.settings]


def choices(definition):
    """Each value of each flag and enum."""
    for name, field in definition.attribute_fields.items():
        if field and (name != "activation_type" or not issubclass(definition, Activated)):
            yield from (
                (field.name, value) for value in ENUMS.get(field.type, (False, True) if field.type == "bool" else ())
            )


CASES = {
    **{kind: (kind, Setup.of(kind)) for kind in OPERATORS},
    **{f"{kind}: {case.title}": (kind, case.setup) for kind in OPERATORS for case in presets().get(kind, ())},
    **{
        f"{kind} as {names}": (kind, Match(kind, mode, names, False).setup())
        for kind, definition in OPERATORS.items()
        for names, mode in definition.modes.items()
    },
    **{
        f"{kind} with {name}": (kind, Setup.of(kind).with_parameter("activation_type", name))
        for kind, definition in OPERATORS.items()
        if issubclass(definition, Activated) and definition.family != "training"
        for name in (FUSABLE if kind == "AddFusion" else ["TANH"])
    },
    **{
        f"{kind} with {name}={value}": (kind, Setup.of(kind).with_parameter(name, value))
        for kind, definition in OPERATORS.items()
        for name, value in choices(definition)
    },
}


def executed(markup):
    scope = {}
    with np.errstate(all="ignore"):
        exec(html.unescape(re.search("<pre>(.*)</pre>", str(markup), re.DOTALL)[1]), scope)
    return {0: scope["y"]} if "y" in scope else {i: scope[f"y{i}"] for i in range(12) if f"y{i}" in scope}


@pytest.mark.parametrize("case", CASES)
def test_the_tab_gives_the_engines_values(case, capsys):
    kind, setup = CASES[case]
    playground = Playground(setup)
    stated = executed(in_numpy(kind, playground.debugger))
    assert capsys.readouterr().out
    debugger = engine.Debugger(*engine.example(kind)) if playground.errors else playground.debugger
    outputs = debugger.values(kind)[2]
    assert 0 in stated
    for expected, y in ((stated[place], y) for place, y in enumerate(outputs) if place in stated):
        if y.dtype == object:
            np.testing.assert_equal(y.tolist(), expected)
        else:
            assert np.shape(expected) == y.shape
            np.testing.assert_allclose(y.astype("f8"), np.asarray(expected, "f8"), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("topic", lessons())
def test_each_stage_of_a_lesson_runs_on_the_values_that_reach_it(topic):
    debugger = Playground(Setup.of(topic)).debugger
    for node in debugger.model.nodes:
        markup = in_numpy(node.kind, debugger, node.index)
        y, stated = debugger.values(node.index)[2][0], executed(markup)[0]
        assert np.shape(stated) == y.shape
        if "also rounds" not in str(markup):
            np.testing.assert_allclose(y, stated, rtol=1e-4, atol=1e-5)


def test_values_that_have_no_plain_literal():
    x = np.float32([np.nan, -np.inf, 0.1, 1e-30, 3e38])
    net = engine.Builder("odd")
    debugger = engine.Debugger(net.model(net.add("Neg", "Neg", net.input("x", x.shape))), [x])
    np.testing.assert_array_equal(executed(in_numpy("Neg", debugger))[0], -x)


def test_without_a_node_it_shows_the_example():
    np.testing.assert_array_equal(executed(in_numpy("Transpose"))[0], engine.run(*engine.example("Transpose"))[0])

import shlex

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from engine.files.export import edit_command
from inspector.cli import main
from inspector.cli.arguments import parse
from inspector.cli.editing import with_edits
from tests import exports
from tests.model.test_surgery import GAIN, SHIFT, X, built


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab.=:;#-0 1'\"$\n/图*[", min_size=1, max_size=5), min_size=4, max_size=4))
def test_the_edit_command_repeats_the_edits(names):
    net = engine.Builder("net")
    x, y = net.input(names[0], (2, 3)), net.input(names[1], (2,))
    padded = net.add("PadFusion", names[2], x, paddings=[[0, 0], [1, 1]])
    model = net.model(net.add("Activation", names[3], padded), y)
    edited = model.resize({x: (1, 2, 3), y: ()}).edit(0, paddings=[[0, 1], [2, 3], [4, 5]], paddings_dtype="int64")
    edited = edited.edit(1, activation_type="LEAKY_RELU", alpha=0.1, approximate=True)
    edited = edited.insert("AddFusion", "new", y, before=(1, 0)).connect(0, 0, y).with_outputs([x, padded]).remove(1)
    words = shlex.split(edit_command(edited, "-my net.ms"))
    assert words[:3] + words[-2:] == ["sporescope", "edit", "./-my net.ms", "-o", "./-my net-edited.ms"]
    assert engine.to_bytes(with_edits(model, parse(words[1:]).edits)) == engine.to_bytes(edited)


def run_edit(tmp_path, arguments, source=None):
    engine.save(source or built(), tmp_path / "net.ms")
    return main(["edit", str(tmp_path / "net.ms"), *shlex.split(arguments), "-o", str(tmp_path / "out.ms"), "-f"])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--extract input=stem output=act", [np.tanh(X)]),
        ("--outputs stem --mark-output act --unmark-output stem", [np.tanh(X * GAIN)]),
        ("--remove act --replace join MulFusion --connect head 1 float32:[1,2,3]", [(X * GAIN) ** 2 + [1, 2, 3]]),
        ("--remove act --insert Cast whole after=head dst_type=int32", [(2 * X * GAIN + SHIFT).astype("i4")]),
        ("--insert Activation a before=stem:0 activation_type=relu --outputs stem", [np.maximum(X, 0) * GAIN]),
        ("--remove act --outputs stem --revert 2", [2 * X * GAIN + SHIFT]),
    ],
)
def test_surgery_in_the_order_given(tmp_path, arguments, expected):
    assert run_edit(tmp_path, arguments) == 0
    np.testing.assert_allclose(engine.run(engine.load(tmp_path / "out.ms"), [X]), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--insert Abs", "KIND NAME"),
        ("--insert Abs a", "where"),
        ("--insert Abs a before=act", "position"),
        ("--extract stem", "NAME=VALUE"),
        ("--unmark-output stem", "not an output"),
        ("--set '*a*.epsilon=1'", "matches 2 nodes, and none with"),
        ("--revert 1", "no edit"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, capsys, arguments, message):
    assert run_edit(tmp_path, arguments) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out.ms").exists()


def test_a_pattern_sets_every_node_that_matches_and_has_the_parameter(tmp_path):
    model = exports.load("vit_opset17")
    assert run_edit(tmp_path, "--set '*norm*.epsilon=1e-3'", model) == 0
    norms = [node for node in engine.load(tmp_path / "out.ms").nodes if node.kind == "LayerNormFusion"]
    assert len(norms) > 2 and {node.attributes["epsilon"] for node in norms} == {float(np.float32(1e-3))}

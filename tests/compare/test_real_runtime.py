"""The driver and the cutting, on a stand-in for `mindspore_lite` that has a fault planted, and on the real one."""

import io
import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import engine
from benchmarks import runtime
from engine.compare.compare import compare
from engine.compare.runtime.driver import RealRuntime

# Like the real graph pass, it skips a Transpose only between two other nodes.
STAND_IN = """
import os, types, engine
Context = lambda: types.SimpleNamespace(cpu=types.SimpleNamespace())
ModelType = types.SimpleNamespace(MINDIR_LITE=0)

class Tensor:
    def __init__(self, shape, array=None): self.shape, self.array = shape, array
    def set_data_from_numpy(self, array): self.array = array
    def get_data_to_numpy(self): return self.array

class Model:
    def build_from_file(self, path, *_):
        self.model = model = engine.load(path)
        for node in model.nodes:
            if node.kind == "Cos":
                os.kill(os.getpid(), 9)
            if node.kind == "Transpose" and node.inputs[0] in model.producers and node.outputs[0] in model.consumers:
                self.model = model.remove(node.index)
    def get_inputs(self): return [Tensor(tensor.shape) for tensor in self.model.inputs]
    def predict(self, inputs): return [Tensor(y.shape, y) for y in engine.run(self.model, [x.array for x in inputs])]
"""


@pytest.fixture(params=["stand-in", "real"])
def lite(request, tmp_path, monkeypatch):
    if request.param == "real":
        if os.environ.get("SPORESCOPE_RUNTIME") != "1":
            pytest.skip("set SPORESCOPE_RUNTIME=1")
        return RealRuntime(runtime.python())
    if not hasattr(os, "fork"):
        pytest.skip("the runtime's Python package is for Linux")
    (tmp_path / "mindspore_lite.py").write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(Path(engine.__file__).parents[1])]))
    return RealRuntime(sys.executable)


SECRET = np.array([1.25, 2.5, 3.75, 7.125], "f4")


def test_a_fault_of_a_graph_pass_is_cut_down_to_the_nodes_that_it_needs(lite):
    net = engine.Builder("net")
    x = net.add("Abs", "before", net.add("MulFusion", "scale", net.input("x", (1, 4, 4)), SECRET))
    x = net.add("Transpose", "swap", x, perm=(0, 2, 1))
    result = compare(
        engine.Debugger(net.model(net.add("Neg", "last", net.add("Reshape", "flat", x, shape=(1, 16))))), lite
    )
    assert (result.verdict, result.blamed.name) == ("diverges", "flat")
    with zipfile.ZipFile(io.BytesIO(result.reproducer.zipped())) as packed:
        (content,) = (packed.read(name) for name in packed.namelist() if name.endswith(".ms"))
        values = np.load(io.BytesIO(packed.read("values.npz")))
    assert [node.name for node in engine.load(content).nodes] == ["before", "swap", "flat"]
    assert SECRET.tobytes() not in content
    np.testing.assert_array_equal(values["out0"].ravel(), values["in0"].transpose(0, 2, 1).ravel())
    np.testing.assert_array_equal(values["runtime0"].ravel(), values["in0"].ravel())


@pytest.mark.parametrize("lite", ["stand-in"], indirect=True)
@pytest.mark.parametrize(("kind", "verdict", "blamed"), [("Sin", "agrees", None), ("Cos", "stopped", "second")])
def test_agreement_and_a_crash(lite, kind, verdict, blamed):
    net = engine.Builder("net")
    result = compare(
        engine.Debugger(net.model(net.add(kind, "second", net.add("Abs", "first", net.input("x", (3,)))))), lite
    )
    assert (result.verdict, result.blamed and result.blamed.name) == (verdict, blamed)


def test_a_python_that_is_not_there(tmp_path):
    with pytest.raises(engine.UsageError, match="cannot be started"):
        compare(engine.Debugger(engine.example("Abs")[0]), RealRuntime(str(tmp_path / "python")))

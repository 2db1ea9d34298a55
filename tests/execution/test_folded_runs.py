"""What a run does not compute again."""

import numpy as np
import pytest

import engine
from engine.format.source import Source
from engine.kernels import winograd
from engine.ops import OPERATORS


def shape_arithmetic():
    net = engine.Builder("sizes")
    x = net.input("x", (-1, 3))
    doubled = net.add("MulFusion", "doubled", net.add("Shape", "shape", x), np.array([2, 2], "int32"))
    return net.model(doubled, net.add("Neg", "negated", x))


def test_folded_results_are_not_computed_again_and_follow_the_inputs_size(monkeypatch):
    model = shape_arithmetic()
    for rows in (2, 5, 2):
        engine.run(model, [np.ones((rows, 3))])
        with monkeypatch.context() as patch:
            patch.setattr(OPERATORS["MulFusion"], "compute", None)
            assert engine.run(model, [np.zeros((rows, 3))])[0].tolist() == [2 * rows, 6]


def test_writing_to_a_folded_output_leaves_the_next_run_alone():
    model = shape_arithmetic()
    engine.run(model, [np.ones((2, 3))])[0][:] = 0
    assert engine.run(model, [np.ones((2, 3))])[0].tolist() == [4, 6]


def test_a_watch_sees_folded_nodes_too():
    seen = []
    engine.run(shape_arithmetic(), [np.ones((2, 3))], watch=lambda visit, *_: seen.append(visit.node.name))
    assert seen == ["shape", "doubled", "negated"]


def test_a_convolution_that_a_run_sizes_keeps_its_transformed_filters(monkeypatch):
    net = engine.Builder("late")
    image = net.add("Reshape", "image", net.input("x", (24 * 24 * 32,)), net.input("shape", (4,), "int32"))
    filters = net.constant("w", np.ones((32, 3, 3, 32), "float32"))
    model = net.model(net.add("Conv2DFusion", "conv", image, filters, stride=(1, 1), dilation=(1, 1), group=1))
    model = engine.load(engine.to_bytes(model))
    transforms = []
    transform = winograd.Tiled.lay_out
    monkeypatch.setattr(winograd.Tiled, "lay_out", lambda *given: transforms.append(1) or transform(*given))
    for value in range(5):
        (y,) = engine.run(model, [np.full(24 * 24 * 32, value), [1, 24, 24, 32]])
        np.testing.assert_allclose(y, np.full((1, 22, 22, 32), 9 * 32 * value), rtol=1e-4)
    assert len(transforms) == 2  # once to be used, and once more to be kept


def embedding(path):
    net = engine.Builder("embedding")
    table = np.arange(4000 * 64, dtype="float32").reshape(4000, 64)
    tokens = net.input("tokens", (1, 4), "int32")
    engine.save(net.model(net.add("Gather", "rows", net.constant("table", table), tokens, axis=0)), path)
    return engine.load(path), table


def test_a_first_run_reads_only_the_rows_that_it_looks_up(tmp_path, monkeypatch):
    model, table = embedding(tmp_path / "embedding.ms")
    sizes = []
    fill = Source.fill
    monkeypatch.setattr(Source, "fill", lambda *given: sizes.append(len(given[-1])) or fill(*given))
    for tokens in ([[7, -1, 3999, 0]], [[1, 2, 3, 4]], [[9, 9, -4000, 5]]):
        np.testing.assert_array_equal(engine.run(model, [tokens])[0], table[tokens])
    assert sizes == [256] * 3 + [table.nbytes]


def test_a_first_look_up_refuses_a_bad_index_and_a_changed_file(tmp_path):
    model, _ = embedding(tmp_path / "embedding.ms")
    with pytest.raises(engine.ModelError, match="index 4000"):
        engine.run(model, [[[0, 1, 2, 4000]]])
    (tmp_path / "embedding.ms").write_bytes(b"other")
    with pytest.raises(engine.ModelError, match="has changed on disk"):
        engine.run(model, [[[0, 1, 2, 3]]])


def test_a_file_that_is_overwritten_during_a_run_is_refused(tmp_path):
    net = engine.Builder("two")
    y = net.input("x", (1, 100))
    for name in "ab":
        y = net.add("MatMulFusion", name, y, np.ones((100, 100), "float32"))
    path = tmp_path / "two.ms"
    engine.save(net.model(y), path)
    with pytest.raises(engine.ModelError, match="has changed on disk"):
        engine.run(engine.load(path), [np.ones((1, 100))], watch=lambda *_: path.write_bytes(b"other"))

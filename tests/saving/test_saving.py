import os

import numpy as np
import pytest

import engine
from engine import Builder, ModelFileError, UsageError
from engine.format import schema, write
from engine.format.read import Reader
from engine.format.schema import ROOT, SchemaField
from engine.format.source import Source
from engine.format.write import encoded
from tests import exports

X = np.arange(24, dtype="f4").reshape(1, 4, 6, 1)
WEIGHTS = np.linspace(0, 1, 600, dtype="f4").reshape(600, 1, 1)


def built(shape=X.shape):
    net = Builder("net")
    trim = net.add("Crop", "trim", net.input("x", shape), np.zeros((1, 2, 3, 1), "f4"), axis=1, offsets=[1, 2, 0])
    shared = net.constant("shape", [-1, 3])
    a, b = net.add("Reshape", "a", trim, shared), net.add("Reshape", "b", trim, shared)
    total = net.add("ReduceFusion", "total", b, mode="ReduceSum")
    return net.model(net.add("MulFusion", "scaled", a, net.constant("w", WEIGHTS)), b, total)


def tables(content):
    with Reader.of(Source(content)) as reader:
        return reader.table(ROOT, reader.follow(0))


def reloaded(model):
    return engine.load(engine.to_bytes(model))


def assert_same_results(model, other, x=X):
    for actual, expected in zip(engine.run(model, [x]), engine.run(other, [x]), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.fixture
def path(tmp_path):
    engine.save(built(), tmp_path / "net.ms")
    return tmp_path / "net.ms"


@pytest.mark.parametrize("kind", engine.operators())
def test_every_example_survives_saving(kind):
    model, inputs = engine.example(kind)
    content = engine.to_bytes(model)
    loaded = engine.load(content)
    assert engine.to_bytes(loaded) == content
    for actual, expected in zip(engine.run(loaded, inputs), engine.run(model, inputs), strict=True):
        np.testing.assert_equal(actual.tolist(), expected.tolist())


def test_an_edit_that_is_taken_back_saves_byte_for_byte(path):
    model = engine.load(path).edit("trim", axis=0).edit("trim", axis=1).assume({0: (1, 9, 9, 1)})
    assert engine.to_bytes(model) == path.read_bytes()


def test_edits_are_saved_beside_the_untouched_weights(path):
    model = engine.load(path).edit("trim", offsets=[0, 1, 0]).edit("b", shape=[3, 2]).edit("total", axes=[0])
    content = engine.to_bytes(model)
    assert content.count(WEIGHTS.tobytes()) == 1
    saved = engine.load(content)
    assert [tensor.shape for tensor in saved.outputs] == [(600, 2, 3), (3, 2), (2,)]
    assert engine.run(saved, [X])[1].tolist() == [[1, 2], [3, 7], [8, 9]]
    assert sorted(tables(content)["subGraph"][0]["tensorIndices"]) == list(range(len(saved.tensors)))


def test_saving_over_and_over_its_own_file_stays_right_and_small(path):
    random, sizes = np.random.default_rng(0), []
    for _ in range(25):
        model = engine.load(path)
        for _ in range(2):  # the model in hand goes on working
            offsets, shape = [*random.integers(0, 3, 2), 0], [[6], [3, 2], [1, 6]][random.integers(3)]
            model = model.edit("trim", offsets=offsets).edit("b", shape=shape)
            engine.save(model, path)
            expected = built().edit("trim", offsets=offsets).edit("b", shape=shape)
            assert_same_results(engine.load(path), expected)
            assert_same_results(model, expected)
        sizes.append(path.stat().st_size)
    assert max(sizes) - min(sizes) <= 128
    assert [file.name for file in path.parent.iterdir()] == ["net.ms"]


def test_a_dynamic_model_stays_dynamic_and_loses_its_stale_shapes():
    net = Builder("net")
    model = reloaded(net.model(net.add("Reshape", "flat", net.input("x", (2, 3)), shape=[-1])))
    dynamic = reloaded(model.resize([(-1, 3)]))
    assert [tensor.shape for tensor in dynamic.inputs + dynamic.outputs] == [(-1, 3), None]
    assert reloaded(dynamic.assume({0: (4, 3)})).inputs[0].shape == (-1, 3)
    assert reloaded(dynamic.resize([(4, 3)])).outputs[0].shape == (12,)


@pytest.mark.parametrize("model", [built, lambda: reloaded(built())])
def test_a_broken_model_keeps_the_shapes_of_its_last_working_state(model):
    broken = model().edit("b", shape=[4, 4])
    saved = reloaded(broken)
    assert engine.check(saved).errors
    assert saved.tensor("b").shape == (2, 3)
    # Beside another input size, they would point the search for a cause at the wrong node.
    resized = reloaded(broken.resize([(1, 2, 2, 1)]))
    assert (resized.inputs[0].shape, resized.tensor("b").shape) == ((1, 2, 2, 1), None)


def newer(monkeypatch, table, kind):
    """Pretend that the format has one more field in that table."""
    known = schema.schema_fields(table)
    more = known | {"novel": SchemaField("novel", len(known) + 2, kind, 0 if kind in schema.SCALARS else None)}
    for module in (write, engine.format.read):
        monkeypatch.setattr(module, "schema_fields", lambda name: more if name == table else schema.schema_fields(name))
    monkeypatch.setattr(engine.format.read, "_plan_for", engine.format.read._plan_for.__wrapped__)  # without its cache


def rows_of(root, table):
    crop = root["nodes"][0]
    return {"MetaGraph": [root], "CNode": root["nodes"], "Crop": [crop["primitive"]["value"]]}.get(
        table, root["allTensors"]
    )


@pytest.mark.parametrize("table", ["MetaGraph", "CNode", "Crop", "Tensor"])
@pytest.mark.parametrize(("kind", "value"), [("bool", True), ("long", -(2**40)), ("int", 8), ("string", "kept")])
def test_unknown_fields_survive_in_the_tables_that_change(monkeypatch, path, table, kind, value):
    root = tables(path.read_bytes())
    for row in rows_of(root, table):
        row["novel"] = value
    with monkeypatch.context() as patch:
        newer(patch, table, kind)
        path.write_bytes(encoded(root))
    edits = [
        lambda model: model.edit("trim", offsets=[1, 0], axis=2).resize([(1, 5, 6, 1)]),
        lambda model: model.edit("b", shape=[3, 2]).edit("trim", offsets=[2, 0]),
    ]
    expected = built()
    for edit in edits:
        model, expected = edit(engine.load(path)), edit(expected)
        engine.save(model, path)
        assert_same_results(engine.load(path), expected)
        assert_same_results(model, expected)
    newer(monkeypatch, table, kind)
    assert {row.get("novel") for row in rows_of(tables(path.read_bytes()), table)[: len(built().tensors)]} == {value}


def test_a_table_with_an_unknown_offset_can_gain_a_field(monkeypatch, path):
    root = tables(path.read_bytes())
    root["nodes"][3]["primitive"]["value"]["novel"] = "kept"
    with monkeypatch.context() as patch:
        newer(patch, "ReduceFusion", "string")
        content = encoded(root)
    saved = engine.to_bytes(engine.load(content).edit("total", keep_dims=True))
    newer(monkeypatch, "ReduceFusion", "string")
    attributes = tables(saved)["nodes"][3]["primitive"]["value"]
    assert (attributes["keep_dims"], attributes["novel"]) == (True, "kept")


def test_an_unknown_operator_survives_and_its_stale_shape_does_not(path):
    root = tables(path.read_bytes())
    root["nodes"][0]["primitive"] = {"value_type": 250, "value": {}}
    model = engine.load(encoded(root))
    saved = reloaded(model.edit("b", shape=[6]))
    assert (saved.node("trim").kind, saved.tensor("trim").shape) == ("Operator250", (1, 2, 3, 1))
    assert reloaded(model.resize([(1, 8, 8, 1)])).tensor("trim").shape is None


def test_a_source_that_changed_is_refused_and_the_target_kept(path):
    model, target = engine.load(path), path.with_name("other.ms")
    target.write_bytes(b"precious")
    engine.save(built((1, 7, 7, 1)), path)
    with pytest.raises(ModelFileError, match="changed on disk"):
        engine.save(model, target)
    assert target.read_bytes() == b"precious"
    assert sorted(file.name for file in path.parent.iterdir()) == ["net.ms", "other.ms"]


def test_a_full_disk_leaves_the_old_file(monkeypatch, path):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(UsageError, match="No space left"):
        engine.save(engine.load(path).edit("trim", offsets=[0]), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


@pytest.mark.parametrize("name", ["", "absent/net.ms", "net.ms/net.ms", "n" * 999, "a\0b"])
def test_unwritable_paths_are_usage_errors(path, name):
    with pytest.raises(UsageError):
        engine.save(built(), path.parent / name)


def with_external_weights(path, location="weights.bin", length=WEIGHTS.nbytes):
    root = tables(path.read_bytes())
    row = next(row for row in root["allTensors"] if row["name"] == "w")
    row.update(data=None, externalData=[{"location": location, "offset": 3, "length": length}])
    path.with_name("weights.bin").write_bytes(b"..." + WEIGHTS.tobytes())
    path.write_bytes(encoded(root))
    return path


def test_external_weights_keep_working_or_the_save_says_why_not(path):
    model = engine.load(with_external_weights(path)).edit("trim", offsets=[0])
    engine.save(model, path.with_name("copy.ms"))
    assert_same_results(engine.load(path.with_name("copy.ms")), built().edit("trim", offsets=[0]))
    (path.parent / "elsewhere").mkdir()
    with pytest.raises(UsageError, match="copy that file there"):
        engine.save(model, path.parent / "elsewhere" / "copy.ms")
    with pytest.raises(UsageError, match="holds the model's weights"):
        engine.save(model, path.with_name("weights.bin"))


@pytest.mark.parametrize("location", ["../weights.bin", "..\\weights.bin", "absolute", "link", "C:weights.bin"])
def test_external_weights_must_lie_in_the_models_folder(path, location):
    with_external_weights(path, str(path.with_name("weights.bin")) if location == "absolute" else location)
    folder = path.parent / "inner"
    folder.mkdir()
    if location == "link":
        (folder / "link").symlink_to(path.with_name("weights.bin"))
    with pytest.raises(ModelFileError, match="outside its folder"):
        engine.load(path.rename(folder / "net.ms"))


def test_external_weights_that_cannot_be_had_are_named(monkeypatch, path):
    monkeypatch.chdir(path.parent)
    with pytest.raises(ModelFileError, match="did not come with it"):
        engine.load(with_external_weights(path).read_bytes(), "net.ms")
    with pytest.raises(ModelFileError, match="does not hold"):
        engine.load(with_external_weights(path, length=2**40))
    with pytest.raises(ModelFileError, match="is missing"):
        engine.load(with_external_weights(path, "absent.bin"))


@pytest.mark.parametrize("leader", [0, 1])
def test_linked_inputs_are_saved_at_the_size_that_is_shown(leader):
    model = exports.load("bert.dynamic")
    name = model.inputs[leader].name
    resized = model.resize({name: (1, 7)}).resize({name: (2, 12)})
    shown = [x.shape for x in engine.Debugger(resized).sized.inputs]
    assert [x.shape for x in reloaded(resized).inputs] == shown == [(2, 12)] * len(model.inputs)

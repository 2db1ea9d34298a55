"""A saved file holds nothing that was removed, and all that we do not understand."""

import flatbuffers
import numpy as np
import pytest

import engine
from engine.format import schema, write
from engine.format.schema import SchemaField
from tests import exports
from tests.saving.test_saving import WEIGHTS, built, path, tables, with_external_weights  # noqa: F401


def test_a_cut_holds_no_other_weights_or_names():
    model = exports.load("shufflenet_v2")
    convolutions = [node for node in model.nodes if node.kind == "Conv2DFusion"]
    piece = model.extract(inputs=[convolutions[8].inputs[0]], outputs=[convolutions[8].outputs[0]])
    content = engine.to_bytes(piece)
    for node in convolutions:
        for index in node.inputs[1:]:
            assert (model.tensors[index].data.read().tobytes() in content) == (node is convolutions[8])
    assert convolutions[20].name.encode() not in content
    assert len(content) < sum(model.tensors[index].data.size for index in convolutions[8].inputs[1:]) + 1500


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model.remove("scaled"),
        lambda model: model.replace("scaled", "Neg"),
        lambda model: model.connect("scaled", 1, 2.0),
        lambda model: model.extract(inputs=["w"]),
    ],
)
def test_weights_go_with_their_last_reader(path, edit):  # noqa: F811
    assert WEIGHTS[100:104].tobytes() in path.read_bytes()
    model = engine.load(path)
    engine.save(edit(model), path)
    assert WEIGHTS[100:104].tobytes() not in path.read_bytes()
    assert WEIGHTS.tobytes() in engine.to_bytes(model)  # the model in hand has lost nothing


def test_old_values_of_a_constant_and_an_attribute_go(path):  # noqa: F811
    first = engine.load(path).edit("b", shape=[123456789, 2]).edit("trim", offsets=[987654321])
    second = engine.load(engine.to_bytes(first)).edit("b", shape=[3, 2]).edit("trim", offsets=[1])
    for secret in (np.int32(123456789).tobytes(), np.int32(987654321).tobytes()):
        assert secret in engine.to_bytes(first) and secret not in engine.to_bytes(second)


def test_a_cut_needs_no_external_file_that_holds_the_rest(path):  # noqa: F811
    root = tables(path.read_bytes())
    like = next(row for row in root["allTensors"] if row["name"] == "trim.like")
    like.update(data=None, externalData=[{"location": "weights.bin", "offset": 3, "length": 24}])
    path.write_bytes(write.encoded(root))
    piece = engine.load(with_external_weights(path)).extract(inputs=["a"], outputs=["scaled"])
    (y,) = engine.run(engine.load(engine.to_bytes(piece)), [np.ones((2, 3), "f4")])
    np.testing.assert_array_equal(y, np.ones((2, 3), "f4") * WEIGHTS)


def as_upstream_writes(root):
    """Back to front with shared vtables, by the flatbuffers library, and so independently of our writer."""
    builder = flatbuffers.Builder()

    def put(kind, value):
        item = kind.strip("[]")
        if kind == "string":
            return builder.CreateString(value)
        if kind == "[ubyte]":
            return builder.CreateByteVector(value.read().tobytes())
        if item in schema.SCALARS:
            return builder.CreateNumpyVector(np.array(value, schema.SCALARS[item].name))
        if kind != item:
            entries = [put(item, entry) for entry in value]
            builder.StartVector(4, len(entries), 4)
            for entry in reversed(entries):
                builder.PrependUOffsetTRelative(entry)
            return builder.EndVector()
        fields = [field for field in schema.schema_fields(kind).values() if field.name in value]
        union = schema.OPERATOR_KINDS.get(value.get("value_type"))
        children = {
            f.name: put(union if f.type == "union" else f.type, value[f.name])
            for f in fields
            if f.type not in schema.SCALARS
        }
        builder.StartObject(64)
        for field in fields:
            if field.name in children:
                builder.PrependUOffsetTRelativeSlot(field.slot, children[field.name], 0)
            else:
                number = schema.ENUMS.get(field.type, {}).get(value[field.name], value[field.name])
                builder.PrependSlot(schema.SCALARS[field.type], field.slot, number, None)
        return builder.EndObject()

    builder.Finish(put(schema.ROOT, root), schema.IDENTIFIER)
    return bytes(builder.Output())


def test_a_newer_operator_survives_surgery_round_it_whole(monkeypatch):
    fields = [("count", "int"), ("label", "string"), ("sizes", "[long]"), ("rows", "Vec2D"), ("gain", "double")]
    novel = {name: SchemaField(name, slot, kind, 0) for slot, (name, kind) in enumerate(fields)}
    known = schema.schema_fields

    def newer(patch):
        patch.setitem(schema.OPERATOR_KINDS, 250, "Novel")
        for module in (schema, engine.format.read):
            patch.setattr(module, "schema_fields", lambda name: novel if name == "Novel" else known(name))
        patch.setattr(engine.format.read, "_plan_for", engine.format.read._plan_for.__wrapped__)  # without its cache

    def attributes(number):
        rows = {"data": [{"data": (number, 2)}, {"data": (3, 4)}]}
        return {"count": 8, "label": f"secret{number}", "sizes": (2**40, number), "rows": rows, "gain": 0.1}

    root = tables(engine.to_bytes(built()))
    for number in (0, 2, 3):
        root["nodes"][number]["primitive"] = {"value_type": 250, "value": attributes(number)}
    with monkeypatch.context() as patch:
        newer(patch)
        content = as_upstream_writes(root)
    for name in "first", "second":  # the second time, from a file of our own
        model = engine.load(content).extract(inputs=["trim:0"], outputs=["total"]).insert("Abs", name, after="b")
        content = engine.to_bytes(model)
    assert b"secret0" not in content and WEIGHTS[100:104].tobytes() not in content
    newer(monkeypatch)
    saved = {node["name"]: node["primitive"]["value"] for node in tables(content)["nodes"]}
    assert (saved["b"], saved["total"]) == (attributes(2), attributes(3))

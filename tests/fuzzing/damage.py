"""Ways to damage a file: in its bytes, or for a model in its tables, which gets past the reader."""

import copy
import io
import json
import math
import struct
import zipfile
from contextlib import suppress

import numpy as np

from engine.base.errors import ModelFileError
from engine.format.read import LazyTables, Reader
from engine.format.schema import DTYPES, ENUMS, OPERATOR_KINDS, ROOT, SCALARS, schema_fields
from engine.format.source import Blob, Source
from engine.format.write import Encoder, encoded

WHOLE = [0, 0, 1, 1, -1, -1, 2, 3, 4, -2, -5, 7, 8, 16, 17, 33, 255, 1000, 30_000, 100_000, 10**7, 2 * 10**9]
WHOLE += [2**31 - 1, -(2**31), 2**32, 2**62, 2**63 - 1, -(2**63)]
REAL = [0.0, -0.0, 1.0, -1.0, 0.5, 1e-45, 1e-30, 1e9, 3e38, -3e38, 1e308, 5e-324, math.nan, math.inf, -math.inf]
NAMES = [None, "", "x", "0", "²", "a:0", "{node} {0}", "<b>`*[$", "卷积", "a\0b\n\x1b[2J", b"\xff\xfe", "n" * 3000]


def in_bytes(content, random):
    """Cut, or with a few bytes or words changed, dropped or repeated."""
    data = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 4, 16])):
        at, way = random.randrange(len(data) + 1), random.randrange(12)
        if way == 0:
            del data[at:]
        elif way == 1:
            data[at : at + random.randrange(9)] = data[random.randrange(at + 1) :][: random.randrange(9)]
        elif way < 7:
            data[at : at + 1] = random.randbytes(1)
        else:
            data[at & -4 : (at & -4) + 4] = (random.choice(WHOLE) % 2**32).to_bytes(4, "little")
    return bytes(data)


def in_file(name, content, random):
    """A list of edits, an ONNX source or named tensors that is well formed, with a few wrong values in it."""
    change = {"json": _in_json, "onnx": _in_onnx, "npz": _in_npz}.get(name.rpartition(".")[2], in_bytes)
    try:
        return change(content, random)
    except Exception:  # it was damaged before, and each library says so in its own way
        return in_bytes(content, random)


def _in_json(content, random):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    document = json.loads(content)
    for _ in range(random.choice([1, 1, 2, 4])):
        everywhere = list(places(document))
        holder, key = random.choice(everywhere)
        alike = [other[at] for other, at in everywhere if type(other[at]) is type(holder[key])]
        texts = [*(name for name in NAMES if not isinstance(name, bytes)), "\ud800"]
        values = random.choice([WHOLE, REAL, texts, alike, alike, [[], {}, [[]], [[1], 2], True, 10**400]])
        holder[key] = copy.deepcopy(random.choice(values))
        if random.random() < 0.15:
            del holder[key]
    return json.dumps(document).encode()


def _in_onnx(content, random):
    import onnx

    def places(message):
        for field, value in message.ListFields():
            yield message, field
            if field.message_type:
                for inner in [value] if hasattr(value, "ListFields") else value:
                    yield from places(inner)

    proto = onnx.load_model_from_string(content)
    texts = ["", "x", "Relu", "Transpose", "Constant", *(name for node in proto.graph.node for name in node.output)]
    for message, field in random.choices(list(places(proto)), k=random.choice([1, 1, 2, 4])):
        old = getattr(message, field.name)
        new = random.choice(texts if field.type == field.TYPE_STRING else [*range(-1, 20), *WHOLE])
        try:
            if hasattr(old, "append"):
                old[random.randrange(len(old))] = new
            else:
                setattr(message, field.name, new)
        except (TypeError, ValueError, AttributeError):
            message.ClearField(field.name)
    return proto.SerializeToString()


def _in_npz(content, random):
    arrays = dict(np.load(io.BytesIO(content)))
    for key in random.choices(list(arrays), k=random.choice([1, 2, 4])):
        x, dtype = arrays[key], random.choice(["bool", "int8", "uint64", "float16", ">f4", "complex64", "U2", "g"])
        with np.errstate(all="ignore"):
            others = [x.T, x.ravel(), x[None], x[..., :0], x.ravel()[0], x.astype(dtype), x * random.choice(REAL)]
        arrays[random.choice([key, key, random.choice(list(arrays)), str(random.choice(NAMES))])] = random.choice(
            others
        )
    with zipfile.ZipFile(out := io.BytesIO(), "w") as packed:
        for key, array in arrays.items():
            with packed.open(f"{key}.npy", "w") as member:
                np.save(member, array)
    return out.getvalue()


def tables_of(content):
    with Reader.of(Source(content)) as reader:
        root = reader.table(ROOT, reader.follow(0))
    for row in root.get("allTensors", ()):
        if isinstance(row.get("quantParams"), LazyTables):
            row["quantParams"] = list(row["quantParams"])
    return root


def in_structure(content, random):
    """A well-formed file with a few wrong values in it. One that cannot be read has its bytes damaged instead."""
    with suppress(ModelFileError):
        root = tables_of(content)
        if root.get("nodes") and root.get("allTensors"):
            for change in random.choices(_CHANGES, k=random.choice([1, 1, 1, 2, 2, 3, 6])):
                change(root, random)
            return encoded(root)
    return in_bytes(content, random)


def _number(dtype, random):
    if dtype.kind not in "iu":
        with np.errstate(over="ignore"):
            return dtype.type(random.choice(REAL)).item()
    return min(max(random.choice(WHOLE), np.iinfo(dtype).min), np.iinfo(dtype).max)


def _vector(old, new, random):
    values, way = list(old if old is not None else ()), random.randrange(12)
    if way == 0:
        return values[: random.randrange(len(values) + 1)]
    if way == 1:
        return (values or [new()]) * random.choice([2, 5, 300]) if len(values) < 1000 else []
    if way == 2:
        return [new()] * len(values)
    if way == 3:
        return random.sample(values, len(values))
    at = random.randrange(len(values) or 1)
    values[at : at + (way > 4)] = [new()]
    return values


def _value(kind, old, random):
    item = kind.strip("[]")
    if kind in ENUMS:
        return random.choice([*ENUMS[kind].values(), 99])
    if kind in SCALARS:
        return _number(np.dtype(SCALARS[kind].name), random)
    if (kind != item or kind == "string") and random.random() < 0.08:
        return None
    if kind == "string":
        return random.choice(NAMES)
    if kind == "[ubyte]":
        return Blob.of(in_bytes(old.read().tobytes() if old else bytes(16), random))
    if kind == item:
        return _changed(kind, dict(old or {}), random)
    return _vector(old, lambda: _value(item, random.choice(old) if old else None, random), random)


def _changed(table, row, random, among=None):
    if fields := among or list(schema_fields(table)):
        field = random.choice(fields)
        row[field] = _value(schema_fields(table)[field].type, row.get(field), random)
    return row


def _attribute(root, random):
    primitive = random.choice(root["nodes"]).setdefault("primitive", {})
    _changed(OPERATOR_KINDS.get(primitive.get("value_type"), ""), primitive.setdefault("value", {}), random)


def _operator(root, random):
    primitive = {"value_type": random.randrange(len(OPERATOR_KINDS) + 3), "value": {}}
    random.choice(root["nodes"])["primitive"] = random.choice([primitive] * 9 + [{}])


def _constant(root, random):
    """Other values, with the shape that they need."""
    rows = [row for row in root["allTensors"] if row.get("data") and DTYPES.get(row.get("dataType"), object) != "O"]
    row = min(random.choices(rows, k=2), key=lambda row: row["data"].size) if rows else {}
    if (dtype := DTYPES.get(row.get("dataType"))) and row["data"].size % dtype.itemsize == 0:
        old, dtype = row["data"].read().view(dtype), random.choice([dtype] * 4 + [np.dtype("int64")])
        with np.errstate(all="ignore"):
            values = np.array(_vector(old.astype(dtype).tolist(), lambda: _number(dtype, random), random), dtype)
        row |= {"data": Blob.of(values.tobytes()), "dataType": next(n for n in DTYPES if DTYPES[n] == dtype)}
        row["dims"] = row.get("dims") if values.size == old.size else values.shape


def _shape(root, random):
    """Of an input, and of all that are like it, so that they still agree."""
    inputs = [root["allTensors"][i] for i in root.get("inputIndex") or () if i < len(root["allTensors"])]
    old = random.choice(inputs or root["allTensors"]).get("dims")
    new = _value("[int]", old, random)
    for row in inputs:
        row["dims"] = new if row.get("dims") == old and random.random() < 0.9 else row.get("dims")


def _dtype(root, random):
    old, new = random.choice(root["allTensors"]).get("dataType"), random.choice([*DTYPES, 0, 12, 99])
    share = random.choice([0.3, 1])
    for row in (row for row in root["allTensors"] if row.get("dataType") == old and random.random() < share):
        if row.get("data") and all(DTYPES.get(n, object) != np.dtype("O") for n in (old, new)):
            with np.errstate(all="ignore"), suppress(ValueError):  # bytes that are no whole number of values
                row["data"] = Blob.of(row["data"].read().view(DTYPES[old]).astype(DTYPES[new]).tobytes())
        row["dataType"] = new


def _tensor(root, random):
    _changed(
        "Tensor", random.choice(root["allTensors"]), random, [None, ["dims", "data", "format"]][random.randrange(2)]
    )


def _quantisation(root, random):
    row = random.choice([row for row in root["allTensors"] if row.get("quantParams")] or root["allTensors"])
    _changed("Tensor", row, random, ["quantParams"] * 4 + ["weightQuantCompressType", "quantClusters"])
    for entry in (row.get("quantParams") or ())[:1]:
        _changed("QuantParam", entry, random, ["scale", "zeroPoint", "numBits", "inited", "varCorr", "meanCorr"])


def _wiring(root, random):
    tensors, nodes = len(root["allTensors"]), len(root["nodes"])
    places = [(row, field, tensors) for row in root["nodes"] for field in ("inputIndex", "inputIndex", "outputIndex")]
    places += [(root, "inputIndex", tensors), (root, "outputIndex", tensors)]
    for row in root.get("subGraph") or ():
        places += [(row, "inputIndices", tensors), (row, "outputIndices", tensors), (row, "nodeIndices", nodes)]
    row, field, count = random.choice(places)
    row[field] = _vector(row.get(field), lambda: random.randrange(count + (random.random() < 0.1)), random)


def _parts(root, random):
    """Nodes, tensors or subgraphs that are swapped, repeated or dropped."""
    field = random.choice(["nodes", "allTensors", "subGraph", "subGraph"])
    if rows := root.get(field):
        root[field] = _vector(rows, lambda: copy.copy(random.choice(rows)), random)[: 2 * len(rows) + 2] or rows[:1]


def _label(root, random):
    name = random.choice(NAMES)
    for row in random.choices([root, *root["nodes"], *root["allTensors"], *(root.get("subGraph") or ())], k=4):
        row["name"] = name
    _changed("CNode", random.choice(root["nodes"]), random, ["quantType", "deviceType", "name"])


_CHANGES = [_attribute] * 6 + [_constant] * 5 + [_shape] * 4 + [_dtype] * 2 + [_wiring] * 3
_CHANGES += [_operator, _tensor, _tensor, _quantisation, _parts, _label]


class _Sharing(Encoder):
    def __init__(self):
        super().__init__()
        self._waiting = {}

    def _write(self, offset, kind, value):
        """Level by level, since an object has to follow all that refer to it."""
        self._waiting.setdefault((kind, id(value)), (kind, value, []))[2].append(offset)
        while not offset and self._waiting:
            kind, value, (first, *others) = self._waiting.pop(next(iter(self._waiting)))
            super()._write(first, kind, value)
            target = first + struct.unpack_from("<I", self._out, first)[0]
            for other in others:
                struct.pack_into("<I", self._out, other, target - other)


def aliased(root):
    """A file in which an object that occurs many times is written once, so that it decodes to far more than it has."""
    return b"".join(_Sharing().content(root).chunks())

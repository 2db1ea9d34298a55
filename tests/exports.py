"""Real exports: narrow networks with random weights, as `torch.onnx.export` and the 2.0.0 converter write them.

NAME.ms is fixed and NAME.dynamic.ms has dynamic axes. NAME.npz has the inputs `in0`... and onnxruntime's outputs
`out0`... (and `device0`... where the runtime differs). NAME.new.npz has the same for a fresh export at another size.
Each network is an archive inside the archive, so that the weights which its files share are packed once.
swin_zeroed.ms and swin_zeroed.dynamic.ms have zeros for weights and no recordings: they are for timing.
"""

import io
import json
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

import engine

_ARCHIVE = Path(__file__).with_name("data") / "exports.zip"

with zipfile.ZipFile(_ARCHIVE) as _packed:
    # `runtime` and `runtime_dynamic` are the 2.0.0 verdicts. `resize` (model-labelled) says where the size lies.
    CASES = {row["name"]: row for row in json.loads(_packed.read("cases.json"))}


@cache
def _files(name):
    with zipfile.ZipFile(_ARCHIVE) as packed, zipfile.ZipFile(io.BytesIO(packed.read(f"{name}.zip"))) as network:
        return {file: network.read(file) for file in network.namelist()}


def content(file):
    """The bytes of a file, such as "bert.dynamic.ms"."""
    return _files(file.split(".")[0])[file]


def load(stem):
    """A model, such as "bert" or "bert.dynamic"."""
    return engine.load(content(f"{stem}.ms"))


def arrays(stem, prefix):
    """The arrays "in", "out" or "device" of a recording, such as "bert" or "bert.new"."""
    with np.load(io.BytesIO(content(f"{stem}.npz"))) as stored:
        return [stored[f"{prefix}{i}"] for i in range(sum(key.startswith(prefix) for key in stored))]


def written(file, folder):
    """The path of a copy in `folder`, for a command."""
    path = folder / file
    path.write_bytes(content(file))
    return path

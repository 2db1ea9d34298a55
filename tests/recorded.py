"""Cases with the real runtime's verdict and outputs, and how the engine is held to them.

An archive holds GROUP/NAME.ms, GROUP/NAME.npz (in0, ..., and out0, ... for a match) and GROUP/cases.json.
They were recorded on the build 2.0-x86. A failure's `rules` are model-labelled: each was read against the case's note.
"""

import io
import json
import os
import zipfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import engine

DATA = Path(__file__).with_name("data")
PUBLIC = Path(os.environ.get("SPORESCOPE_PUBLIC_MODELS") or DATA / "public")  # other people's models, never committed


class Case(NamedTuple):
    label: str
    row: dict
    content: bytes
    arrays: bytes

    def numbered(self, prefix):
        with np.load(io.BytesIO(self.arrays)) as stored:
            return [stored[f"{prefix}{i}"] for i in range(sum(key.startswith(prefix) for key in stored))]

    def model(self):
        """At the size of its inputs."""
        return engine.load(self.content).resize([x.shape for x in self.numbered("in")])


@cache
def groups(archive):
    found = {}
    with zipfile.ZipFile(DATA / archive) as packed:
        for index in (name for name in packed.namelist() if name.endswith("cases.json")):
            folder = index.removesuffix("cases.json")
            stems = [(folder + row["name"], row) for row in json.loads(packed.read(index))]
            found[folder.rstrip("/")] = [
                Case(stem, row, packed.read(f"{stem}.ms"), packed.read(f"{stem}.npz")) for stem, row in stems
            ]
    return found


def assert_agree(actual, expected, tolerance):
    """Floats within tolerance * max(1, largest |expected|), integers within int(tolerance)."""
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        largest = float(np.abs(theirs[np.isfinite(theirs)].astype("f8")).max(initial=1))
        limit = tolerance * largest if theirs.dtype.kind == "f" else int(tolerance)
        np.testing.assert_allclose(ours.astype("f8"), theirs.astype("f8"), rtol=0, atol=limit)


def assert_conforms(case, may_warn=False):
    inputs, expect = case.numbered("in"), case.row["expect"]
    model = case.model()
    report = engine.check(model, runtime="2.0-x86")
    found, outputs = list(report.diagnostics), None
    try:
        outputs = engine.run(model, inputs)
    except engine.ModelError as error:
        found += error.diagnostics
    assert all(diagnostic.rule != "unsupported-operator" for diagnostic in found)
    if expect != "match":
        wanted = ("error",) if expect == "error" else ("error", "warning")
        fired = {d.rule for d in found if d.severity in wanted and case.row.get("node", d.node) == d.node}
        assert fired and fired == set(case.row["rules"]), case.row["note"]
        return
    assert not [d.message for d in found if d.severity == "error" or (d.severity == "warning" and not may_warn)]
    expected = case.numbered("out")
    assert all(spec.shape in (None, array.shape) for spec, array in zip(report.outputs, expected, strict=True))
    assert_agree(outputs, expected, case.row["tolerance"])

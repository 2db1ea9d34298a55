"""Holds the table to what was recorded on each build.

`device.zip` has the verdicts of a 2.7 device build on arm64, under emulation, for the models in the other archives and
for its own `probes/`. Its `troubles/` are models whose faults once got no warning.
"""

import json
import zipfile
from functools import cache

import pytest

import engine
from engine.quirks import QUIRKS
from engine.quirks.builds import ARM, X86
from tests import exports
from tests.recorded import DATA, groups

BUILDS = {"float32": "2.7-arm64", "float16": "2.7-arm64-float16"}
# These faults need particular values or timing, so a run can escape them.
ESCAPABLE = {"reduce-max-negative", "segment-threads", "reads-input-as-float32"}
# Values that overflow float16, and an ArgMax that its rounding flips: no row of the table is about magnitudes.
BY_MAGNITUDE = {
    "Activation/011",
    "Activation/026",
    "probes/behind-Activation-011",
    "bert",
    "bert.dynamic",
    "networks/004",
}

with zipfile.ZipFile(DATA / "device.zip") as packed:
    FILES = {name: packed.read(name) for name in packed.namelist()}
VERDICTS = json.loads(FILES["verdicts.json"])


def recorded(*archives):
    return {case.label: case for archive in archives for cases in groups(archive).values() for case in cases}


@cache
def models():
    cases = recorded("operators.zip", "networks.zip")

    def load(label):
        if label in cases:
            return cases[label].model()
        if label.startswith("probes/"):
            return engine.load(FILES[f"{label}.ms"])
        return exports.load(label).resize([x.shape for x in exports.arrays(label.removesuffix(".dynamic"), "in")])

    return {label: load(label) for label in VERDICTS}


def rows_at(model, runtime):
    found = engine.check(model, runtime=runtime).diagnostics
    return {d.facts["quirk"] for d in found if "quirk" in d.facts and d.severity == "warning"}


@pytest.mark.parametrize("precision", BUILDS)
def test_the_device_goes_wrong_exactly_where_there_is_a_warning(precision):
    missed, false = set(), set()
    for label, verdicts in VERDICTS.items():
        rules = {quirk.rule for quirk in rows_at(models()[label], BUILDS[precision])}
        if verdicts.get(precision) == "agrees" and rules - ESCAPABLE:
            false.add(label)
        elif verdicts.get(precision, "agrees") != "agrees" and not (rules or engine.check(models()[label]).errors):
            missed.add(label)
    assert not false
    assert missed == (BY_MAGNITUDE if precision == "float16" else set())


@pytest.mark.parametrize("name", exports.CASES)
def test_a_real_export_has_a_warning_exactly_where_the_x86_build_refuses_it(name):
    for label, key in ((name, "runtime"), (f"{name}.dynamic", "runtime_dynamic")):
        if label in models() and exports.CASES[name][key] != "differs":
            assert bool(rows_at(models()[label], *X86)) == (exports.CASES[name][key] != "agrees")


def test_every_row_has_a_recorded_failure_or_a_source_for_its_builds():
    failures = [case for case in recorded("operators.zip", "quirks.zip").values() if case.row["expect"] == "flag"]
    on_x86 = {quirk for case in failures for quirk in rows_at(case.model(), *X86)}
    on_arm = {
        quirk
        for label, verdicts in VERDICTS.items()
        for precision, verdict in verdicts.items()
        if verdict != "agrees"
        for quirk in rows_at(models()[label], BUILDS[precision])
    }
    unbacked = [
        (quirk.rule, quirk.kinds[:3], builds)
        for quirk in QUIRKS
        for builds, seen in ((X86, on_x86), (ARM, on_arm))
        if set(builds) & set(quirk.builds) and quirk not in seen and not quirk.source
    ]
    assert not unbacked


@pytest.mark.parametrize(
    "name, node, rule",
    [
        ("square_transpose", "swap", "transpose-deleted"),
        ("global_padded_pool", "pool", "global-pads"),
        ("scatter_negative", "ScatterNd-0", "negative-coordinate"),
        ("int8_cubic", "Resize-0", "int8-cubic"),
        ("tile_zero", "TileFusion-0", "tile-zero"),
    ],
)
def test_trouble_is_flagged(name, node, rule):
    assert (node, rule) in {(d.node, d.rule) for d in engine.check(engine.load(FILES[f"troubles/{name}.ms"])).warnings}

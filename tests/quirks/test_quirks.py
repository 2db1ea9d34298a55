"""Each warning names the right cause. `test_against_runtime` holds the same models to the real runtime."""

import pytest

import engine
from tests.reference import edges

EDGES = edges.fresh()


@pytest.mark.parametrize("rule, case", EDGES, ids=[case.note for _, case in EDGES])
def test_edge_has_its_warning_and_no_other(rule, case):
    report = engine.check(engine.load(case.content), runtime="2.0-x86")
    assert not report.errors
    assert {found.rule for found in report.warnings} == ({rule} if rule else set())

import zipfile

import numpy as np
import pytest

import engine
from tests.recorded import DATA, PUBLIC, assert_conforms, groups

# Archives of other kinds have one cases.json, at their root.
ARCHIVES = sorted(path.name for path in DATA.glob("*.zip") if not zipfile.Path(path, "cases.json").exists())
CASES = [case for archive in ARCHIVES for cases in groups(archive).values() for case in cases]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.label)
def test_recorded_case(case):
    # Converted networks were not made to avoid the runtime's faults, so a warning on one may be true.
    assert_conforms(case, may_warn=case.label.startswith("networks"))


@pytest.mark.skipif(not PUBLIC.exists(), reason="the public models are absent")
def test_face_classifier_gives_its_golden_output():
    picture = np.fromfile(PUBLIC / "ml_face_isface.input", "<f4").reshape(1, 3, 48, 48).transpose(0, 2, 3, 1)
    (scores,) = engine.run(engine.load(PUBLIC / "ml_face_isface.ms"), [picture])
    np.testing.assert_allclose(scores.ravel(), np.fromfile(PUBLIC / "ml_face_isface0.output", "<f4")[-2:], atol=1e-5)

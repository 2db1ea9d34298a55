"""Long work can be stopped at any report, and the model then gives what it would have given."""

import numpy as np
import pytest

import engine
from engine.base.progress import watched
from engine.repair.float16 import float16_cure
from tests.fuzzing.uses import SAMPLES


class Stop(Exception):
    pass


def sample(name, *shapes):
    model = engine.load(SAMPLES / f"{name}.ms")
    return model.resize(shapes) if shapes else model


def squares():
    builder = engine.Builder("squares")
    x = builder.input("x", (1, 4))
    return builder.model(builder.add("Sqrt", "root", builder.add("Square", "square", x)))


def edits_of(*fixes):
    return [fix.edits for fix in fixes]


WORK = {
    "Deriving the formulas": (lambda: sample("unet", (-1, -1, -1, 1)), lambda model: repr(engine.sizes(model))),
    "Testing the formulas": (lambda: sample("unet", (1, -1, 32, 1)), lambda model: repr(engine.sizes(model))),
    "Following the sizes": (lambda: sample("shufflenet", (2, 96, 96, 3)), lambda m: engine.check(m).diagnostics),
    "Testing the new batch": (lambda: sample("shufflenet"), lambda m: edits_of(engine.retarget(m, [(2, 96, 96, 3)]))),
    "Searching for fixes": (lambda: sample("broken_axis"), lambda model: edits_of(*engine.suggest(model))),
    "Working round the warnings": (lambda: engine.example("Elu")[0], lambda m: edits_of(engine.workaround(m))),
    "Curing the overflows": (squares, lambda model: edits_of(float16_cure(model, [np.full((1, 4), 300, "f4")]))),
}


@pytest.mark.parametrize("words", WORK)
def test_stopped_work_leaves_nothing_half_done(words):
    make, work = WORK[words]
    told = []
    with watched(lambda done, total, said: told.append(said)):
        expected = work(make())
    assert expected and told.count(words) > 1

    reports = iter(range(told.count(words) // 2))

    def stop_midway(done, total, said):
        if said == words and next(reports, None) is None:
            raise Stop

    model = make()
    with watched(stop_midway), pytest.raises(Stop):
        work(model)
    assert work(model) == expected

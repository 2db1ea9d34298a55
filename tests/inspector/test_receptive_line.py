from random import Random

import engine
from inspector.state.session import Session
from inspector.views.receptive import receptive_line


def test_the_field_after_any_edits_is_that_of_a_model_opened_with_them():
    session, random = Session.of_sample("shape_classifier"), Random(0)
    last = session.model.node("conv3").index
    seen = set()
    for _ in range(12):
        name, field = random.choice(["conv1", "conv2", "conv3"]), random.choice(["stride", "dilation"])
        session.debugger.edit(name, **{field: (random.randint(1, 2), 1)})
        fresh = Session("fresh", engine.Debugger(session.model))
        assert receptive_line(session, last) == receptive_line(fresh, last)
        seen.add(receptive_line(session, last))
    assert len(seen) > 3

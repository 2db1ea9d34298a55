from urllib.parse import parse_qsl

import numpy as np
import pytest

import engine
from engine.analysis.audit import simulated_nodes
from engine.teaching.lessons import lessons
from engine.teaching.link import read_link, write_link
from engine.teaching.playground import Playground
from engine.teaching.presets import cases_of, preset_of
from inspector.learn.scene import scene_of
from inspector.learn.state import LearnState
from inspector.state.places import Pick

CASES = [case for name in lessons() for case in cases_of(name)]


def opened(link, stage=None):
    return Playground(read_link(dict(parse_qsl(link))), stage)


def value(playground, name):
    return playground.debugger.tensor(f"{name}:0" if name in playground.setup.stages else name)


def cards(playground, pick=None):
    return {card.title: card for card in scene_of(playground, "all", pick).cards.values()}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.topic}-{case.title}")
def test_a_case_does_what_it_claims(case):
    playground = Playground(case.setup, case.stage)
    if case.breaks:
        assert [error.rule for error in playground.errors if error.node == case.stage] == [case.breaks]
    else:
        assert not playground.errors
        assert list(value(playground, playground.stage).shape) == case.gives
    assert not playground.debugger.report.warnings
    assert preset_of(playground.setup) == case
    linked = Playground(read_link(write_link(playground.setup)))
    assert engine.to_bytes(linked.model) == engine.to_bytes(playground.model)
    assert linked.setup.float16 == playground.setup.float16
    for stage in playground.setup.stages:
        playground.select(stage)
        first = scene_of(playground, "stages", None).beside(None, 1)
        assert (first is not None) == (playground.node in playground.computed)
        assert first is None or scene_of(playground, "stages", first).caption.startswith(stage)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def test_attention_is_attention():
    playground = opened("lesson=attention")
    heads = np.split(playground.inputs[0], 2, axis=1)
    mask = np.triu(np.full((3, 3), -np.inf), 1)
    expected = np.hstack([softmax(x @ x.T / np.sqrt(2) + mask) @ x for x in heads])
    np.testing.assert_allclose(value(playground, "merged"), expected, atol=1e-4)


def test_a_cache_gives_the_last_row_of_full_attention():
    playground = opened("lesson=kv_cache")
    past_keys, past_values, key, new, query = playground.inputs
    expected = softmax(query @ np.vstack([past_keys, key]).T) @ np.vstack([past_values, new])
    np.testing.assert_allclose(value(playground, "mixed"), expected, atol=1e-5)


def test_the_comparisons_come_out_as_the_lessons_say():
    for link, a, b, same in [
        ("lesson=broadcasting", "direct", "by_hand", True),
        ("lesson=pixel_shuffle", "direct", "picture", True),
        ("lesson=pixel_shuffle&rows.perm=0+1+2+3", "direct", "picture", False),
        ("lesson=channels", "reshaped", "transposed", False),
        ("lesson=channels", "back", "x", True),
        ("lesson=channels&x=1x2x4x1&reshaped.shape=1+1+2+4", "reshaped", "transposed", True),
    ]:
        playground = opened(link)
        assert np.array_equal(value(playground, a), value(playground, b)) == same, link
    assert value(opened("lesson=channel_shuffle"), "shuffled")[0].tolist() == [1, 4, 2, 5, 3, 6]


def test_int8_is_exact_and_its_scale_can_be_edited():
    playground = opened("lesson=int8")
    assert value(playground, "quantised").tolist() == [[-90, -13, 0, 0], [3, 3, 76, 127]]
    assert value(playground, "doubled").tolist() == [[-128, -26, 0, 0], [6, 6, 127, 127]]
    assert not simulated_nodes(playground.model, playground.debugger.report)
    coarse = Playground(playground.edited("quantised", "scale", 1))
    assert value(coarse, "quantised").tolist() == [[-9, -1, 0, 0], [0, 0, 8, 15]]
    assert write_link(Playground(coarse.edited("quantised", "scale", 0.1)).setup) == {"lesson": "int8"}


def test_float16_overflows_where_float32_does_not():
    half = opened("lesson=float16")
    assert np.argwhere(np.isinf(value(half, "squares"))).tolist() == [[1, 3]]
    assert not value(half, "normed")[1].any()
    for link in ("lesson=float16&float16=false", "lesson=float16&factor.values=0.0625"):
        np.testing.assert_allclose(value(opened(link), "normed"), [[0.4, 0.8, 0.8, 1.6]] * 2, atol=1e-3)


@pytest.mark.parametrize("name", ["channels", "pixel_shuffle", "channel_shuffle"])
def test_a_moved_cell_keeps_its_colour(name):
    shown = [card for title, card in cards(opened(f"lesson={name}")).items() if title != "difference"]
    pairs = {pair for card in shown for pair in zip(card.values.ravel().tolist(), card.tint.ravel().tolist())}
    assert len(pairs) == len(dict(pairs)) == shown[0].values.size  # the values are all different
    assert len(set(dict(pairs).values())) > 1 and -1 not in dict(pairs).values()


def test_a_computed_cell_keeps_a_colour_until_it_mixes_with_another():
    attention = cards(opened("lesson=attention"))
    assert (attention["weights"].tint == np.arange(2)[:, None, None]).all()
    assert attention["merged"].tint.tolist() == attention["x"].tint.tolist() == [[0, 0, 1, 1]] * 3
    assert cards(opened("lesson=attention&tokens.perm=0+1+2"))["merged"].tint[0].tolist() == [0, 0, 0, 0]
    separable = cards(opened("lesson=separable"))
    assert (separable["depthwise"].tint == [0, 1]).all() and (separable["pointwise"].tint == -1).all()


def test_a_click_lights_every_stage():
    playground = opened("lesson=channel_shuffle", "turned")
    pick = Pick(True, 1, (0, 2, 0))
    assert all(card.values[card.lit].tolist() == [3] for card in cards(playground, pick).values())
    assert scene_of(playground, "stages", pick).caption == "turned[0,2,0] = groups[0,0,2] = x[0,2] = 3"


def test_a_click_lights_the_weights_of_earlier_stages():
    shown = cards(opened("lesson=separable"), Pick(True, 1, (0, 0, 0, 2)))
    assert shown["filters"].lit.all() and shown["mixer"].values[shown["mixer"].lit].tolist() == [0, 2]
    assert shown["x"].lit[0, :2, :2].all() and shown["x"].lit.sum() == 8


def test_axes_lose_their_names_when_an_edit_may_have_moved_them():
    assert cards(opened("lesson=attention&weights.axis=1"))["weights"].names == ("head", "q", "k")
    shown = cards(opened("lesson=attention&tokens.perm=0+1+2"))
    assert shown["mixed"].names and not shown["tokens"].names


@pytest.mark.parametrize("name", lessons())
def test_any_parameter_can_be_broken_and_the_lesson_is_still_drawn(name):
    base, random = opened(f"lesson={name}"), np.random.default_rng(0)
    knobs = [(s, p) for s in base.setup.stages for p in base.setup.parameters_at(base.model, s).values()]
    errors = 0
    for stage, parameter in knobs:
        state = LearnState(base)
        wrong = random.integers(-2, 5, np.size(parameter.value)).tolist()
        if state.change(lambda: base.edited(stage, parameter.name, wrong if len(wrong) > 1 else wrong[0]), stage):  # noqa: B023
            errors += bool(state.playground.errors)
            assert len(cards(state.playground, Pick(False, 0, (0,) * base.inputs[0].ndim))) > len(base.setup.stages)
            state.follow(state.link() | {"utm_source": "mail"})
            assert not state.problem and state.playground.stage == stage
    assert errors

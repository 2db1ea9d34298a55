import math
import re
import tracemalloc
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import pytest

import engine
from engine.teaching.catalogue import families
from engine.teaching.cures import judge
from engine.teaching.dilation import both_ways
from engine.teaching.download import as_file
from engine.teaching.link import read_link, write_link
from engine.teaching.playground import Playground
from engine.teaching.presets import preset_of, presets
from engine.teaching.questions import ASKED, Question
from inspector.learn.scene import scene_of
from inspector.learn.state import LearnState
from inspector.state.places import Pick
from sample_models import path
from sample_models.broken import BROKEN

PRESETS = [preset for cases in presets().values() for preset in cases]


def opened(link):
    return Playground(read_link(dict(parse_qsl(link))))


def results(playground):
    return engine.run(playground.model, playground.inputs)


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: f"{preset.topic}-{preset.title}")
def test_a_preset_does_what_it_claims(preset):
    playground = Playground(preset.setup)
    if preset.breaks:
        assert [error.rule for error in playground.errors] == [preset.breaks]
    else:
        assert list(results(playground)[0].shape) == preset.gives
    assert preset_of(playground.setup, preset.view) == preset
    linked = Playground(read_link(write_link(playground.setup)))
    assert engine.to_bytes(linked.model) == engine.to_bytes(playground.model)
    assert [x.tolist() for x in linked.inputs] == [x.tolist() for x in playground.inputs]
    assert scene_of(playground, preset.view or "stages", None).cards


def test_each_operator_taught_in_depth_has_cases_breakages_and_questions():
    assert set(presets()) == set(ASKED)
    for cases in presets().values():
        assert cases[0].link == ""
        assert any(case.breaks for case in cases)


def test_every_operator_has_a_working_example_and_one_family():
    assert sorted(kind for kinds in families().values() for kind in kinds) == engine.operators()
    for kind in engine.operators():
        playground = opened(f"op={kind}")
        assert not playground.errors
        assert write_link(playground.setup) == {"op": kind}


@pytest.mark.parametrize(
    ("kind", "label", "shape", "followed"),
    [
        ("Conv2DFusion", "x", (1, 4, 4, 3), {"w": (1, 2, 2, 3)}),
        ("Conv2DFusion", "x", (1, 8, 4, 1), {}),
        ("Conv2DFusion", "w", (4, 2, 2, 1), {"bias": (4,)}),
        ("Conv2dTransposeFusion", "x", (1, 2, 2, 2), {"w": (2, 3, 3, 1)}),
        ("MatMulFusion", "a", (2, 5), {"b": (5, 4)}),
        ("FullConnection", "x", (2, 2, 3), {"w": (3, 6)}),
        ("AddN", "xs0", (4, 3), {"xs1": (4, 3), "xs2": (4, 3)}),
        ("Concat", "xs0", (3, 3), {"xs1": (3, 2)}),
        ("BatchNorm", "x", (3, 4), {"mean": (4,), "variance": (4,)}),
    ],
)
def test_other_tensors_follow_a_shape(kind, label, shape, followed):
    before = opened(f"op={kind}")
    after = Playground(before.resized(label, shape))
    assert not after.errors
    changed = {name: x.shape for name, x in after.setup.tensors.items() if x != before.setup.tensors[name]}
    assert changed == {label: shape, **followed}


def test_a_second_input_can_still_be_made_wrong():
    assert Playground(opened("op=AddFusion").resized("b", (4,))).errors


@pytest.mark.parametrize(
    ("link", "shapes"),
    [
        ("op=Split&output_num=1&size_splits=5", [(3, 5)]),
        ("op=Unstack&axis=1", [(3,)] * 4),
        ("op=Unstack&x=2x5", [(5,)] * 2),
    ],
)
def test_outputs_follow(link, shapes):
    assert [y.shape for y in results(opened(link))] == shapes


def test_the_parts_of_a_split_follow_their_number():
    assert [y.shape for y in results(Playground(opened("op=Split").edited("Split", "output_num", 3)))] == [
        (3, 2),
        (3, 2),
        (3, 1),
    ]


def test_a_downloaded_example_always_has_an_input_that_is_read():
    model = engine.load(as_file(opened("op=Range&limit=9").model))
    assert model.consumers[model.input_indices[0]]
    assert engine.run(model, [np.zeros(1)])[0].tolist() == [2, 5, 8]


def test_typed_values():
    assert results(opened("op=Neg&x.values=[[1,2],[3,4]]"))[0].tolist() == [[-1, -2], [-3, -4]]
    assert results(opened("op=Neg&x=5&x.values=1+2"))[0].tolist() == [-1, -2, -1, -2, -1]


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("op=Fill&shape=100000+100000", "10,000,000,000 cells"),
        ("op=Fill&shape=10000+10000", "100,000,000 cells"),
        ("op=PadFusion&paddings=2000000000+0+0+0", "[2000000002, 3]"),
        ("op=Abs&x=9000x9000", "81,000,000 cells"),
        ("op=Abs&x=0x9000x9000", "81,000,000 cells"),
        ("op=Conv2DFusion&x=1x100x100x1&w=1x50x50x1", "6,502,500 multiplications"),
        ("op=Conv2DFusion&pad_list=9000+9000+9000+9000&stride=9000+9000", "[1, 18004, 18004, 1]"),
        ("op=MaxPoolGrad&kernel_size=9000+9000&pad_mode=SAME", "81,000,000 cells"),
        ("op=Conv2DBackpropFilterFusion&pad_list=9000+9000+9000+9000&stride=18000+18000", "[18000, 18000]"),
        ("op=RaggedRange&limits.values=100000000", "could make"),
        ("op=Unstack&x=500x2", "not 500"),
        ("op=Abs&x=1x1x1x1x1x1x1x1x1", "9 axes"),
        ("op=Abs&x.values=" + "[" * 3000, "deep"),
        ("op=Abs&x.values=" + "1+" * 9000, "characters"),
        ("op=Abs&x=-1x2", "0 or more"),
        ("op=Abs&x.values=wavy", "counting"),
        ("op=Gather&indices.values=0.5", "int32"),
        ("lesson=nothing", "attention"),
        ("lesson=unet&stage=x", "skip"),
        ("lesson=unet&x=1x70x100x1", "14,000 cells"),
        ("lesson=int8&quantised.scale=1+2", "one value"),
        ("lesson=int8&quantised.zero_point=0.5", "int32"),
        ("lesson=float16&float16=maybe", "true or false"),
        ("op=Nothing", "does not compute"),
        ("op=Crop&cell=x", "cell"),
        ("op=Crop&view=x", "view"),
        ("exercise=shape&question=-1", "question"),
        ("exercise=shape&op=Abs", "no questions"),
        ("exercise=repair&model=unet", "broken_crop"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_link_is_refused_before_anything_is_allocated(link, words):
    state = LearnState()
    before = state.link()
    tracemalloc.start()
    state.follow(dict(parse_qsl(link)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert words in state.problem
    assert peak < 2**22
    assert state.link() == before


def test_the_links_in_the_manual_open():
    links = re.findall(r"^/learn\?(\S+)", (Path(__file__).parents[2] / "docs/teaching.md").read_text("utf-8"), re.M)
    assert links
    for link in links:
        state = LearnState()
        state.follow(dict(parse_qsl(link)))
        assert not state.problem and not state.playground.errors
        assert state.link() == dict(parse_qsl(link))


@pytest.mark.parametrize("seed", range(12))
def test_space_to_batch_round_a_plain_convolution_is_a_dilated_one(seed):
    rng = np.random.default_rng(seed)
    (bh, bw), (kh, kw), (top, left) = rng.integers(1, 4, 2), rng.integers(1, 4, 2), rng.integers(0, 3, 2)
    height, width = rng.integers(9, 12, 2)
    bottom, right = -(height + top) % bh, -(width + left) % bw
    link = f"op=SpaceToBatchND&x=2x{height}x{width}x2&x.values=signed&block_shape={bh}+{bw}"
    playground = opened(f"{link}&paddings={top}+{bottom}+{left}+{right}")
    kernel = rng.integers(-3, 4, (kh, kw))
    padded = np.pad(playground.inputs[0], [(0, 0), (top, bottom), (left, right), (0, 0)])
    rows, columns = padded.shape[1] - (kh - 1) * bh, padded.shape[2] - (kw - 1) * bw
    expected = sum(kernel[i, j] * padded[:, i * bh :, j * bw :][:, :rows, :columns] for i, j in np.ndindex(kh, kw))
    debugger = both_ways(playground, kernel)
    np.testing.assert_allclose(debugger.tensor("weave"), expected, atol=1e-3)
    np.testing.assert_allclose(debugger.tensor("dilated"), expected, atol=1e-3)


@pytest.mark.parametrize("kind", ["SpaceToBatchND", "BatchToSpace"])
def test_a_cell_keeps_its_colour_through_the_stages(kind):
    cards = scene_of(opened(f"op={kind}"), "stages", None).cards.values()
    pairs = {pair for card in cards for pair in zip(card.values.ravel().tolist(), card.tint.ravel().tolist())}
    assert len(cards) > 2
    assert len(pairs) == len(dict(pairs))
    assert set(dict(pairs).values()) - {-1} == {0, 1, 2, 3}


def test_the_walk_passes_every_cell_of_every_output():
    scene, pick, walked = scene_of(opened("op=Unstack&x=2x2"), "result", None), None, []
    while pick := scene.beside(pick, 1):
        walked.append(pick)
    assert walked == [Pick(True, output, (cell,)) for output in (0, 1) for cell in (0, 1)]
    assert scene.beside(walked[2], -1) == walked[1]


def slid(size, kernel, stride, pads, dilation=1):
    return len(range(0, size + pads - (kernel - 1) * dilation, stride))


def convolved(x, w, bias, stride, dilation, pad_mode, pad_list=(0,) * 4):
    if pad_mode == "SAME":
        return 1, math.ceil(x[1] / stride[0]), math.ceil(x[2] / stride[0]), w[0]
    sizes = [slid(size, w[1], stride[0], 2 * pad_list[0], dilation[0]) for size in x[1:3]]
    return (1, *sizes, w[0]) if min(sizes) else None


def reshaped(x, shape):
    target = [size or x[axis] for axis, size in enumerate(shape)]
    return None if math.prod(x) % math.prod(target) else np.empty(x).reshape(target).shape


WORKED = {
    "Conv2DFusion": convolved,
    "Reshape": reshaped,
    "Transpose": lambda x, perm: np.empty(x).transpose(perm).shape,
    "Gather": lambda x, indices, axis: np.empty(x).take(np.zeros(indices, int), axis).shape,
    "StridedSlice": lambda x, begin, end, strides: np.empty(x)[tuple(map(slice, begin, end, strides))].shape,
    "Resize": lambda x, size: tuple(int(n * scale) for n, scale in zip(x, size)),
}


@pytest.mark.parametrize("kind", ASKED)
def test_questions_vary_and_are_marked(kind):
    questions = [Question(number, kind) for number in range(20)]
    assert len({question.answer for question in questions}) > 5
    assert sum(question.answer is None for question in questions) < 10
    assert Question(7, kind).playground.setup == questions[7].playground.setup
    for question in questions:
        assert (question.answer is None) == bool(question.playground.errors)
        if kind in WORKED:
            assert question.answer == WORKED[kind](**question.shapes, **question.parameters)
        assert question.mark(None)[0] == (question.answer is None)
        assert not question.mark("99, 99")[0]
        assert question.answer is None or question.mark(str(list(question.answer)))[0]


@pytest.mark.parametrize("broken", BROKEN, ids=lambda broken: broken.name)
def test_a_broken_model_is_cured_by_undoing_its_mistake(broken):
    model, healthy = engine.load(path(broken.name)), broken.healthy()
    assert judge(model, healthy) == "broken"
    undone = [replace(edit, after=edit.before) for edit in broken.mistake(healthy).edits]
    assert judge(model.apply(undone), healthy) == "cured"


def test_silencing_the_error_is_no_cure_but_another_fitting_size_is():
    healthy = {broken.name: broken.healthy for broken in BROKEN}
    crop, unet = engine.load(path("broken_crop")), engine.load(path("broken_unet"))
    assert judge(crop.edit("trim", offsets=(4, 2, 0)), healthy["broken_crop"]()) == "different"
    assert judge(unet.resize([(1, 28, 32, 1)]), healthy["broken_unet"]()) == "cured"
    assert judge(unet.resize([(1, 2000, 2000, 1)]), healthy["broken_unet"]()) == "too large"

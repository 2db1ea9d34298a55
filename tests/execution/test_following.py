"""Followed cells and receptive fields, held to what changes when an input cell is perturbed."""

import numpy as np
import pytest

import engine
from engine.base.errors import UsageError
from tests import exports
from tests.inference.test_control_flow import branching, doubled, looping, same


def weights(random, *shape):
    return random.uniform(0.5, 1, shape).astype("float32")


def layer(net, random, x, shape, name, regroups):
    """A random layer on an NHWC map. All are linear with positive weights, so whatever can reach a cell does."""
    _, height, width, channels = shape

    def pair(low, high):
        return tuple(random.integers(low, high + 1, 2).tolist())

    def convolution(name, x, stride, mode="SAME"):
        group = int(random.choice([1, channels]))
        w = weights(random, channels, *pair(1, 3), channels // group)
        return net.add("Conv2DFusion", name, x, w, stride=stride, dilation=pair(1, 2), group=group, pad_mode=mode)

    match int(random.integers(13 if regroups else 8)):
        case 0:
            return convolution(name, x, pair(1, 2), str(random.choice(["SAME", "VALID"])))
        case 1:
            return net.add("AddFusion", name, x, convolution(name + "b", x, (1, 1)))
        case 2:
            return net.add("Concat", name, convolution(name + "b", x, (1, 1)), x, axis=3)
        case 3:
            return net.add("AvgPoolFusion", name, x, kernel_size=pair(2, 3), strides=pair(1, 2), pad_mode="SAME")
        case 4:
            w = weights(random, channels, *pair(2, 4), 2)
            return net.add(
                "Conv2dTransposeFusion", name, x, w, stride=(2, 1), dilation=(1, 1), group=1, pad_mode="SAME"
            )
        case 5:
            return net.add(
                "Resize", name, x, method=str(random.choice(["LINEAR", "NEAREST"])), size=(2 * height, width)
            )
        case 6:
            return net.add("PadFusion", name, x, paddings=(0, 0, *pair(0, 2), *pair(0, 1), 0, 0))
        case 7:
            return net.add("Transpose", name, net.add("Transpose", name + "b", x, perm=(0, 3, 1, 2)), perm=(0, 2, 3, 1))
        case 8:
            return net.add("Reshape", name, x, shape=(1, width, channels, height))
        case 9:
            return net.add("MatMulFusion", name, x, weights(random, channels, 2))
        case 10:
            return net.add("AddFusion", name, x, net.add("ReduceFusion", name + "b", x, axes=(2,), keep_dims=True))
        case 11:
            return net.add("Gather", name, x, random.integers(height, size=4).astype("int32"), axis=1)
    rows = net.add("FullConnection", name + "b", x, weights(random, 2, width * channels))
    return net.add("Reshape", name, rows, shape=(1, height, 2, 1))


def network(seed, shape, depth, regroups):
    random = np.random.default_rng(seed)
    net = engine.Builder("random")
    x = net.input("x", shape)
    for number in range(depth):
        kept = len(net.nodes), len(net.tensors)
        y = layer(net, random, x, shape, f"n{number}", regroups)
        report = engine.check(net.model(y))
        if report.errors:  # a window that does not fit
            del net.nodes[kept[0] :], net.tensors[kept[1] :], net._members[0][kept[0] :]
        else:
            x, shape = y, report.outputs[0].shape
    return net.model(x)


def everything(model, inputs):
    found = dict(zip(model.input_indices, inputs))
    engine.run(model, inputs, watch=lambda visit, _, results: found.update(zip(visit.writes, results)))
    return found


def touched(model):
    """Per tensor, for each cell of the input, the cells that are not 0 when it alone is."""
    shape = model.inputs[0].shape
    runs = [everything(model, [x.reshape(shape)]) for x in np.eye(np.prod(shape), dtype="float32")]
    return {index: np.stack([run[index] != 0 for run in runs]) for index in runs[0]}


def marked(region, index, shape):
    mask = region.mask(index)
    return np.zeros(shape, bool) if mask is None else mask


@pytest.mark.parametrize("seed", range(25))
def test_regions_are_exactly_what_perturbation_finds(seed):
    shape = (1, 6, 5, 2)
    model = network(seed, shape, 6, regroups=True)
    debugger, truth, random = engine.Debugger(model), touched(model), np.random.default_rng(seed)
    for number in random.integers(60, size=3):
        region = debugger.follow_forward("x", np.unravel_index(number, shape))
        assert region.exact
        for index, changes in truth.items():
            np.testing.assert_array_equal(marked(region, index, changes.shape[1:]), changes[number])
            assert region.count(index) == changes[number].sum()
    for index, changes in truth.items():
        cell = tuple(random.integers(changes.shape[1:]))
        region = debugger.follow_back(index, cell)
        np.testing.assert_array_equal(marked(region, "x", shape).ravel(), changes[:, *cell])
    for between in random.choice(region.tensors, 3).tolist():
        start = tuple(random.integers(truth[between].shape[1:]))
        assert (
            region.mask(between)[start]
            == marked(debugger.follow_forward(between, start), index, changes.shape[1:])[cell]
        )


@pytest.mark.parametrize("seed", range(25))
def test_receptive_fields_are_those_of_a_larger_input_away_from_its_border(seed):
    small, large = (network(seed, (1, height, 5, 1), 4, regroups=False) for height in (32, 96))
    debugger = engine.Debugger(small)
    rows = np.eye(96, dtype="float32")[:, None, :, None, None].repeat(5, 3)
    runs = [everything(large, [x]) for x in rows]
    for node in large.nodes:
        seen = np.stack([run[node.outputs[0]] != 0 for run in runs]).reshape(96, -1)
        seen = seen[:, seen.any(0)]
        field = debugger.receptive_field(node.name)[0]
        assert (field.axis, field.size) == (1, (96 - seen[::-1].argmax(0) - seen.argmax(0)).max()), node.name
        heights = [engine.check(model).specs[node.outputs[0]].shape for model in (small, large)]
        assert field.stride == 64 / max(b - a for a, b in zip(*heights))


@pytest.mark.parametrize("name", ["shufflenet_v2", "segformer", "bert", "yolo", "gpt2_kv", "crnn", "hifigan"])
def test_on_real_exports_no_cell_outside_the_region_changes(name):
    model, inputs = exports.load(name), exports.arrays(name, "in")
    debugger, before, random = engine.Debugger(model, inputs), everything(model, inputs), np.random.default_rng(0)
    for place in (0, len(inputs) - 1):
        x, source = inputs[place].copy(), model.input_indices[place]
        cell = tuple(random.integers(x.shape))
        x[cell] = x[cell] + 50 if x.dtype.kind == "f" else not x[cell]
        region = debugger.follow_forward(source, cell)
        after = everything(model, [*inputs[:place], x, *inputs[place + 1 :]])
        # Winograd's transform spreads rounding over a tile.
        changes = {
            i: ~np.isclose(y, before[i], 0, 1e-4 * np.abs(y.astype(float)).max(initial=0)) for i, y in after.items()
        }
        changes = {index: changed for index, changed in changes.items() if changed.any()}
        assert len(changes) > 3
        for index, changed in changes.items():
            assert not (changed & ~marked(region, index, changed.shape)).any(), model.tensors[index].name
        for index in random.choice(list(changes), 3).tolist():
            assert debugger.follow_back(index, random.choice(np.argwhere(changes[index]))).mask(source)[cell]


def fields_of(name):
    debugger = engine.Debugger(exports.load(name))
    found = (debugger.receptive_field(node) for node in debugger.model.subgraphs[0].nodes)
    return list(dict.fromkeys(fields[-1][3:] for fields in found if fields))


def test_patches_keep_their_field_as_tokens_and_attention_makes_it_whole():
    assert fields_of("vit_opset17") == [(False, 16, 16), (True, None, None)]
    assert fields_of("whisper_encoder")[-3:] == [(False, 3, 1), (False, 5, 2), (True, None, None)]


def test_a_recurrent_layer_gives_an_upper_bound_and_no_number():
    assert fields_of("crnn")[-1] == (False, None, None)
    model = exports.load("crnn")
    region = engine.Debugger(model).follow_back(model.output_indices[0], (0, 0, 0))
    assert {model.nodes[index].kind for index in region.widened_at} == {"LSTM"}


@pytest.mark.parametrize("model", [branching(doubled, same), looping(doubled, turns=3)])
def test_control_flow_gives_an_upper_bound(model):
    debugger = engine.Debugger(model)
    x, y = model.input_indices[0], model.output_indices[0]
    back = debugger.follow_back(y, [0] * debugger.tensor(y).ndim)
    forward = debugger.follow_forward(x, [0] * debugger.tensor(x).ndim)
    assert not back.exact
    assert not forward.exact
    assert all(back.mask(index).all() for index in model.input_indices)
    assert forward.mask(y).all()


def test_a_parameter_that_comes_from_the_input_can_touch_any_cell():
    net = engine.Builder("ids")
    ids = net.input("ids", (3,), "int32")
    y = net.add("EmbeddingLookupFusion", "lookup", np.eye(4, dtype="float32"), ids)
    debugger = engine.Debugger(net.model(y), [np.int32([1, 0, 3])])
    assert debugger.follow_forward("ids", [1]).mask(y).all()
    assert debugger.follow_back(y, [0, 0]).widened_at == {0}


def test_nothing_is_known_past_a_wrong_node():
    net = engine.Builder("wrong")
    x = net.input("x", (1, 4))
    y = net.add("Abs", "after", net.add("Flatten", "two inputs", x, x))
    debugger = engine.Debugger(net.model(y))
    assert [field[3:] for field in debugger.receptive_field("after")] == [(False, None, None)]
    region = debugger.follow_forward("x", (0, 1))
    assert (region.exact, region.mask(y)) == (False, None)


def test_a_long_axis_is_followed_along_its_band():
    net = engine.Builder("sound")
    x = net.input("x", (1, 1, 400_000, 1))
    y = net.add("AvgPoolFusion", "frames", x, kernel_size=(1, 3), strides=(1, 5), pad_mode="VALID")
    total = net.add("ReduceFusion", "mean", y, axes=(2,))
    region = engine.Debugger(net.model(total)).follow_back(total, (0, 0, 0))
    np.testing.assert_array_equal(region.mask("x").ravel(), np.arange(400_000) % 5 < 3)
    assert region.bounds("x")[2] == (0, 399_997)


@pytest.mark.parametrize("cell", [(0, 0), (0, 6, 0, 0), (0, 0.5, 0, 0)])
def test_a_cell_that_does_not_exist_is_refused(cell):
    with pytest.raises(UsageError, match="no cell"):
        engine.Debugger(network(0, (1, 6, 5, 2), 2, regroups=False)).follow_forward("x", cell)

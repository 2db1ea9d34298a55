"""Gradients against finite differences, optimisers against their formulas, and whole training graphs."""

import numpy as np
import pytest

import engine
from engine.execution.running import carry_out
from engine.inference.schedule import schedule
from engine.ir.weights import stored_values
from engine.model.builder import Builder
from tests.recorded import PUBLIC

GRAPHS = ["conv_train_model", "lenet_tod", "mix_lenet_tod", "lenet_train", "xiaoyi_train_codegen"]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def run(kind, *arrays, count=1, **parameters):
    net = Builder("test")
    inputs = [net.input(f"in{place}", x.shape, x.dtype) for place, x in enumerate(arrays)]
    return engine.run(net.model(*net.add_many(kind, "node", count, *inputs, **parameters)), list(arrays))[-1]


def assert_gradient(gradient, forward, x, dy=1.0):
    """Along random directions, in float64, where a small step is not lost to rounding."""
    assert gradient.shape == x.shape
    for seed in (7, 8, 9):
        step = normal(*x.shape, seed=seed) * 1e-6
        change = ((forward(x + step) - forward(x - step)) * dy).sum() / 2
        assert (gradient * step).sum() == pytest.approx(change, rel=1e-4, abs=1e-11)


@pytest.mark.parametrize(
    "name", ["RELU", "RELU6", "LEAKY_RELU", "ELU", "SIGMOID", "TANH", "HSIGMOID", "HSWISH", "GELU"]
)
def test_activation_gradients(name):
    def forward(x):
        return run("Activation", x, activation_type=name, alpha=0.25)

    x = normal(60) * 4
    dy = normal(60, seed=1)
    inputs = {"SIGMOID": (forward(x), dy), "TANH": (forward(x), dy), "ELU": (dy, forward(x))}.get(name, (dy, x))
    assert_gradient(run("ActivationGrad", *inputs, activation_type=name, alpha=0.25), forward, x, dy)


def test_abs_and_bias_gradients():
    x = normal(2, 3, 4)
    dy = normal(2, 3, 4, seed=1)
    assert_gradient(run("AbsGrad", x, dy), np.abs, x, dy)
    assert_gradient(run("BiasAddGrad", dy), lambda bias: x + bias, normal(4), dy)


def test_slice_gradient():
    dy = normal(2, 3)
    bounds = {"begin": (3, 1, 0), "end": (0, 2, 0), "strides": (-2, 1, 1)}
    dx = run("StridedSliceGrad", dy, shape=(4, 2, 3), shrink_axis_mask=2, end_mask=4, **bounds)
    assert_gradient(dx, lambda x: x[3:0:-2, 1, 0:], normal(4, 2, 3), dy)


@pytest.mark.parametrize("seed", range(12))
def test_convolution_gradients(seed):
    random = np.random.default_rng(seed)
    group, depth, filters, height, width = random.integers(1, 4, 5).tolist()
    stride, dilation, pads = (tuple(random.integers(low, 3, count).tolist()) for low, count in ((1, 2), (1, 2), (0, 4)))
    settings = {"stride": stride, "dilation": dilation, "pad_list": pads, "group": group}
    settings["pad_mode"] = ("PAD", "SAME", "VALID")[seed % 3]
    x = normal(2, 7, 6, group * depth)
    w = normal(group * filters, height, width, depth, seed=1)
    dy = normal(*run("Conv2DFusion", x, w, **settings).shape, seed=2)
    dx = run("Conv2DBackpropInputFusion", dy, w, shape=(2, group * depth, 7, 6), **settings)
    dw = run("Conv2DBackpropFilterFusion", dy, x, shape=(len(w), depth, height, width), **settings)
    assert_gradient(dx, lambda x: run("Conv2DFusion", x, w, **settings), x, dy)
    assert_gradient(dw, lambda w: run("Conv2DFusion", x, w, **settings), w, dy)


@pytest.mark.parametrize("pad_mode", ["VALID", "SAME"])
@pytest.mark.parametrize(("kernel", "strides"), [((2, 2), (2, 2)), ((3, 2), (1, 3))])
def test_max_pool_gradient(kernel, strides, pad_mode):
    x = normal(2, 5, 7, 3)
    settings = {"kernel_size": kernel, "strides": strides, "pad_mode": pad_mode}
    y = run("MaxPoolFusion", x, **settings)
    dy = normal(*y.shape, seed=1)
    assert_gradient(run("MaxPoolGrad", x, y, dy, **settings), lambda x: run("MaxPoolFusion", x, **settings), x, dy)


def test_softmax_loss_gradients():
    logits = normal(4, 3)
    labels = np.array([0, 2, 1, 2], "i4")
    dense = "SoftmaxCrossEntropyWithLogits"
    sparse = "SparseSoftmaxCrossEntropyWithLogits"
    wanted = np.eye(3)[labels]
    assert_gradient(run(dense, logits, wanted, count=2), lambda x: run(dense, x, wanted), logits)
    assert_gradient(run(sparse, logits, labels, is_grad=True), lambda x: run(sparse, x, labels), logits)


@pytest.mark.parametrize("reduction", ["NONE", "MEAN", "REDUCTION_SUM"])
def test_binary_cross_entropy_gradient(reduction):
    x, target, weights = np.random.default_rng(0).uniform(0.1, 0.9, (3, 2, 4))
    dy = normal(2, 4) if reduction == "NONE" else normal(1)
    dx = run("BinaryCrossEntropyGrad", x, target, dy, weights, reduction=reduction)
    assert_gradient(dx, lambda x: run("BinaryCrossEntropy", x, target, weights, reduction=reduction), x, dy)


def test_a_label_past_the_classes_is_named():
    with pytest.raises(engine.ModelError, match="index 3, but in0 has 3"):
        run("SparseSoftmaxCrossEntropyWithLogits", normal(2, 3), np.array([0, 3], "i4"))


def trained(net, variable):
    """The variable's value after the nodes so far. A second run must start from the same model."""
    model = net.model(net.add("Neg", "read", variable))
    (first,) = engine.run(model, [])
    (second,) = engine.run(model, [])
    np.testing.assert_array_equal(first, second)
    return -first


@pytest.mark.parametrize("nesterov", [False, True])
def test_momentum_steps(nesterov):
    net = Builder("test")
    w = normal(2, 3)
    velocity = 0
    variables = net.constant("w", w.astype("f4")), net.constant("velocity", np.zeros((3, 2), "f4"))
    for step, g in enumerate(normal(3, 2, 3, seed=1)):
        net.add("ApplyMomentum", f"step{step}", *variables, 0.1, g.astype("f4"), 0.9, use_nesterov=nesterov)
        velocity = 0.9 * velocity + g
        w = w - 0.1 * (g + 0.9 * velocity if nesterov else velocity)
    np.testing.assert_allclose(trained(net, variables[0]), w, atol=1e-5)


def test_adam_steps_as_kingma_and_ba_define_them():
    net = Builder("test")
    w = normal(2, 3)
    m = 0
    v = 0
    variables = [net.constant(name, np.array(start, "f4")) for name, start in zip("wmv", (w, w * 0, w * 0))]
    powers = net.constant("first", 1.0), net.constant("second", 1.0)
    for step, g in enumerate(normal(3, 2, 3, seed=1), 1):
        for power, beta in zip(powers, (0.9, 0.99)):
            net.add("Assign", f"keep{step}-{beta}", power, net.add("MulFusion", f"raise{step}-{beta}", power, beta))
        net.add("Adam", f"step{step}", *variables, *powers, 0.1, 0.9, 0.99, 1e-8, g.astype("f4"))
        m = 0.9 * m + 0.1 * g
        v = 0.99 * v + 0.01 * g**2
        w = w - 0.1 * (m / (1 - 0.9**step)) / (np.sqrt(v / (1 - 0.99**step)) + 1e-8)
    np.testing.assert_allclose(trained(net, variables[0]), w, atol=1e-5)


@pytest.fixture(params=GRAPHS)
def graph(request):
    path = PUBLIC / f"{request.param}.ms"
    if not path.exists():
        pytest.skip("SPORESCOPE_PUBLIC_MODELS names no folder with the public training graphs")
    return engine.load(path)


def test_public_shapes_are_the_stored_ones(graph):
    report = engine.check(graph)
    assert not report.errors
    assert {found.rule for found in report.diagnostics if found.severity == "warning"} >= {"training-only"}
    bias_gradients = set()  # files from 1.x keep leading 1s on these, and on what is made of them
    for node in graph.nodes:
        if node.kind == "BiasAddGrad" or (node.kind in ("Cast", "AddN") and bias_gradients.intersection(node.inputs)):
            bias_gradients.update(node.outputs)
        for index in node.outputs:
            spec = report.specs[index]
            stored = graph.tensors[index].shape or ()
            leading = (1,) * (len(stored) - 1) if index in bias_gradients else ()
            assert (leading + spec.shape, spec.dtype) == (stored, graph.tensors[index].dtype), node.name


def test_public_graphs_step_to_the_end_and_stay_as_loaded(graph):
    random = np.random.default_rng(0)
    inputs = [(random.random(tensor.shape) + 0.5).astype(tensor.dtype) for tensor in graph.inputs]
    constants = [tensor for tensor in graph.tensors if tensor.data]
    before = [stored_values(tensor).copy() for tensor in constants]
    outputs = engine.run(graph, inputs)
    assert all(np.isfinite(y).all() for y in outputs)
    debugger = engine.Debugger(graph, inputs)
    for index, y in zip(graph.output_indices, outputs):
        node = next(node for node in graph.nodes if index in node.outputs)
        np.testing.assert_array_equal(debugger.values(node.index)[2][0], y)
    assert np.isfinite(debugger.values(graph.nodes[-1].index)[2][0]).all()
    np.testing.assert_equal([stored_values(tensor) for tensor in constants], before)


@pytest.mark.parametrize("graph", ["lenet_train"], indirect=True)
def test_one_training_step_gives_the_published_logits(graph):
    inputs = [
        np.fromfile(PUBLIC / f"lenet_train_{i}.input", "<f4").reshape(t.shape) for i, t in enumerate(graph.inputs)
    ]
    report = engine.check(graph)
    values = dict(zip((tensor.index for tensor in graph.inputs), inputs))

    def value_of(index):
        return values[index] if index in values else stored_values(graph.tensors[index])

    for _ in range(2):  # the second forward pass reads the weights that the first pass updated
        for visit in schedule(graph, value_of):
            values.update(zip(visit.writes, carry_out(graph, report, visit, [value_of(i) for i in visit.reads])))
    logits = next(node.inputs[0] for node in graph.nodes if node.kind == "SubFusion")
    published = np.fromfile(PUBLIC / "lenet_train_infer0.output", "<f4")[2:]  # after the rank, 1, and the size
    np.testing.assert_allclose(values[logits].ravel(), published, atol=1e-3 * np.abs(published).max())

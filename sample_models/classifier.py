"""A small convolutional network, trained here on pictures that are drawn here."""

import colorsys
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw

from engine.model.builder import Builder
from engine.model.model import Model
from sample_models.layers import conv, dense, halve, weights

LABELS = ("circle", "square", "triangle", "cross")
SIDE = 32
_WIDTHS = (3, 8, 16, 32)
_STEPS = 2500
_BATCH = 32


def draw(label: int, random: np.random.Generator, side: int = SIDE) -> Image.Image:
    """One shape in any colour, size, position and rotation, on a background that is lighter or darker."""

    def colour(light: bool) -> tuple[int, ...]:
        lightness = random.uniform(0.65, 1) if light else random.uniform(0, 0.35)
        return tuple(round(255 * part) for part in colorsys.hls_to_rgb(random.random(), lightness, random.random()))

    large = 4 * side
    light = bool(random.integers(2))
    picture = Image.new("RGB", (large, large), colour(light))
    ink = colour(not light)
    radius = random.uniform(0.26, 0.45) * large
    centre = random.uniform(radius, large - radius, 2)
    rotation = random.uniform(0, 2 * np.pi)
    corners = {"circle": 60, "triangle": 3}.get(LABELS[label], 4)
    angles = rotation + np.arange(corners) * 2 * np.pi / corners
    points = [tuple(point) for point in centre + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)]
    pen = ImageDraw.Draw(picture)
    if LABELS[label] == "cross":
        for ends in (points[::2], points[1::2]):
            pen.line(ends, ink, round(radius * random.uniform(0.25, 0.5)))
    else:
        pen.polygon(points, ink)
    return picture.resize((side, side), Image.Resampling.BILINEAR)


def pictures(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Pixels from 0 to 1, and their labels."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % len(LABELS)
    return np.stack([np.asarray(draw(label, random), "float32") / 255 for label in labels.tolist()]), labels


def _patches(x: np.ndarray) -> np.ndarray:
    windows = sliding_window_view(np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))), (3, 3), (1, 2))
    return windows.transpose(0, 1, 2, 4, 5, 3).reshape(*x.shape[:3], -1)


def _gradients(parameters: list[np.ndarray], x: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Backpropagates the cross entropy through three (convolution, ReLU, pooling) blocks, a mean and a dense layer."""
    tape = []
    for filters, bias in zip(parameters[:-2:2], parameters[1:-2:2]):
        patches = _patches(x)
        y = np.maximum(patches @ filters.reshape(len(filters), -1).T + bias, 0)
        blocks = y.reshape(len(y), y.shape[1] // 2, 2, y.shape[2] // 2, 2, -1)
        x = blocks.max((2, 4))
        winners = (blocks == x[:, :, None, :, None]) & (blocks > 0)
        tape.append((filters, patches, winners / np.maximum(winners.sum((2, 4), "float32", keepdims=True), 1)))
    features = x.mean((1, 2))
    logits = features @ parameters[-2].T + parameters[-1]
    exponentials = np.exp(logits - logits.max(1, keepdims=True))
    one_hot = np.eye(len(LABELS), dtype="float32")[labels]
    gradient = (exponentials / exponentials.sum(1, keepdims=True) - one_hot) / len(x)
    gradients = [gradient.T @ features, gradient.sum(0)]
    gradient = np.broadcast_to((gradient @ parameters[-2])[:, None, None] / x[0, ..., 0].size, x.shape)
    for filters, patches, winners in reversed(tape):
        gradient = (gradient[:, :, None, :, None] * winners).reshape(*patches.shape[:3], -1)
        rows = gradient.reshape(-1, len(filters))
        gradients[:0] = (rows.T @ patches.reshape(len(rows), -1)).reshape(filters.shape), rows.sum(0)
        gradient = _patches(gradient) @ filters[:, ::-1, ::-1].transpose(1, 2, 0, 3).reshape(-1, filters.shape[3])
    return gradients


def _train() -> list[np.ndarray]:
    """Adam, with a rate that falls to zero."""
    shapes = [(out, 3, 3, depth) for depth, out in pairwise(_WIDTHS)] + [(len(LABELS), _WIDTHS[-1])]
    parameters = [p for shape in shapes for p in (weights(str(shape), *shape), np.zeros(shape[0], "float32"))]
    means, squares = ([np.zeros_like(p) for p in parameters] for _ in range(2))
    images, labels = pictures(16000, seed=0)
    random = np.random.default_rng(0)
    for step in range(1, _STEPS + 1):
        batch = random.integers(len(images), size=_BATCH)
        rate = 0.008 * (1 - step / _STEPS) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        gradients = _gradients(parameters, images[batch] - 0.5, labels[batch])
        for p, mean, square, gradient in zip(parameters, means, squares, gradients):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            p -= rate * mean / (np.sqrt(square) + 1e-8)
    return parameters


def shape_classifier() -> Model:
    """A trained network that tells circles, squares, triangles and crosses apart, from RGB pixels between 0 and 1."""
    parameters = _train()
    net = Builder("shape_classifier")
    x = net.add("SubFusion", "centre", net.input("picture", (1, SIDE, SIDE, 3)), np.float32(0.5))
    for layer in range(1, len(_WIDTHS)):
        x = halve(net, f"pool{layer}", conv(net, f"conv{layer}", x, *parameters[2 * layer - 2 : 2 * layer]))
    x = net.add("ReduceFusion", "average", x, axes=(1, 2), mode="ReduceMean")
    return net.model(net.add("Softmax", "scores", dense(net, "dense", x, *parameters[-2:]), axis=(-1,)))

import numpy as np

from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.axes import same_shapes
from engine.kernels.indices import require_indices, within
from engine.kernels.moments import log_softmax, softmax
from engine.opdef.links import Links, across
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import constant, listed

_REDUCTION = "NONE keeps each loss, REDUCTION_SUM adds them up, and MEAN averages them."
_LOGITS = listed([[2, 0, 0], [0, 1, 3]])
_LABELS = listed([0, 1], "int32")
_GUESSES = {"x": listed([0.9, 0.5, 0.2, 0.2]), "target": listed([1, 1, 1, 0])}
_SHARES = "shares = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)\n"
_TINY = 1e-12  # keeps the loss of a guess of exactly 0 or 1 finite


def require_one_value(name: str, spec: Spec) -> None:
    template = "{node} takes one number as its {parameter}, but {spec} has {size}"
    require(spec.size == 1, "parameter-length", template, parameter=name, spec=spec, size=spec.size)


def _require_labels(scores: Spec, labels: Spec) -> None:
    require_indices(labels)
    template = "{node} needs one label per row: {scores} has {rows} rows, but {labels} has {count} labels"
    facts = {"scores": scores, "rows": scores.shape[0], "labels": labels, "count": labels.size}
    require(labels.size == scores.shape[0], "label-count", template, **facts)


def _labelled_cells(scores: Spec, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(labels.size), within(labels.ravel(), scores.shape[1], "its classes", scores, wraps=False)


class NLLLoss(Operator):
    """Negative log likelihood: picks each row's log-probability of the right class, and flips its sign.

    The loss is 0 for a certain, right answer. Class weights let rare classes count for more. The second output is the
    total weight of the labels, which MEAN divides by.
    """

    reduction: str = attribute(_REDUCTION)

    shape_rule = "The loss is a scalar, or with NONE has one value per row. The total weight is a scalar."
    numpy = (
        "losses = np.array([-row[label] * weights[label] for row, label in zip(x, labels)])\n"
        "y1 = weights[labels].sum()\n"
        'y0 = {"NONE": losses, "REDUCTION_SUM": losses.sum(), "MEAN": losses.sum() / y1}[reduction]'
    )
    aliases = "ONNX NegativeLogLikelihoodLoss, PyTorch nn.NLLLoss"
    example = {
        "x": listed([[-1, -2, -3], [-4, -5, -6]]),
        "labels": _LABELS,
        "weights": constant(listed([1, 2, 1])),
        "reduction": "NONE",
        "outputs": 2,
    }
    accepts = "f"
    same_dtype = ("x", "weights")
    ranks = {"x": 2, "labels": 1, "weights": 1}

    def infer(self, x: Spec, labels: Spec, weights: Spec) -> list[Shape]:
        _require_labels(x, labels)
        template = "{node} needs one weight per class: {x} has {classes} classes, but {spec} has {size} values"
        facts = {"x": x, "classes": x.shape[1], "spec": weights, "size": weights.size}
        require(weights.size == x.shape[1], "per-channel", template, **facts)
        return [labels.shape if self.reduction == "NONE" else (), ()]

    def compute(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, classes = _labelled_cells(self.inputs[0], labels)
        losses = -x[rows, classes] * weights[classes]
        weight = weights[classes].sum()
        if self.reduction == "NONE":
            return losses, weight
        return losses.sum() / (weight if self.reduction == "MEAN" else 1), weight


class SoftmaxCrossEntropyWithLogits(Operator):
    """A classifier's loss: how far the softmax of each row of scores is from a row of wanted shares that add up to 1.

    The second output is the loss's gradient, which is simply the shares less the wanted ones.
    """

    shape_rule = "The labels are shaped like the logits, [rows, classes]. So is the gradient; the loss is [rows, 1]."
    numpy = _SHARES + "y0 = -(labels * np.log(shares)).sum(1, keepdims=True)\ny1 = shares - labels"
    aliases = "PyTorch nn.CrossEntropyLoss, TensorFlow nn.softmax_cross_entropy_with_logits"
    example = {"logits": _LOGITS, "labels": listed([[1, 0, 0], [0, 1, 0]]), "outputs": 2}
    accepts = "f"
    same_dtype = ("logits", "labels")
    ranks = {"logits": 2}
    output_counts = (1, 2)

    def infer(self, logits: Spec, labels: Spec) -> list[Shape]:
        same_shapes((logits, labels), "compares each score with its label")
        return [(logits.shape[0], 1), logits.shape]

    def compute(self, logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs = log_softmax(logits, (1,))
        return -(labels * logs).sum(1, keepdims=True, where=labels != 0), np.exp(logs) - labels

    def links(self, logits: np.ndarray, labels: np.ndarray) -> list[Links]:
        return [across(2, (1,))] * 2


class SparseSoftmaxCrossEntropyWithLogits(Operator):
    """A classifier's loss where each label is a class number: the mean of -log(the right class's softmax share).

    A training graph has it twice: once for the loss, and once with `is_grad` to start the backward pass.
    """

    is_grad: bool = attribute("Give the gradient of the loss with respect to the logits, in place of the loss.")

    shape_rule = (
        "There is one label per row of logits. The loss has the shape [1], and the gradient that of the logits."
    )
    numpy = _SHARES + (
        "wanted = np.eye(logits.shape[1])[labels]\n"
        "y = (shares - wanted) / len(logits) if is_grad else np.array([-np.log(shares[wanted == 1]).mean()])"
    )
    aliases = (
        "ONNX SoftmaxCrossEntropyLoss, PyTorch cross_entropy, TensorFlow nn.sparse_softmax_cross_entropy_with_logits"
    )
    example = {"logits": _LOGITS, "labels": _LABELS}
    accepts = "f"
    ranks = {"logits": 2}

    def infer(self, logits: Spec, labels: Spec) -> Shape:
        _require_labels(logits, labels)
        return logits.shape if self.is_grad else (1,)

    def compute(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        cells = _labelled_cells(self.inputs[0], labels)
        if not self.is_grad:
            return -log_softmax(logits, (1,))[cells].sum(keepdims=True) / len(logits)
        shares = softmax(logits, (1,))
        shares[cells] -= 1
        return shares / len(logits)


class YesOrNo(Operator):
    """What binary cross-entropy and its gradient share."""

    reduction: str = attribute(_REDUCTION)

    accepts = "f"
    same_dtype = ("x", "target", "dy", "weights")

    def loss_shape(self, x: Spec, target: Spec, weights: Spec | None) -> Shape:
        same_shapes([x, target] + ([] if weights is None else [weights]), "works cell by cell")
        return x.shape if self.reduction == "NONE" else (1,)

    def weighted(self, terms: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Each cell's part in the loss."""
        return terms * (1 if weights is None else weights) / (terms.size if self.reduction == "MEAN" else 1)


class BinaryCrossEntropy(YesOrNo):
    """The loss of yes-or-no guesses. Each is a probability, and costs -log of what it gave to the right answer."""

    shape_rule = "All inputs have one shape. The loss has the shape [1], or with NONE that of the inputs."
    numpy = (
        "y = -(target * np.log(x) + (1 - target) * np.log(1 - x)) * (1 if weights is None else weights)\n"
        'y = {"NONE": y, "REDUCTION_SUM": np.array([y.sum()]), "MEAN": np.array([y.mean()])}[reduction]'
    )
    aliases = "PyTorch nn.BCELoss, TensorFlow keras.losses.BinaryCrossentropy"
    example = {**_GUESSES, "reduction": "NONE"}

    def infer(self, x: Spec, target: Spec, weights: Spec | None = None) -> Shape:
        return self.loss_shape(x, target, weights)

    def compute(self, x: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        losses = self.weighted(-target * np.log(x + _TINY) - (1 - target) * np.log(1 - x + _TINY), weights)
        return losses if self.reduction == "NONE" else losses.sum().reshape(1)


class BinaryCrossEntropyGrad(YesOrNo):
    """How BinaryCrossEntropy changes with each guess. It is steepest where a guess is confident and wrong."""

    shape_rule = "The output has the shape of `x`. `dy` has that of the loss: one number, unless the reduction is NONE."
    numpy = (
        "y = dy * (x - target) / (x * (1 - x)) * (1 if weights is None else weights)\n"
        'y = y / x.size if reduction == "MEAN" else y'
    )
    aliases = "PyTorch binary_cross_entropy_backward"
    example = {**_GUESSES, "dy": listed([1]), "reduction": "REDUCTION_SUM"}

    def infer(self, x: Spec, target: Spec, dy: Spec, weights: Spec | None = None) -> Shape:
        self.loss_shape(x, target, weights)
        if self.reduction == "NONE":
            same_shapes((x, dy), "works cell by cell")
        else:
            require_one_value("dy", dy)
        return x.shape

    def compute(
        self, x: np.ndarray, target: np.ndarray, dy: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        slopes = self.weighted((x - target) / np.maximum(x * (1 - x), _TINY), weights)
        return slopes * (dy if self.reduction == "NONE" else dy.item())

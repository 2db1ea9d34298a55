import numpy as np

from engine.base import limits
from engine.base.errors import require
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.kernels.ranking import best
from engine.opdef.operator import Operator
from engine.opdef.outlines import DataSized, Outline
from engine.opdef.parameters import attribute, operand
from engine.opdef.samples import constant, listed

_MOST_COMPARISONS = 2**32
_ROUND_COST = 4000  # the fixed cost of keeping one box, in comparisons


def _corners(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def _survivors(boxes: np.ndarray, scores: np.ndarray, eligible: np.ndarray, most: int, overlap: float) -> np.ndarray:
    """Best first, the eligible boxes that overlap no better survivor too much. Boxes are low corner, high corner."""
    numbers = np.flatnonzero(eligible)
    numbers = numbers[np.argsort(-scores[numbers], kind="stable")]
    count = 2 * most  # the best few usually give enough survivors, so try those first
    while len(kept := _greedy(boxes[numbers[:count]], most, overlap)) < most and count < len(numbers):
        count *= 8
    return numbers[kept]


def _greedy(ranked: np.ndarray, most: int, overlap: float) -> list[int]:
    edges = np.ascontiguousarray(ranked.T)
    kept: list[int] = []
    areas = np.prod(edges[2:] - edges[:2], 0)
    alive = np.ones(len(ranked), bool)
    place = 0
    while place < len(ranked) and alive[place] and len(kept) < most:
        kept.append(place)
        winner = edges[:, place, None]
        rest = edges[:, place:]
        height, width = np.maximum(np.minimum(rest[2:], winner[2:]) - np.maximum(rest[:2], winner[:2]), 0)
        shared = height * width
        alive[place:] &= ~((shared > 0) & (shared / (areas[place] + areas[place:] - shared) > overlap))
        alive[place] = False
        place += int(alive[place:].argmax())
    return kept


def _require_few_comparisons(eligible: np.ndarray, most: int) -> None:
    counts = eligible.sum(-1, np.float64)
    work = float((np.minimum(counts, most) * (counts + _ROUND_COST)).sum())
    template = "{node} has {count} boxes above its score threshold and may keep {most} at a time: too many to compare"
    require(work <= _MOST_COMPARISONS, "too-large", template, count=int(counts.sum()), most=most)


def _require_boxes(boxes: Spec) -> None:
    template = "{node} needs 4 numbers per box, but {boxes} has the shape {shape}"
    require(boxes.shape[-1:] == (4,), "box-size", template, boxes=boxes, shape=boxes.shape)


def _require_agreement(what: str, first: Spec, size: int, other: Spec, other_size: int) -> None:
    template = "{node} needs equally many {what}: {size} from {first}, {other_size} from {other}"
    facts = {"what": what, "first": first, "size": size, "other": other, "other_size": other_size}
    require(size == other_size, "same-shape", template, **facts)


class NonMaxSuppression(DataSized):
    """Keeps the best of each cluster of overlapping boxes, so that a detector reports each object once.

    For each image and class it takes the box with the highest score, drops those that overlap it too much, and repeats.
    Overlap is the shared area divided by the joint area (IoU). Each output row is an image, a class and a box's number.
    """

    max_output_boxes: int = operand(2, "The most boxes to keep per image and class.", default=0, least=0, scalar=True)
    iou_threshold: float = operand(3, "More overlap than this drops a box.", default=0.0, scalar=True, real=True)
    score_threshold: float | None = operand(4, "A box must score above this.", default=None, scalar=True, real=True)
    center_point_box: int = attribute("0 if a box is two opposite corners, 1 if it is a centre and a size.")

    shape_rule = (
        "Boxes are [images, boxes, 4] and scores [images, classes, boxes]. The output is [kept, 3], which only a run "
        "can tell. Boxes of shape [boxes, 4] give a vector of box numbers."
    )
    numpy = """def iou(a, b):  # for boxes given as low corner, high corner
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)

y = []
for image, label in np.ndindex(scores.shape[:2]):
    kept = []
    for box in np.argsort(-scores[image, label], kind="stable"):
        clear = all(iou(boxes[image, box], boxes[image, other]) <= iou_threshold for other in kept)
        if clear and scores[image, label, box] > score_threshold and len(kept) < max_output_boxes:
            kept.append(box)
    y += [(image, label, box) for box in kept]"""
    aliases = "ONNX NonMaxSuppression, PyTorch torchvision.ops.nms, TensorFlow image.non_max_suppression"
    example = {
        "boxes": listed([[[0, 0, 4, 4], [0, 1, 4, 5], [6, 6, 9, 9], [5, 0, 7, 2]]]),
        "scores": listed([[[7, 9, 8, 1]]]),
        "max_output_boxes": 3,
        "iou_threshold": 0.5,
        "score_threshold": 2.0,
    }
    accepts = "f"
    gives_indices = True
    same_dtype = ("boxes", "scores")

    def populate(self, boxes: Spec, scores: Spec) -> None:
        template = "{node} has center_point_box {value}, which must be 0 (corners) or 1 (centre and size)"
        require(self.center_point_box in (0, 1), "parameter-range", template, value=self.center_point_box)

    def infer(self, boxes: Spec, scores: Spec) -> None:
        template = (
            "{node} needs boxes [images, boxes, 4] and scores [images, classes, boxes], "
            "but gets {shape} from {boxes} and {score_shape} from {scores}"
        )
        facts = {"boxes": boxes, "shape": boxes.shape, "scores": scores, "score_shape": scores.shape}
        require(boxes.rank in (2, 3) and scores.rank in (1, 2, 3), "input-rank", template, **facts)
        _require_boxes(boxes)
        _require_agreement("boxes and scores", boxes, boxes.shape[-2], scores, scores.shape[-1])
        box_images, score_images = (spec.shape[0] if spec.rank == 3 else 1 for spec in (boxes, scores))
        _require_agreement("images", boxes, box_images, scores, score_images)

    def dtypes(self, boxes: Spec, scores: Spec) -> np.dtype:
        return np.dtype("int32")

    def outlines(self, boxes: Spec, scores: Spec) -> list[Outline]:
        return [(None, 3) if boxes.rank == 3 else (None,)]

    def compute(self, boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        first, second = np.split(np.array(boxes, ndmin=3), 2, -1)
        if self.center_point_box:
            corners = _corners(first, second)
        else:
            corners = np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)
        scores = scores.reshape((1, 1, *scores.shape)[-3:])
        eligible = scores > (-np.inf if self.score_threshold is None else self.score_threshold)
        rows = [np.empty((0, 3), np.intp)]
        if scores.size and self.max_output_boxes:
            _require_few_comparisons(eligible, self.max_output_boxes)
            for image, label in np.argwhere(eligible.any(-1)):
                group = scores[image, label], eligible[image, label]
                kept = _survivors(corners[image], *group, self.max_output_boxes, self.iou_threshold)
                rows.append(np.stack(np.broadcast_arrays(image, label, kept), -1))
        y = np.concatenate(rows)
        return y if boxes.ndim == 3 else y[:, 2]


class DetectionPostProcess(Operator):
    """Finishes an SSD detector: turns offsets from anchor boxes into real boxes, and keeps the best of each cluster.

    Encodings and anchors are (y, x, height, width). If the scores have one column more than `num_classes`, the first
    is the background. The outputs are the boxes (top, left, bottom, right), their classes, their scores and their
    count, all as floats; places that are left over hold 0.
    """

    scale: tuple[float, ...] = attribute("What the encodings are divided by: height, width, x, y.")
    nms_iou_threshold: float = attribute("More overlap (IoU) than this with a better box drops a box.")
    nms_score_threshold: float = attribute("A box must score at least this.")
    max_detections: int = attribute("The most boxes to report.", "count", least=1)
    max_classes_per_detection: int = attribute("How many classes each box reports, in the fast form.", "count", least=1)
    detections_per_class: int = attribute("The most boxes per class, in the regular form.", least=0)
    num_classes: int = attribute("How many classes there are, without the background.", "count", least=1)
    use_regular_nms: bool = attribute("Suppresses class by class. The fast form goes by each box's best score alone.")

    shape_rule = (
        "Encodings are [1, boxes, 4], scores [1, boxes, classes] and anchors [boxes, 4]. With n = max_detections × "
        "max_classes_per_detection, the outputs are [1, n, 4], [1, n], [1, n] and [1]."
    )
    numpy = """\
centres = encodings[0, :, :2] / scale[:1:-1] * anchors[:, 2:] + anchors[:, :2]
sizes = np.exp(encodings[0, :, 2:] / scale[:2]) * anchors[:, 2:]
low, high, classes = centres - sizes / 2, centres + sizes / 2, scores[0, :, -num_classes:]

def iou(a, b):
    shared = np.prod(np.maximum(np.minimum(high[a], high[b]) - np.maximum(low[a], low[b]), 0))
    return shared / (sizes[a].prod() + sizes[b].prod() - shared)

def survivors(score, most):
    kept = []
    for box in np.argsort(-score, kind="stable"):
        if score[box] >= nms_score_threshold and all(iou(box, other) <= nms_iou_threshold for other in kept):
            kept.append(box)
    return kept[:most]

if use_regular_nms:
    found = [(box, c) for c in range(num_classes) for box in survivors(classes[:, c], detections_per_class)]
    found = sorted(found, key=lambda pair: -classes[pair])[:max_detections]
else:
    best = np.argsort(-classes, kind="stable")[:, :max_classes_per_detection]
    found = [(box, c) for box in survivors(classes.max(axis=1), max_detections) for c in best[box]]
rows = np.zeros((1, max_detections * max_classes_per_detection, 6))
for row, (box, c) in zip(rows[0], found):
    row[:] = *low[box], *high[box], c, classes[box, c]
y0, y1, y2, y3 = rows[..., :4], rows[..., 4], rows[..., 5], [len(found)]"""
    aliases = "TensorFlow TFLite_Detection_PostProcess"
    example = {
        "encodings": listed([[[0, 0, 0, 0], [0, 0, 0, 0], [5, 0, 0, 0]]]),
        "scores": listed([[[7, 1], [9, 2], [1, 8]]]),
        "anchors": constant(listed([[2, 2, 4, 4], [2, 3, 4, 4], [7, 8, 2, 2]])),
        "scale": (5.0, 5.0, 10.0, 10.0),
        "nms_iou_threshold": 0.5,
        "nms_score_threshold": 2.0,
        "max_detections": 3,
        "max_classes_per_detection": 1,
        "detections_per_class": 2,
        "num_classes": 2,
        "outputs": 4,
    }
    accepts = "f"
    same_dtype = ("encodings", "scores", "anchors")
    ranks = {"encodings": 3, "scores": 3, "anchors": 2}
    output_counts = (4,)
    float_results = True

    def populate(self, encodings: Spec, scores: Spec, anchors: Spec) -> None:
        template = "{node} needs 4 entries in scale (height, width, x, y), none of them 0, but has {scale}"
        require(len(self.scale) == 4 and all(self.scale), "parameter-length", template, scale=self.scale)
        self.h_scale, self.w_scale, self.x_scale, self.y_scale = self.scale
        self.first_class_index = scores.shape[2] - self.num_classes
        template = "{node} has num_classes {count}, so it needs that many scores per box or one more, not {given}"
        require(
            self.first_class_index in (0, 1), "class-count", template, count=self.num_classes, given=scores.shape[2]
        )

    def infer(self, encodings: Spec, scores: Spec, anchors: Spec) -> list[Shape]:
        for spec in (encodings, scores):
            template = "{node} works on one image, but {x} has a batch of {size}"
            require(spec.shape[0] == 1, "batch-size", template, x=spec, size=spec.shape[0])
        _require_boxes(encodings)
        _require_boxes(anchors)
        _require_agreement("boxes and scores", encodings, encodings.shape[1], scores, scores.shape[1])
        _require_agreement("boxes and anchors", encodings, encodings.shape[1], anchors, anchors.shape[0])
        places = self.max_detections * self.max_classes_per_detection
        return [(1, places, 4), (1, places), (1, places), (1,)]

    def compute(self, encodings: np.ndarray, scores: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, ...]:
        shifts = encodings[0] / np.array([self.y_scale, self.x_scale, self.h_scale, self.w_scale], encodings.dtype)
        boxes = _corners(shifts[:, :2] * anchors[:, 2:] + anchors[:, :2], np.exp(shifts[:, 2:]) * anchors[:, 2:])
        scores = scores[0, :, self.first_class_index :]
        numbers, labels = (self._regular if self.use_regular_nms else self._fast)(boxes, scores)
        shape = (1, self.max_detections * self.max_classes_per_detection, 6)
        limits.reserve(shape, boxes.itemsize)
        rows = np.zeros(shape, boxes.dtype)
        rows[0, : len(numbers)] = np.column_stack([boxes[numbers], labels, scores[numbers, labels]])
        return rows[..., :4], rows[..., 4], rows[..., 5], np.array([len(numbers)])

    def _fast(self, boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        top = scores.max(1)
        eligible = top >= self.nms_score_threshold
        _require_few_comparisons(eligible, self.max_detections)
        kept = _survivors(boxes, top, eligible, self.max_detections, self.nms_iou_threshold)
        labels, _ = best(scores[kept], min(self.max_classes_per_detection, self.num_classes))
        return kept.repeat(labels.shape[1]), labels.ravel()

    def _regular(self, boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        eligible = self.nms_score_threshold <= scores.T
        most = min(self.detections_per_class, self.max_detections)
        found = [np.empty((2, 0), np.intp)]
        if scores.size and most:
            _require_few_comparisons(eligible, most)
            for label in np.flatnonzero(eligible.any(1)):
                kept = _survivors(boxes, scores[:, label], eligible[label], most, self.nms_iou_threshold)
                found.append(np.stack(np.broadcast_arrays(kept, label)))
        numbers, labels = np.concatenate(found, 1)
        order = np.argsort(-scores[numbers, labels], kind="stable")[: self.max_detections]
        return numbers[order], labels[order]

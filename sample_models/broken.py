"""Working networks with one mistake each. They are samples for the workbench and exercises on the Learn page."""

from collections.abc import Callable
from typing import NamedTuple

from engine.model.model import Model
from sample_models import networks


class Broken(NamedTuple):
    name: str
    story: str
    healthy: Callable[[], Model]
    mistake: Callable[[Model], Model]
    hints: tuple[str, ...]  # from a nudge to the answer


BROKEN = (
    Broken(
        "broken_crop",
        "A Crop starts so low that its window runs off the bottom of the map.",
        networks.skip_crop,
        lambda model: model.edit("trim", offsets=(5, 2, 0)),
        (
            "On every axis, a Crop's offset plus the size of its window must fit within its input.",
            "The map has 8 rows and the window 4. How many rows are left over, and how many of them belong on top?",
            "Set the H offset of trim to 2, which centres the window as the W offset does.",
        ),
    ),
    Broken(
        "broken_flatten",
        "A classifier made for 16×16 pictures is given 20×20, and its Reshape still asks for the old size.",
        networks.digit_reader,
        lambda model: model.resize([(1, 20, 20, 3)]),
        (
            "A Reshape cannot change the number of cells. Count those that arrive.",
            "The dense layer's weights take exactly 128 values, so a new target would only move the error.",
            "Two poolings divide each side by 4, and 4 × 4 × 8 = 128: give image a height and width of 16.",
        ),
    ),
    Broken(
        "broken_unet",
        "A U-Net is given 30 rows: they halve to 15 and to 7, and 7 doubles to only 14.",
        networks.unet,
        lambda model: model.resize([(1, 30, 32, 1)]),
        (
            "The Concat is innocent. Follow each of the two heights back to the input.",
            "Pooling an odd size drops a row, and nothing brings it back.",
            "Two poolings need sides that are multiples of 4: give scan a height of 28 or 32.",
        ),
    ),
    Broken(
        "broken_layout",
        "An app hands a channels-first picture to a model that takes channels last.",
        networks.digit_reader,
        lambda model: model.resize([(1, 3, 16, 16)]),
        (
            "Which axis does a convolution take for the channels?",
            "MindSpore Lite's images are N, H, W, C, and the 3 belongs under C.",
            "Give image the shape 1, 16, 16, 3. The app has to transpose its data to match.",
        ),
    ),
    Broken(
        "broken_residual",
        "One convolution of a residual branch lost its padding, so the branch is smaller than the shortcut.",
        networks.residual,
        lambda model: model.edit("first", pad_list=(0, 0, 0, 0)),
        (
            "A sum needs equal shapes. Where along the branch does the size first change?",
            "A 3×3 convolution keeps the size only with one cell of padding on each side.",
            "Set all four entries of pad_list on first to 1.",
        ),
    ),
    Broken(
        "broken_attention",
        "The keys of an attention layer are not transposed, so the product sees the wrong inner size.",
        networks.attention,
        lambda model: model.edit("turn_keys", perm=(0, 1, 2)),
        (
            "In a matrix product, the columns on the left must be as many as the rows on the right.",
            "The queries are 5 × 4, so the keys have to arrive as 4 × 5.",
            "Set perm on turn_keys to 0, 2, 1.",
        ),
    ),
    Broken(
        "broken_axis",
        "Two branches are joined on axis 1, which was the channels in PyTorch and is the height here.",
        networks.two_branches,
        lambda model: model.edit("merge", axis=1),
        (
            "The convolution that fails wants 8 channels. Where should they have come from?",
            "Look at which size merge doubles.",
            "Set axis on merge to 3.",
        ),
    ),
    Broken(
        "broken_rounding",
        "A pooling that rounded up in its source framework now rounds down, unlike the branch beside it.",
        networks.two_branches,
        lambda model: model.edit("pool", round_mode="FLOOR"),
        (
            "Both branches should halve 9. What does each make of it?",
            "Four windows of 2 leave the ninth row over, and a fifth would take it.",
            "Set round_mode on pool to CEIL.",
        ),
    ),
    Broken(
        "broken_keep_dims",
        "ArgMax drops the class axis, so its result no longer has as many axes as the boxes that it is joined to.",
        networks.labelled_boxes,
        lambda model: model.edit("best_score", keep_dims=False),
        (
            "Concat needs inputs with equally many axes. Which of the two lost one?",
            "ArgMax drops its axis only if top_k is 1 and keep_dims is off.",
            "Turn keep_dims on best_score on.",
        ),
    ),
    Broken(
        "broken_blocks",
        "The padded height of a dilated convolution is not a multiple of its block, so a row would be lost.",
        networks.dilated,
        lambda model: model.edit("to_batch", paddings=((2, 1), (2, 2))),
        (
            "SpaceToBatchND cuts the padded map into whole blocks.",
            "Compare the padding of the height with that of the width.",
            "Set the bottom padding of to_batch to 2.",
        ),
    ),
)

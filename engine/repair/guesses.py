"""Input shapes that a model may have been made for, where its file does not say."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from engine.ir.graph import Shape

Shapes = Mapping[int, Shape]  # by input tensor
Axes = tuple[tuple[int, int], ...]  # input tensor and axis, of sizes that change together

_STEPS = (32, 16, 8, 4, 2)  # networks that halve a map want a multiple of a power of two, or one more


def size_of(shapes: Shapes, axes: Axes) -> int:
    return shapes[axes[0][0]][axes[0][1]]


def with_size(shapes: Shapes, axes: Axes, size: int) -> Shapes:
    return {
        index: tuple(size if (index, axis) in axes else old for axis, old in enumerate(shape))
        for index, shape in shapes.items()
    }


def is_likelier(guess: Shapes, shapes: Shapes, sides: Axes) -> bool:
    """Whether it has rounder sides, the same sides swapped, or a batch of one. Other sizes may fit by chance."""
    for index, old in shapes.items():
        new = guess[index]
        if len(old) != len(new):
            return False
        for axis in () if sorted(old) == sorted(new) else range(len(old)):
            rounded = (index, axis) in sides and _roundness(new[axis]) > min(_roundness(old[axis]), 16)
            if not (old[axis] == new[axis] or rounded or (axis, new[axis]) == (0, 1)):
                return False
    return True


def rearranged(shapes: Shapes, sides: Axes) -> Iterator[Shapes]:
    """With height and width swapped, with a batch axis more or less, or with a batch of one."""
    for index, shape in shapes.items():
        own = [axis for owner, axis in sides if owner == index]
        swapped = dict(zip(own, own[::-1]))
        yield {**shapes, index: tuple(shape[swapped.get(axis, axis)] for axis in range(len(shape)))}
        yield {**shapes, index: (1, *shape)}
        if shape[1:] and shape[0] == 1:
            yield {**shapes, index: shape[1:]}
    yield {index: (1, *shape[1:]) if shape[1:] else shape for index, shape in shapes.items()}


def rescaled(shapes: Shapes, sides: Axes, clashes: Sequence[tuple[int, int]]) -> Iterator[Shapes]:
    """Those that make up for the gap between two numbers of the error, and round pictures; the closest first."""
    sizes = {(index, axis): size for index, shape in shapes.items() for axis, size in enumerate(shape)}
    options: list[dict[tuple[int, int], int]] = []
    for given, needed in clashes:
        # The numbers may be sides or areas.
        for ratio in (needed / given, math.sqrt(needed / given)):
            options.append({side: round(sizes[side] * ratio) for side in sides})
        options += [{at: size * needed // given} for at, size in sizes.items() if size * needed % given == 0]
        options.append({at: needed for at, size in sizes.items() if size == given})
    for step, extra, up in product(_STEPS, (0, 1), (False, True)):
        options.append({side: _rounded(sizes[side] - extra, step, up) + extra for side in sides})

    def distance(option: Mapping[tuple[int, int], int]) -> float:
        return sum(abs(math.log(size / sizes[at])) for at, size in option.items())

    # A size that dwindles to 1 passes by broadcasting, whatever is wrong. Only a picture's channels may be grey.
    pictures = {index for index, _ in sides}
    fair = (o for o in options if all(n > (at in sides or at[0] not in pictures) for at, n in o.items()))
    square = len({sizes[side] for side in sides}) == 1  # and so it stays
    even = (o for o in fair if not square or len({o.get(side, sizes[side]) for side in sides}) == 1)
    return (_changed(shapes, option) for option in sorted(even, key=distance))


def rounder(shapes: Shapes, sides: Axes) -> Iterator[Shapes]:
    """Close by, with these sides as round as can be; the roundest first."""
    for step, up in product(_STEPS, (False, True)):
        yield _changed(shapes, {(index, axis): _rounded(shapes[index][axis], step, up) for index, axis in sides})


def _roundness(size: int) -> int:
    return math.gcd(size, _STEPS[0])


def _rounded(size: int, step: int, up: bool) -> int:
    return max(size + -size % step if up else size - size % step, step)


def _changed(shapes: Shapes, sizes: Mapping[tuple[int, int], int]) -> Shapes:
    return {i: tuple(sizes.get((i, axis), old) for axis, old in enumerate(shape)) for i, shape in shapes.items()}

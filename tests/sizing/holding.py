"""Holds what `engine.sizes` says, read as plain Python, to ordinary checks."""

import engine


def foretold(sizes, shapes):
    """The output shapes by the formulas, or None where the conditions refuse these inputs."""
    names = {}
    for formulas, shape in zip(sizes.inputs, shapes, strict=True):
        for formula, size in zip(formulas, shape, strict=True):
            if (names.setdefault(formula, size) if isinstance(formula, str) else formula) != size:
                return None
    if not all(eval(condition, {}, names) for condition in sizes.conditions):
        return None
    return [shape and tuple(size and eval(str(size), {}, names) for size in shape) for shape in sizes.outputs]


def checked(model, shapes):
    report = engine.check(model.assume(dict(zip(model.input_indices, map(tuple, shapes)))))
    return None if report.errors else [output.shape for output in report.outputs]


def near(model, known, pick, count):
    """Input shapes round some that work. Axes of one size mostly move together, as linked ones have to."""
    axes = [(i, axis) for i, tensor in enumerate(model.inputs) for axis, size in enumerate(tensor.shape) if size < 0]
    for _ in range(count):
        shapes = [list(shape) for shape in known]
        for _ in range(pick.choice([1, 1, 2, 3])):
            i, axis = pick.choice(axes)
            size = known[i][axis]
            step = pick.choice([1 - size, pick.randint(-size, size + 3), size, 16 * pick.randint(-2, 4)])
            alike = [(j, k) for j, k in axes if known[j][k] == size]
            for j, k in pick.choice([alike, alike, [(j, k) for j, k in axes if k == axis], [(i, axis)]]):
                shapes[j][k] = max(known[j][k] + step, 1)
        yield shapes

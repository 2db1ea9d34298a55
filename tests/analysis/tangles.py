"""Models to fold."""

import numpy as np

import engine


def residual(count, name, odd=None):
    """Blocks of four nodes. The `odd` one is wider inside."""
    net = engine.Builder("residual")
    x = net.input("x", (1, 4))
    for block in range(count):
        wide = 6 if block == odd else 2
        y = net.add("MatMulFusion", name(block, "up"), x, np.ones((4, wide), np.float32) / 8)
        y = net.add("Activation", name(block, "relu"), y, activation_type="RELU")
        y = net.add("MatMulFusion", name(block, "down"), y, np.ones((wide, 4), np.float32) / 8)
        x = net.add("AddFusion", name(block, "add"), x, y)
    return net.model(x)


def tangle(random):
    """Scopes that are left and entered again, repeated and missing names, long skips and shape arithmetic."""
    net = engine.Builder("tangle")
    tensors = [net.input(f"x{number}", (2, 2)) for number in range(random.randint(1, 3))]
    named, restless = random.choice([0, 0.1, 0.9, 1]), random.choice([0.02, 0.2, 0.8])
    path, shapes = [], []
    for number in range(random.choice([12, 40, 120, 300])):
        if random.random() < restless:
            path = [*path[: random.randint(0, len(path))], random.choice(["a", "b", "c.0", "c.1"])]
        name = "/".join(["", *path, f"n{number % 50}"]) if random.random() < named else f"n{number}"
        first, second = random.choice(tensors[-2:]), random.choice(tensors[-random.choice([4, 100]) :])
        kind = random.choice(["Neg", "AddFusion", "AddFusion", "Reshape"])
        if kind == "Reshape":
            if not shapes or random.random() < 0.5:
                shapes.append(net.add("Abs", f"{name}_abs", net.add("Shape", f"{name}_shape", second)))
            second = random.choice(shapes)
        tensors.append(net.add(kind, name, *([first] if kind == "Neg" else [first, second])))
    return net.model(*dict.fromkeys([tensors[-1], random.choice(tensors)]))

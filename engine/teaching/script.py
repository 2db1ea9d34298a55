"""A node as a numpy script that runs on its own: its inputs, the parameters that it reads, and its statements."""

import ast
import math
from contextlib import suppress
from typing import Any

import numpy as np

from engine.base.errors import ModelError, UsageError
from engine.execution.debugger import Debugger
from engine.inference.stages import real_inputs
from engine.ir.graph import Key
from engine.teaching.examples import example


def numpy_script(kind: str, debugger: Debugger | None = None, node: Key | None = None) -> str:
    """With the values of the debugger's node (by default the one named `kind`), or else with the example's."""
    if debugger is None:
        return _script(Debugger(*example(kind)), kind)
    with suppress(ModelError, UsageError):
        return _script(debugger, kind if node is None else node)
    return f"# This node does not run, so the numbers are those of the example.\n{numpy_script(kind)}"


def _script(debugger: Debugger, node: Key) -> str:
    resolved, inputs, _ = debugger.values(node)
    op = resolved.op
    assert op
    data: list[Any] = real_inputs(debugger.sized, resolved, inputs)
    names, _, repeats = op.signature
    values = dict.fromkeys(names) | dict(zip(names, data)) | op.populated
    if repeats:
        values[names[-1]] = data[len(names) - 1 :]
    statements = op.as_numpy()
    used = [part for part in ast.walk(ast.parse(statements)) if isinstance(part, ast.Name)]
    read = {name.id for name in used if isinstance(name.ctx, ast.Load)}
    results = sorted({name.id for name in used if name.id.rstrip("0123456789") == "y"})
    definitions = [f"{name} = {_literal(value)}" for name, value in values.items() if name in read]
    printing = "print(y)" if "y" in results else f"print({', '.join(results)}, sep='\\n')"
    if resolved.converts or debugger.float16:
        statements = f"# In real numbers: the node also rounds its result to the type that holds it.\n{statements}"
    blocks = [["import numpy as np"], definitions, [statements, printing]]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _literal(value: Any) -> str:
    """Python's text for a value, which needs no name but `np`."""
    if isinstance(value, np.ndarray):
        return _literal(value.tolist()) if value.dtype == object else _array(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return str(value).replace("inf", "np.inf").replace("nan", "np.nan")
        with np.errstate(over="ignore"):
            single = np.float32(value)  # as files store it, and with fewer digits
        return str(single if float(single) == float(value) else value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return str(int(value))
    return repr(value.item() if isinstance(value, np.generic) else value)


def _array(array: np.ndarray) -> str:
    dtype = f'"{array.dtype.name}"'
    if array.size > 4 and array.dtype != bool and array.flat[0] in (0, 1):
        start = int(array.flat[0])
        if np.array_equal(array.ravel(), np.arange(start, start + array.size)):
            counted = f"np.arange({start}, {start + array.size}, dtype={dtype})"
            return counted if array.ndim == 1 else f"{counted}.reshape{_literal(array.shape)}"
    cells = [_literal(cell).removesuffix(".0") for cell in array.flat]
    if array.ndim in (1, 2) and array.size:
        nested = str(np.array(cells, object).reshape(array.shape).tolist()).replace("'", "")
        return f"np.array({nested}, {dtype})"
    if not array.ndim:
        return f"np.array({cells[0]}, {dtype})"
    return f"np.array([{', '.join(cells)}], {dtype}).reshape{_literal(array.shape)}"

"""Typed text that both the page and the command line take."""

import numpy as np

from engine.files.typed import parse_value
from engine.model.parameters import as_numbers


def parse_numbers(name: str, text: str) -> tuple[float, ...]:
    return tuple(as_numbers(name, parse_value(text), np.dtype("float64")).ravel().tolist())

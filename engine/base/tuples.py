"""Named tuples that a large graph has by the thousand."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

Named = TypeVar("Named", bound=tuple[Any, ...])


def quick_maker(kind: type[Named]) -> Callable[[tuple[Any, ...]], Named]:
    """Like `kind._make`, at twice the speed. It must be given every field."""
    return partial(tuple.__new__, kind)

"""A measurement with its baseline and target, and tables of them."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Measurement(NamedTuple):
    """`most` bounds `ours / theirs`, so 1 / 5 asks for five times faster. With no `theirs`, it bounds `ours`."""

    what: str
    ours: float
    against: str = ""
    theirs: float | None = None
    most: float | None = None
    unit: str = "ms"

    @property
    def figure(self) -> float:
        return self.ours if self.theirs is None else self.ours / self.theirs

    @property
    def missed(self) -> bool:
        return self.most is not None and not self.figure <= self.most

    def cells(self) -> list[str]:
        def amount(value: float) -> str:
            return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"

        if self.theirs is None:
            beside = [self.against, ""]
            target = "" if self.most is None else f"at most {amount(self.most)}"
        else:
            beside = [f"{amount(self.theirs)}, {self.against}", _ratio(self.figure)]
            target = "" if self.most is None else _ratio(self.most)
        target = f"{target.strip()}: **missed**" if self.missed else target.strip()
        return [self.what, amount(self.ours).strip(), *beside, target]


def _ratio(share: float) -> str:
    return f"{1 / share:.3g}x faster" if 0 < share < 1 else f"{share:.3g}x its time"


def markdown(rows: Iterable[Measurement]) -> str:
    lines = [["What", "Sporescope", "Against", "Ratio", "Target"], ["---"] * 5, *(row.cells() for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def fastest(work: Callable[[], object], repeat: int = 5) -> float:
    """The least of several times, in milliseconds: other work on the machine can only add to one."""
    return min(milliseconds(work) for _ in range(repeat))

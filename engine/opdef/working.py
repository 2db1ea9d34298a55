"""The arithmetic of one output cell that is rescaled by statistics of its group."""

from typing import Any, NamedTuple

import numpy as np

_MOST_LISTED = 8  # cells of a group; a larger one is only counted


class Working(NamedTuple):
    """Templates, whose fields `numbers` fills by name, so that the reader's line can choose the digits."""

    formula: str
    numbers: dict[str, Any]  # an array is listed
    legend: str = ""  # says where the formula's statistics come from

    @staticmethod
    def over(group: np.ndarray, formula: str, legend: str, **numbers: Any) -> "Working":
        """`legend` names the group as `{group}`."""
        if group.size <= _MOST_LISTED:
            return Working(formula, numbers | {"group": group}, legend)
        return Working(formula, numbers, legend.replace("{group}", f"the {group.size:,} cells"))

    @staticmethod
    def of_terms(group: np.ndarray, term: str, formula: str, **numbers: Any) -> "Working | None":
        """With a term for each cell of a small group, added up where `formula` says `{sum}`."""
        if group.size > _MOST_LISTED:
            return None
        cells = {f"cell{place}": value for place, value in enumerate(group)}
        terms = [term.replace("{}", f"{{{name}}}") for name in cells]
        return Working(formula.replace("{sum}", " + ".join(terms)), numbers | cells)

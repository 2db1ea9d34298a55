"""A cost by module, as nested rectangles."""

from collections import defaultdict
from itertools import cycle
from typing import NamedTuple

import plotly.graph_objects as go

from engine.analysis.costs import Costs
from engine.analysis.modules import Module, ModuleTree
from engine.model.model import Model
from inspector.node_table import COST_TITLES, cost_words
from inspector.text import plotly_text

_SMALLEST_SHARE = 1 / 500  # of a tile; what is smaller is only counted in its module
_HUES = ("53,119,230", "16,160,160", "224,154,0", "150,100,220", "90,170,70", "225,90,140")
_NEUTRAL = "128,136,150"


class Tile(NamedTuple):
    key: str
    parent: str
    label: str
    amount: int
    repeated: bool = False  # it is one of several identical blocks, or all of them


def tiles(model: Model, tree: ModuleTree, costs: Costs, field: str) -> list[Tile]:
    """Each after those that it holds, so the whole model comes last. A shared weight counts at each of its nodes."""
    amounts: dict[Module | int, int] = {index: getattr(cost, field) or 0 for index, cost in costs.nodes.items()}
    found = []
    for module in tree.root.walk():
        nodes = [child for child in (*module.children, *module.arithmetic) if not isinstance(child, Module)]
        amounts[module] = sum(amounts[inner] for inner in module.modules) + sum(amounts.get(i, 0) for i in nodes)
        for index in nodes:
            name = tree.short_name(index, model.nodes[index].name)
            found.append(Tile(f"#{index}", module.key, name, amounts.get(index, 0)))
        label = f"{module.name} ×{module.repeats}" if module.repeats > 1 else module.name
        repeated = any(each.repeats > 1 for each in module.lineage[-2:])
        found.append(Tile(module.key, module.parent.key if module.parent else "", label, amounts[module], repeated))
    return [tile for tile in found if tile.amount > amounts[tree.root] * _SMALLEST_SHARE]


def _colours(shown: list[Tile]) -> list[str]:
    """Translucent, so that they suit either theme and deepen as they nest.

    What holds most of the cost stays grey, as do identical blocks, in which each part then has one hue throughout.
    """
    unused = cycle(_HUES)
    hues = {"": _NEUTRAL}
    by_label: dict[str, str] = defaultdict(lambda: next(unused))
    for tile in reversed(shown):
        inherits = hues[tile.parent] != _NEUTRAL or tile.repeated or tile.amount > shown[-1].amount * 0.6
        hues[tile.key] = hues[tile.parent] if inherits else by_label[tile.label]
    return [f"rgba({hues[tile.key]},{0.06 if hues[tile.key] == _NEUTRAL else 0.2})" for tile in shown]


def treemap(model: Model, tree: ModuleTree, costs: Costs, field: str) -> go.Figure:
    shown = tiles(model, tree, costs, field)
    chart = go.Treemap(
        ids=[tile.key for tile in shown],
        parents=[tile.parent for tile in shown],
        labels=[plotly_text(tile.label[-60:]) if tile.parent else "whole model" for tile in shown],
        values=[tile.amount for tile in shown],
        text=[cost_words(field, tile.amount) for tile in shown],
        branchvalues="total",
        maxdepth=4,
        texttemplate="%{label}<br>%{text} · %{percentRoot:.0%}",
        hovertemplate=f"%{{label}}<br>%{{text}} {COST_TITLES[field]}, %{{percentRoot:.1%}}<extra></extra>",
        marker={
            "cornerradius": 3,
            "pad": {"t": 20, "l": 3, "r": 3, "b": 3},
            "line": {"width": 0},
            "colors": _colours(shown),
        },
        tiling={"pad": 2},
        pathbar={"visible": False},
        textfont={"size": 12},
    )
    return go.Figure(
        chart, {"margin": {"l": 0, "r": 0, "t": 0, "b": 0}, "uniformtext": {"minsize": 10, "mode": "hide"}}
    )

"""The tensor display that every page shares: a row of cards, drawn on canvases."""

from inspector.tensors.card import Card, RecentStatistics
from inspector.tensors.component import read_choice, show_tensors
from inspector.tensors.histogram import histogram_figure

__all__ = ["Card", "RecentStatistics", "histogram_figure", "read_choice", "show_tensors"]

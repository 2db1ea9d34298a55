"""Which layers of a quantised model to keep in float."""

from collections.abc import Sequence

import streamlit as st

from engine.compare.compare import Comparison
from engine.execution.running import Inputs
from engine.files.inputs import read_input
from inspector.compare.chart import ranking_chart, show_chart
from inspector.compare.state import shown_comparison
from inspector.comparison_words import SKIP_ADVICE, ranking_sentence
from inspector.markup.controls import bar, button, file_field
from inspector.markup.tags import tag
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.state.transfers import Upload
from inspector.state.workspace import workspace
from inspector.views.pane import show_pane

_RANKING = "layer-ranking"
_MOST_SAMPLES = 32


def _keep_ranking(comparison: Comparison, inputs: Sequence[Inputs]) -> None:
    ranking = comparison.rank_layers(inputs)
    workspace().choices[_RANKING] = comparison.measured, ranking


@action("rank-layers")
def rank(session: Session) -> None:
    comparison = shown_comparison(session)
    _keep_ranking(comparison, [] if comparison.debugger.given else comparison.random_inputs(comparison.debugger.seed))


@value_action("rank-layers-on")
def rank_on(session: Session, uploads: list[Upload]) -> None:
    comparison = shown_comparison(session)
    model = comparison.debugger.model
    files = [upload.read() for upload in uploads if not upload.name.rpartition("/")[2].startswith(".")]
    _keep_ranking(comparison, [read_input(file, model).arrays for file in files[:_MOST_SAMPLES]])


def show_layers(session: Session, comparison: Comparison, height: str) -> None:
    measured, ranking = workspace().choices.get(_RANKING, (None, None))
    more = file_field(f"Rank on up to {_MOST_SAMPLES} more inputs", rank_on(), folder=True)
    if measured is not comparison.measured:
        about = "Each layer of the float model is quantised alone, to see how far that moves the outputs."
        start = bar(button("Rank the layers", rank(), "rank-layers", style="primary"))
        show_pane(tag("div.stack", tag("p", about), start, more), session, key="layers", height=height)
        return
    words, chart = st.columns([2, 3], gap="xsmall")
    with words:
        line = tag("p", SKIP_ADVICE), tag("pre", ranking.config_line, key="config-line")
        show_pane(
            tag("div", tag("p", tag("b", ranking_sentence(ranking))), line, more), session, key="layers", height=height
        )
    with chart:
        layers = ranking.layers
        show_chart(ranking_chart(ranking), "ranking-chart", lambda point: session.select(layers[int(point["y"])].node))

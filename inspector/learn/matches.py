"""What a search has found: the matches in their order, and whether the one that is open is only a guess."""

import streamlit as st

from engine.teaching.catalogue import Match, search
from inspector.learn.state import LearnState
from inspector.markup.controls import bar, segments
from inspector.markup.tags import tag
from inspector.state.actions import value_action
from inspector.views.pane import show_pane

_MOST_SHOWN = 5


@value_action("learn-search")
def seek(state: LearnState, text: str) -> None:
    state.search_text = text
    state.matches = search(text)
    if state.matches:
        state.open(state.matches[0].setup())
    elif text.strip():
        state.problem = f"None of the operators that the engine computes matches {text!r:.60}."


@value_action("learn-match")
def choose_match(state: LearnState, kind: str, text: str) -> None:
    if match := next((match for match in search(text) if match.kind == kind), None):
        state.open(match.setup())


def show_matches(state: LearnState) -> None:
    """For as long as one of them is open."""
    slot = st.empty()  # always there, or the tensors below would be mounted anew whenever this row comes or goes
    found = {match.kind: match for match in state.matches[:_MOST_SHOWN]}
    opened = found.get(state.playground.setup.topic)
    if opened is None:
        return
    verdict = tag("span.chip.warning", "A guess") if opened.guess else tag("span.chip.fine", "Found")
    words = f"Only similar: {opened.name}" if opened.guess else opened.name
    titles = {kind: _title(match) for kind, match in found.items()}
    choices = segments(titles, opened.kind, choose_match(state.search_text), "match", style="pills")
    with slot:
        show_pane(bar(verdict, tag("span", words), choices, style="cases"), key="matches")


def _title(match: Match) -> str:
    """With its mode, and a question mark if it is a guess."""
    modes = [value for value in match.mode.values() if isinstance(value, str)]
    return " ".join([match.kind, *modes]) + ("?" if match.guess else "")

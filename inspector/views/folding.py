"""The actions of the graph's canvas."""

from engine.analysis.modules import Module
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.state.workspace import Workspace

_LONGEST_QUERY = 500


def selected_module(session: Session) -> Module | None:
    """None too if surgery has dissolved it."""
    key = session.folds.module
    return None if key is None else session.folds.outline(session.model).modules.get(key)


def choose_module(session: Session, key: str) -> None:
    session.select(None)
    session.folds.want(key)


@value_action("module")
def select_module(session: Session, key: str) -> None:
    choose_module(session, key)
    if session.tab == "Diagnosis":
        session.tab = "Details"


@value_action("fold")
def toggle_module(session: Session, key: str) -> None:
    """A module that closes over the selection becomes the selection."""
    folds, outline = session.folds, session.folds.outline(session.model)
    if (module := outline.modules.get(key)) and module.parent and not folds.toggle(session.model, module):
        around = selected_module(session) if session.selected is None else outline.home.get(session.selected)
        if around and module in around.lineage:
            choose_module(session, key)


@action("fold-all")
def close_modules(session: Session) -> None:
    session.folds.close_all(session.model)


@value_action("chain")
def toggle_chain(session: Session, node: int) -> None:
    session.folds.chains ^= {node}
    session.folds.pinned = None


@action("arithmetic")
def toggle_arithmetic(session: Session) -> None:
    folds = session.folds
    folds.all_arithmetic, folds.chains, folds.pinned = not folds.all_arithmetic, set(), None


@action("focus")
def toggle_focus(session: Session) -> None:
    session.folds.focus = not session.folds.focus


@value_action("search")
def search_graph(session: Session, query: str) -> None:
    session.folds.query = query[:_LONGEST_QUERY]


@value_action("graph-drawn")
def add_costs(space: Workspace, identity: str) -> None:
    """The browser sends this by itself, so a model that has been closed meanwhile is no cause for a notice."""
    if session := space.shown_session(identity):
        session.folds.costed = session.revision


ACTS = {
    "module": select_module(),
    "fold": toggle_module(),
    "foldAll": close_modules(),
    "chain": toggle_chain(),
    "arithmetic": toggle_arithmetic(),
    "focus": toggle_focus(),
    "search": search_graph(),
    "drawn": add_costs(),
}

"""What the parts of the Compare page share."""

from engine.base.errors import UsageError
from engine.compare.causes import Cause
from engine.compare.compare import Comparison
from inspector.state.session import Session

VIEW = "figures"  # the key of the chosen view
OUTDATED = "Out of date: the model or its inputs have changed since this comparison."


def shown_comparison(session: Session) -> Comparison:
    if session.comparison is None:
        raise UsageError("There is no comparison any more.")
    return session.comparison


def current_comparison(session: Session) -> Comparison:
    """For an action that changes the model or its inputs on the strength of it."""
    comparison = shown_comparison(session)
    if session.compared != session.revision:
        raise UsageError(OUTDATED)
    return comparison


def cause_of(session: Session, comparison: Comparison) -> Cause | None:
    return session.cached("likely-cause", comparison.likely_cause, comparison)

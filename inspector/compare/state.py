"""What the parts of the Compare page share."""

from typing import NamedTuple

from engine.base.errors import ModelError, ModelFileError, UsageError
from engine.compare.causes import Cause
from engine.compare.compare import Comparison
from engine.compare.mending import Mend
from engine.compare.runtime.cutting import Trial
from inspector.state.session import Session
from inspector.state.tasks import Job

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


class Causes(NamedTuple):
    mistake: Cause | None = None
    mend: Mend | None = None
    reproducer: Trial | None = None
    problem: str = ""  # why the search could not be made


def cause_search(session: Session, comparison: Comparison) -> Job[Causes]:
    def search() -> Causes:
        try:
            mend = comparison.mend if comparison.after_mend else None
            return Causes(comparison.likely_cause(), mend, comparison.reproducer)
        except (ModelError, ModelFileError, UsageError) as error:
            return Causes(problem=f"The search for the cause failed. {error}")

    return session.kept("causes", lambda: Job("Searching for the cause", search), comparison)

"""The warnings of the build that the user has chosen, each with a button that rewrites the graph round it."""

from collections.abc import Sequence
from functools import partial

from engine.base.errors import Diagnostic, UsageError
from engine.inference.report import grouped
from engine.quirks.builds import BUILDS, DESCRIPTIONS, chosen
from engine.repair.fix import Fix
from inspector.markup.controls import bar, select
from inspector.markup.diagnosis import remarks
from inspector.markup.tags import Html, joined, tag
from inspector.state.actions import action, value_action
from inspector.state.session import Offer, Session

_CHOICES = {"": "Both float32 builds"} | {build: build for build in BUILDS}


@value_action("runtime")
def choose_runtime(session: Session, name: str) -> None:
    chosen(name or None)  # refuses a name that is no build
    session.runtime = name or None
    session.offer = None


@action("work-round", exact=True)
def work_round_nodes(session: Session, nodes: list[int]) -> None:
    """A rewrite with doubts waits for a second press, beside them."""
    from engine.repair.workaround.search import work_round

    model = session.debugger.sized
    runtime = session.runtime
    fix = work_round(model, runtime, set(nodes), vouched=True).fix
    if fix:
        _apply(session, fix)
    else:
        session.offer = Offer(session.revision, nodes, work_round(model, runtime, set(nodes)).fix)


@action("accept-offer", exact=True)
def accept_offer(session: Session) -> None:
    offer = session.offer
    if offer is None or offer.fix is None or offer.revision != session.revision:
        raise UsageError("That rewrite is no longer on offer.")
    _apply(session, offer.fix)


@action("work-round-all", exact=True)
def work_round_all(session: Session) -> None:
    from engine.repair.workaround.search import work_round

    fix = work_round(session.debugger.sized, session.runtime, vouched=True).fix
    if fix is None:
        raise UsageError("No warning has a rewrite without doubts. Apply one by itself to see what is in doubt.")
    _apply(session, fix)


def _apply(session: Session, fix: Fix) -> None:
    session.debugger.adopt(session.model.apply(fix.edits))
    session.remark = f"Applied: {fix.description}, because {'; '.join(fix.evidence)}."


def warnings_section(session: Session) -> Html:
    """It shows even without warnings, since another build may have some."""
    about = "; ".join(f"{build}: {words}" for build, words in DESCRIPTIONS.items())
    picker = select("Runtime", _CHOICES, session.runtime or "", choose_runtime(), "runtime")
    report = session.report
    quiet = not report.warnings and not report.errors
    return joined(
        tag("h3", "Warnings and notes"),
        tag("div.fix", tag("span.muted", "On the runtime", title=about), bar(picker, style="small")),
        quiet and tag("p.muted", f"No fault of {' or '.join(report.runtimes)} is known to touch this model."),
        warnings_at(session, report.diagnostics),
    )


def warnings_at(session: Session, diagnostics: Sequence[Diagnostic]) -> Html:
    several = not session.report.errors and len(grouped(filter(_can_be_rewritten, diagnostics))) > 1
    every = tag("button.action", "Apply all", act=work_round_all(), key="apply-all")
    return joined(
        several and tag("p.fix", tag("span.muted", "Make every rewrite in the model that has no doubts"), every),
        remarks(diagnostics, partial(_way_round, session)),
    )


def _can_be_rewritten(found: Diagnostic) -> bool:
    return found.severity == "warning" and bool(found.runtimes) and found.node_index is not None


def _way_round(session: Session, group: Sequence[Diagnostic]) -> Html | None:
    nodes = [found.node_index for found in group if found.node_index is not None]
    if not _can_be_rewritten(group[0]) or session.report.errors:
        return None
    offer = session.offer
    if offer is None or (offer.revision, offer.nodes) != (session.revision, nodes):
        words = "Rewrite the graph into an equivalent without this warning"
        return tag("div.fix", tag("span.muted", words), tag("button.action", "Apply", act=work_round_nodes(nodes)))
    if offer.fix is None:
        return tag("div.fix.muted", "No rewrite gets round this and keeps the values.")
    anyway = tag("button.action", "Apply anyway", act=accept_offer())
    return joined(
        tag("div.fix", tag("span", offer.fix.description), anyway),
        (tag("p.because", doubt) for doubt in offer.fix.doubts),
    )

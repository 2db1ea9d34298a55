"""Why the two sides differ, and what to do about it."""

from collections.abc import Iterator

from engine.base.errors import UsageError, counted
from engine.compare.compare import Comparison
from inspector.compare.reference import adopt_comparison
from inspector.compare.state import Causes, cause_search, current_comparison, shown_comparison
from inspector.comparison_words import mend_sentence, side_lines
from inspector.markup.controls import bar, button
from inspector.markup.tags import Html, joined, tag
from inspector.state.actions import action
from inspector.state.session import Session
from inspector.state.transfers import Download
from inspector.state.workspace import workspace
from inspector.views.progress import unfinished
from inspector.wording import edit_words

_SHOWN_EDITS = 3


@action("apply-mend", exact=True)
def apply_mend(session: Session) -> None:
    comparison = current_comparison(session)
    if comparison.mend is None or comparison.after_mend is None:
        raise UsageError("There is no edit to apply.")
    session.debugger.adopt(session.model.apply(comparison.mend.edits))
    adopt_comparison(session, comparison.after_mend)


@action("try-cause", exact=True)
def try_cause(session: Session) -> None:
    """Compares again as the cause has it. The workbench keeps its inputs."""
    comparison = current_comparison(session)
    if (cause := cause_search(session, comparison).result().mistake) is None:
        raise UsageError("No cause was found.")
    adopt_comparison(session, comparison.supposing(cause))


@action("download-reproducer")
def download_reproducer(session: Session) -> Download:
    if (reproducer := shown_comparison(session).reproducer) is None:
        raise UsageError("The real runtime shows no fault.")
    return Download.of("reproducer.zip", reproducer.zipped())


def cause_markup(session: Session, comparison: Comparison) -> Html:
    if not workspace().jobs.ready(job := cause_search(session, comparison)):
        return unfinished(job)
    return joined(list(_parts(session, comparison, job.result())) or tag("p.muted", _nothing(comparison)))


def _nothing(comparison: Comparison) -> str:
    if comparison.verdict != "diverges":
        return "No divergence was found, so there is no cause to look for."
    if comparison.reference.reruns or len(comparison.rows) > len(comparison.outputs):
        return "Both sides had the same inputs. The chart and the tensors below show where they part."
    return "None of the usual mistakes explains it: BGR, channels-first, another scaling, exchanged inputs, float16."


def _parts(session: Session, comparison: Comparison, causes: Causes) -> Iterator[Html]:
    if causes.problem:
        yield tag("div.note.warning", causes.problem)
    if cause := causes.mistake:
        yield tag("div.fix", tag("b", cause.sentence), button("Compare that way", try_cause(), "try-cause"))
    if mend := causes.mend:
        edits = [tag("div.because", f"{edit.name}: {edit_words(edit)}") for edit in mend.edits[:_SHOWN_EDITS]]
        if len(mend.edits) > _SHOWN_EDITS:
            edits.append(tag("div.because", f"and {len(mend.edits) - _SHOWN_EDITS} more"))
        apply = button("Apply", apply_mend(), "apply-mend", style="primary")
        yield tag("div.fix", tag("div", tag("b", mend_sentence(comparison)), edits), apply)
    if reproducer := causes.reproducer:
        words = f"{counted(len(reproducer.model.nodes), 'node')} with this fault"
        yield tag("p", f"For a bug report: a model of {words}, and its input.")
        yield bar(button("Download it", download_reproducer(), "reproducer", symbol="download"))
    node = session.selected_node
    if node and node.index in comparison.by_node and (sides := comparison.side_by_side(node.index)):
        columns = {"Here": side_lines([sides[0]]), f"In {comparison.reference.name}": side_lines(sides[1])}
        parts = (
            tag("div.trail", tag("span.muted", title), tag("pre", "\n".join(lines))) for title, lines in columns.items()
        )
        yield tag("div.trails", parts, key="side-by-side")

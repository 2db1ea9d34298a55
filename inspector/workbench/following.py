"""A clicked cell, followed through the model: its region on the tensors, its path in the graph, and a bar."""

from collections.abc import Collection

from engine.base.errors import ModelError, UsageError, counted
from engine.execution import following
from engine.execution.following import Region
from engine.execution.provenance import subscript
from inspector.graph import Trail
from inspector.markup.controls import bar, button, segments
from inspector.markup.tags import tag
from inspector.state.actions import action, value_action
from inspector.state.places import Followed, io_box
from inspector.state.session import Session
from inspector.state.tasks import Job
from inspector.state.workspace import workspace
from inspector.tensors import Card
from inspector.views.cells import Cards, tensor_card
from inspector.views.pane import show_pane
from inspector.views.progress import unfinished

BAR_HEIGHT = "30px"
_MOST_INPUTS = 2  # of the model, shown beside the selected node's tensors
_DIRECTIONS = {"back": "Comes from", "forward": "Goes to"}


def follow(session: Session, tensor: int, cell: tuple[int, ...]) -> None:
    """Back to the model's inputs, or forwards from a tensor that no node makes."""
    given = tensor in session.model.input_indices or session.model.tensors[tensor].data is not None
    session.followed = Followed(tensor, cell, backwards=not given)


@value_action("follow-direction")
def turn(session: Session, direction: str) -> None:
    session.followed = session.followed and session.followed._replace(backwards=direction == "back")


@action("follow-clear")
def clear(session: Session) -> None:
    session.followed = session.pick = None


def _following(session: Session, followed: Followed) -> Job[Region | None]:
    """The region is found again after an edit, for as long as the cell exists."""
    timeline, cursor = session.debugger.timeline, session.debugger.cursor

    def find() -> Region | None:
        try:
            return following.follow(timeline, followed.tensor, followed.cell, followed.backwards, cursor)
        except (ModelError, UsageError):
            return None

    return session.cached("region", lambda: Job("Following the cell", find), followed)


def region_of(session: Session) -> Region | None:
    job = session.followed and _following(session, session.followed)
    return job.result() if job and workspace().jobs.ready(job) else None


def shows_bar(session: Session) -> bool:
    return session.followed is not None and bool(region_of(session) or not _following(session, session.followed).done)


def trail(session: Session) -> Trail | None:
    if (region := region_of(session)) is None:
        return None
    model, tensors = session.model, set(region.tensors)
    inputs = [io_box(index) for index in tensors.intersection(model.input_indices)]
    outputs = [io_box(index, output=True) for index in tensors.intersection(model.output_indices)]
    makers = [model.producers[region.tensor]] if region.tensor in model.producers else []
    return Trail({*region.nodes, *inputs, *outputs, *makers}, tensors)


def input_cards(session: Session, shown: Collection[int]) -> Cards:
    """The model's inputs in the region that are not yet shown. They go last, so that no card loses its place."""
    region, debugger = region_of(session), session.debugger
    far = [index for index in _reached(region, session.model.input_indices) if index not in shown] if region else []
    cards: Cards = {}
    for index in far[:_MOST_INPUTS]:
        spec = debugger.report.specs[index]
        assert spec
        card = tensor_card(debugger, spec, "model input", debugger.peek(index))
        card.before = "" if cards else "⇠"
        cards[False, io_box(index)] = card
    return cards


def light(session: Session, card: Card, tensor: int) -> None:
    """What a click on this very node has lit stays, since it includes the padding."""
    region = region_of(session)
    mask = region.mask(tensor) if region else None
    if region is None or mask is None or card.array is None or mask.shape != card.shape or card.lit is not None:
        return
    if tensor == region.tensor:
        card.picked = region.cell
    else:
        card.lit = mask


def _reached(region: Region, tensors: tuple[int, ...]) -> list[int]:
    return [index for index in tensors if region.mask(index) is not None]


def show_bar(session: Session) -> None:
    if session.followed is None or not shows_bar(session):
        return
    if (region := region_of(session)) is None:
        show_pane(unfinished(_following(session, session.followed)), key="following")
        return
    words = _sentence(session, region)
    markup = bar(
        segments(_DIRECTIONS, "back" if region.backwards else "forward", turn(), "follow-direction"),
        not region.exact and tag("span.chip.warning", "Upper bound", title=_why_widened(session, region)),
        tag("span.grow.clipped", words, key="follow-words", title=words),
        button("Clear", clear(), "follow-clear", symbol="close"),
        style="small",
    )
    show_pane(markup, session, key="following")


def _why_widened(session: Session, region: Region) -> str:
    kinds = ", ".join(sorted({session.model.nodes[index].kind for index in region.widened_at}))
    return f"Whole tensors are taken at {kinds}, where nothing finer is known."


def _sentence(session: Session, region: Region) -> str:
    """What matters most comes first, since a long name may push the end out of sight."""
    model = session.model
    ends = _reached(region, model.input_indices if region.backwards else model.output_indices)
    parts = [_extent(session, region, index) for index in ends[:_MOST_INPUTS]]
    if len(ends) > _MOST_INPUTS:
        parts.append(counted(len(ends) - _MOST_INPUTS, "more tensor"))
    extent = " and ".join(parts) or f"no cell of the model's {'inputs' if region.backwards else 'outputs'}"
    cell = subscript(model.tensors[region.tensor].name, region.cell)
    words = f"{extent[0].upper()}{extent[1:]} {'can reach' if region.backwards else 'can be reached by'} {cell}."
    return words if region.exact else f"{words} {_why_widened(session, region)}"


def _extent(session: Session, region: Region, index: int) -> str:
    """Such as "570 cells of image (H 3–21, W 0–9)"."""
    mask, bounds, spec = region.mask(index), region.bounds(index), session.report.specs[index]
    assert mask is not None
    assert bounds is not None
    name, count = session.model.tensors[index].name, region.count(index)
    if count == mask.size or spec is None:
        return f"all of {name}" if count == mask.size else f"{counted(count, 'cell')} of {name}"
    spans = [
        f"{spec.axis_name(axis)} {first}" + (f"–{last}" if last > first else "")
        for axis, (first, last) in enumerate(bounds)
        if last - first + 1 < mask.shape[axis]
    ]
    return f"{counted(count, 'cell')} of {name}" + (f" ({', '.join(spans)})" if spans else "")

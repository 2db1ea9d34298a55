"""What clicks and edits do to the bench."""

from collections.abc import Callable
from typing import Any

from engine.errors import UsageError
from inspector.state.bench import Bench
from inspector.state.places import pill
from inspector.state.workspace import workspace


def attempt(bench: Bench, action: Callable[[], Any]) -> None:
    """A change that cannot be made becomes a notice, and costs nothing."""
    given, notices = bench.debugger.given, workspace().notices
    try:
        bench.change(action)
    except UsageError as error:
        notices.append(str(error))
    for index in given.keys() - bench.debugger.given.keys():
        name = bench.model.tensors[index].name
        notices.append(f"Your values do not fit this shape of {name}: generated ones are used until you give others.")


def act(bench: Bench, what: str, *numbers: int) -> None:
    """Carry out a tag's `act`. It may come from a pane that was drawn before the latest change."""
    model, debugger, number = bench.model, bench.debugger, numbers[0] if numbers else 0
    if what == "node" and 0 <= number < len(model.nodes):
        bench.select(number)
    elif what == "input" and number in model.input_indices:
        bench.select(pill(number))
    elif what == "why":
        bench.asked, bench.tab = (number, numbers[1]) if len(numbers) == 2 else None, "Diagnosis"
    elif what == "error" and 0 <= number < len(bench.errors):
        bench.show_error(number)
    elif what == "fix" and (search := bench.fixes) and 0 <= number < len(search.fixes):
        attempt(bench, lambda: debugger.adopt(model.apply(search.fixes[number].edits)))
    elif what == "revert" and 0 <= number < len(model.edits):
        kept = model.edits[:number] + model.edits[number + 1 :]
        attempt(bench, lambda: debugger.adopt(model.original.apply(kept)))
    elif what == "edits":
        bench.tab = "Edits"
    elif what == "reset":
        attempt(bench, debugger.reset)

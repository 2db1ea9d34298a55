"""Actions: the only way in which the browser changes anything.

    @action("breakpoint")
    def toggle_breakpoint(session: Session, node: int) -> None: ...

    button("Breakpoint", toggle_breakpoint(node.index))

Calling an action does not run it: it gives the `Act` for a control to carry. When the user works that control, the
handler runs once, in the order of the user's acts, before the page is drawn. The annotation of its first parameter
says what it gets: the `Session` that the control was drawn for, the `Workspace`, or a `PageState`.

A handler may raise UsageError, or return a notice or a `Download`. It cannot call Streamlit.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec

from inspector.markup.tags import Act
from inspector.state.transfers import Download

P = ParamSpec("P")
Outcome = Download | str | None


@dataclass(frozen=True)
class Action(Generic[P]):
    name: str
    handler: Callable[..., Outcome]
    takes_value: bool
    exact: bool

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> Act:
        if named:
            raise TypeError(f"The arguments of {self.name} go by position.")
        return (self.name, *arguments)

    @property
    def subject(self) -> type:
        return next(iter(inspect.signature(self.handler).parameters.values())).annotation


ACTIONS: dict[str, Action[...]] = {}


def _register(new: Action[P]) -> Action[P]:
    if ACTIONS.setdefault(new.name, new) is not new:
        raise ValueError(f"Two actions are named {new.name}.")
    return new


def action(name: str, *, exact: bool = False) -> Callable[[Callable[Concatenate[Any, P], Outcome]], Action[P]]:
    """For a button. An `exact` action is refused if the model or its inputs have changed since the button was drawn.

    That is for arguments that mean something only at one revision, such as a place in a list of fixes.
    """
    return lambda handler: _register(Action(name, handler, False, exact))


def value_action(
    name: str, *, exact: bool = False
) -> Callable[[Callable[Concatenate[Any, Any, P], Outcome]], Action[P]]:
    """For a control with a value, which is the handler's second parameter: text, a form's dict, or uploads."""
    return lambda handler: _register(Action(name, handler, True, exact))

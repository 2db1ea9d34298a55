"""An operator's example as its user has changed it. It holds recipes and no arrays, so huge sizes cost nothing."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from engine.base.errors import UsageError, phrase
from engine.files.typed import parse_value
from engine.ir.graph import Shape
from engine.model.model import Model
from engine.model.parameters import Parameter, as_numbers
from engine.opdef.samples import Pattern, Sample
from engine.ops import OPERATORS
from engine.teaching.bounds import MOST_OUTPUTS, require_small
from engine.teaching.examples import example, labelled, recipe_of

PATTERNS: dict[str, tuple[Pattern, tuple[int, ...]]] = {
    "counting": ("count", (1,)),
    "digits": ("digits", (0, 9)),
    "signed": ("digits", (-9, 9)),
    "random": ("random", ()),
    "ones": ("listed", (1,)),
}
AS_EXAMPLE = "example"


@dataclass(frozen=True)
class Setup:
    kind: str
    tensors: dict[str, Sample]
    outputs: int
    parameters: dict[str, Any] = field(default_factory=dict)  # edits to the example, as `Model.edit` takes them

    @classmethod
    def of(cls, kind: str) -> "Setup":
        recipe = recipe_of(kind)
        tensors = {label: sample for name, given in recipe.items() for label, sample in labelled(name, given).items()}
        return cls(kind, tensors, recipe.get("outputs", 1))

    def with_parameter(self, name: str, value: Any) -> "Setup":
        return replace(self, parameters=self.parameters | {name: value})

    def with_outputs(self, count: Any) -> "Setup":
        if type(count) is not int or not 1 <= count <= MOST_OUTPUTS:
            raise UsageError(f"The playground shows 1 to {MOST_OUTPUTS} outputs, not {phrase(count):.40}.")
        return replace(self, outputs=count)

    def with_shape(self, label: str, shape: Shape) -> "Setup":
        if min(shape, default=0) < 0:
            raise UsageError(f"{label} needs sizes of 0 or more, not {phrase(shape)}.")
        require_small(label, shape)
        return self._with(label, shape=tuple(shape))

    def with_values(self, label: str, text: str) -> "Setup":
        """A pattern's name, or numbers that are repeated or cut to fit. Nested rows bring their own shape."""
        given = parse_value(text)
        if isinstance(given, str):
            original = Setup.of(self.kind).tensors[label]
            patterns = PATTERNS | {AS_EXAMPLE: (original.pattern, original.numbers)}
            if given not in patterns:
                raise UsageError(f"{label} takes numbers or one of {', '.join(patterns)}, not {given!r:.40}.")
            pattern, numbers = patterns[given]
            return self._with(label, pattern=pattern, numbers=numbers)
        array = as_numbers(label, given, np.dtype(self.tensors[label].dtype))
        if not array.size:
            raise UsageError(f"{label} needs at least one number.")
        shaped = self.with_shape(label, array.shape) if array.ndim > 1 else self
        return shaped._with(label, pattern="listed", numbers=tuple(array.ravel().tolist()))

    def pattern_of(self, label: str) -> str | None:
        """The name that `with_values` knows these values by, unless they were typed."""
        sample = self.tensors[label]
        original = Setup.of(self.kind).tensors[label]
        if sample.numbers is original.numbers and sample.pattern == original.pattern:
            return AS_EXAMPLE
        return next((name for name, recipe in PATTERNS.items() if recipe == (sample.pattern, sample.numbers)), None)

    def _with(self, label: str, **changes: Any) -> "Setup":
        return replace(self, tensors=self.tensors | {label: self.tensors[label]._replace(**changes)})

    def build(self) -> tuple[Model, list[np.ndarray]]:
        recipe = {**recipe_of(self.kind), "outputs": self.outputs}
        for name, given in recipe.items():
            if samples := [self.tensors[label] for label in labelled(name, given)]:
                recipe[name] = samples[0] if isinstance(given, Sample) else samples
        model, inputs = example(self.kind, recipe)
        for name, value in self.parameters.items():
            if name not in (known := parameters_of(model, self.kind)):
                names = ", ".join([*self.tensors, *known])
                raise UsageError(f"{self.kind} has no tensor or parameter {name!r:.40}. It has: {names}.")
            model = model.edit(self.kind, **{name: value})
        return model, inputs


def parameters_of(model: Model, kind: str) -> dict[str, Parameter]:
    """The parameters of an example that its operator reads, without the weights, which are edited as tensors."""
    declared = OPERATORS[kind].parameters
    return {
        name: parameter
        for name, parameter in model.knobs(kind).items()
        if name in declared or (parameter.home == "attribute" and parameter.used)
    }

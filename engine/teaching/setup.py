"""An example or a lesson as its user has changed it. It holds recipes and no arrays, so huge sizes cost nothing."""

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
from engine.teaching.lessons import Lesson, lessons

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
    """An operator's example is the case of one stage, which is named after the operator."""

    topic: str  # an operator, or the name of a lesson
    tensors: dict[str, Sample]
    outputs: int = 1
    parameters: dict[str, Any] = field(default_factory=dict)  # edits by `key`, as `Model.edit` takes them
    float16: bool = False

    @classmethod
    def of(cls, topic: str) -> "Setup":
        if lesson := lessons().get(topic):
            return cls(topic, lesson.tensors, float16=lesson.float16)
        recipe = recipe_of(topic)
        tensors = {label: sample for name, given in recipe.items() for label, sample in labelled(name, given).items()}
        return cls(topic, tensors, recipe.get("outputs", 1))

    @property
    def lesson(self) -> Lesson | None:
        return lessons().get(self.topic)

    @property
    def stages(self) -> list[str]:
        return list(self.lesson.stages) if self.lesson else [self.topic]

    def key(self, stage: str, name: str) -> str:
        """What a stage's parameter is called, here and in links."""
        return f"{stage}.{name}" if self.lesson else name

    def parameters_at(self, model: Model, stage: str) -> dict[str, Parameter]:
        """Those that the stage's operator reads, without the weights, which are edited as tensors."""
        declared = OPERATORS[model.node(stage).kind].parameters
        found = self.lesson.quant_parameters(stage, self.parameters) if self.lesson else {}
        return found | {
            name: parameter
            for name, parameter in model.knobs(stage).items()
            if name in declared or (parameter.home == "attribute" and parameter.used)
        }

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
            original = Setup.of(self.topic).tensors[label]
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
        original = Setup.of(self.topic).tensors[label]
        if sample.numbers is original.numbers and sample.pattern == original.pattern:
            return AS_EXAMPLE
        return next((name for name, recipe in PATTERNS.items() if recipe == (sample.pattern, sample.numbers)), None)

    def _with(self, label: str, **changes: Any) -> "Setup":
        return replace(self, tensors=self.tensors | {label: self.tensors[label]._replace(**changes)})

    @property
    def quant_edits(self) -> dict[str, Any]:
        """The scales and zero points that differ from the lesson's."""
        own = self.lesson.quant_keys if self.lesson else {}
        return {key: value for key, value in self.parameters.items() if own.get(key, value) != value}

    def build(self) -> tuple[Model, list[np.ndarray]]:
        lesson = self.lesson
        model, inputs = lesson.build(self.tensors, self.quant_edits) if lesson else self._example()
        for key, value in self.parameters.items():
            if lesson and key in lesson.quant_keys:
                continue
            stage, _, name = key.partition(".") if lesson else (self.topic, "", key)
            if name not in (known := self.parameters_at(model, stage)):
                names = ", ".join([*self.tensors, *known])
                raise UsageError(f"{stage} has no tensor or parameter {name!r:.40}. It has: {names}.")
            model = model.edit(stage, **{name: value})
        return model, inputs

    def _example(self) -> tuple[Model, list[np.ndarray]]:
        recipe = {**recipe_of(self.topic), "outputs": self.outputs}
        for name, given in recipe.items():
            if samples := [self.tensors[label] for label in labelled(name, given)]:
                recipe[name] = samples[0] if isinstance(given, Sample) else samples
        return example(self.topic, recipe)

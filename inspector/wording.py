"""Shapes, values and counts in the words that every view uses."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.base.errors import Diagnostic, counted, phrase, some_of
from engine.format.source import Blob
from engine.ir.quantisation import QuantParams, scale_words
from engine.ir.spec import Spec

if TYPE_CHECKING:
    from engine.analysis.trouble import Trouble
    from engine.explain.stored import Departure
    from engine.model.edits import Edit
    from engine.repair.fixes import Search

NO_DOUBTS = "No doubts: the values are those that the model was made to give."
_LONGEST = 200


def sizes(shape: Sequence[int] | None) -> str:
    return "?" if shape is None else "×".join("?" if size < 0 else str(size) for size in shape) or "scalar"


def dtype_of(spec: Spec) -> str:
    return "?" if spec.trust == "blocked" else "list" if spec.dtype == object else spec.dtype.name


def value_words(value: Any) -> str:
    """A parameter of any kind, cut short if it is long."""
    if isinstance(value, Blob):
        return f"{value.size} bytes" if value.at_hand is None else repr(value.at_hand)[1:]
    if isinstance(value, np.ndarray):
        value = value.tolist() if value.size <= 64 else f"{value.dtype} {sizes(value.shape)}"
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "none"}[value]
    if isinstance(value, slice):
        return ":".join("" if part is None else str(part) for part in (value.start, value.stop, value.step))
    text = f"[{', '.join(map(value_words, value[:_LONGEST]))}]" if isinstance(value, list | tuple) else phrase(value)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def edit_words(edit: "Edit") -> str:
    """What an edit does, to follow its `name`."""
    from engine.model.cutting import Extract, SetOutputs
    from engine.model.draft import Ref
    from engine.model.edits import SetValue
    from engine.model.surgery import Connect, Constant, Insert, Operand, Parameters, Remove, Replace

    def names(refs: Iterable[Operand]) -> str:
        return some_of([ref.name if isinstance(ref, Ref) else value_words(ref.array) for ref in refs])

    def call(kind: str, parameters: Parameters) -> str:
        values = (f"{name}={value_words(v.array if isinstance(v, Constant) else v)}" for name, v in parameters)
        return f"{kind}({', '.join(values)})" if parameters else kind

    match edit:
        case SetValue():
            return f"{edit.field}: {value_words(edit.before)} → {value_words(edit.after)}"
        case Insert(after=Ref() as tensor):
            return f"new {call(edit.kind, edit.parameters)} after {tensor.name}"
        case Insert(before=(reader, position)):
            return f"new {call(edit.kind, edit.parameters)} before input {position} of {reader.name}"
        case Insert():
            return f"new {call(edit.kind, edit.parameters)} of {names(edit.inputs)}"
        case Replace():
            return f"replaced by {call(edit.kind, edit.parameters)}"
        case Remove():
            return "removed"
        case Connect():
            return f"input {edit.position} ← {names([edit.source])}"
        case SetOutputs():
            return names(edit.outputs)
        case Extract(inputs=(), outputs=None):
            return "cut to what the outputs need"
        case Extract():
            ends = {"before": edit.inputs, "after": edit.outputs}
            return "cut " + " and ".join(f"{word} {names(refs)}" for word, refs in ends.items() if refs)
    raise AssertionError(edit)


def rounded(count: float) -> str:
    """11.7 M"""
    power = sum(abs(count) >= 999.5 * 1000**place for place in range(4))
    return f"{count / 1000**power:.3g}{('', ' k', ' M', ' G', ' T')[power]}"


def duration(seconds: float) -> str:
    """Such as "85 µs", "4.77 s" or "2.5 min"."""
    for unit, length, most in (("µs", 1e-6, 999.5), ("ms", 1e-3, 999.5), ("s", 1, 120)):
        if seconds / length < most:
            return f"{round(seconds / length, 2):.3g} {unit}"
    return f"{seconds / 60:,.1f} min"


def quant_params_words(quant_params: QuantParams) -> str:
    def span(values: np.ndarray) -> str:
        low, high = scale_words(values.min()), scale_words(values.max())
        return low if low == high else f"{low} to {high}"

    channels = f"{quant_params.scales.size} scales" if quant_params.scales.size > 1 else "scale"
    return f"{channels} {span(quant_params.scales)}, zero point {span(quant_params.zero_points)}"


def others(group: Sequence[Diagnostic]) -> str:
    return f"The same holds at {counted(len(group) - 1, 'more node')}"


def departure_words(departure: "Departure") -> str:
    """Goes on from the node's name."""
    stored, inferred = sizes(departure.stored), sizes(departure.inferred)
    return f"is the first node to leave its stored shape: {stored} is stored, {inferred} inferred."


def search_words(search: "Search") -> list[str]:
    """What a search for fixes has to add to its list."""
    tried = counted(search.trials, "trial")
    sentences = list(search.notes)
    if search.cut_short:
        sentences.append(f"The search was cut short after {tried}, so there may be other fixes.")
    elif not search.fixes:
        sentences.append(f"No small change makes the shapes pass ({tried}).")
    if any(fix.doubts for fix in search.fixes):
        sentences.append("After a fix with doubts, compare the outputs with a reference.")
    return sentences


def trouble_words(trouble: "Trouble") -> str:
    dead = f"{len(trouble.dead_channels)} of {trouble.channels} channels are all zero"
    parts = {
        f"{trouble.nans:,} NaN": trouble.nans,
        f"{trouble.infinities:,} infinite": trouble.infinities,
        f"{dead}: {some_of(list(map(str, trouble.dead_channels)), 8)}": trouble.dead_channels,
        f"{trouble.saturated / (trouble.size or 1):.2%} of the quantised values are saturated": trouble.saturated,
        f"{counted(trouble.overflows, 'value')} would overflow float16": trouble.overflows,
    }
    return ", ".join(words for words, present in parts.items() if present)


def tail(name: str, most: int = 16) -> str:
    """Exporters' names differ at their ends."""
    return name if len(name) <= most else f"…{name[1 - most :]}"

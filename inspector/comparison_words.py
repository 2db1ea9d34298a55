"""What the page and the command line both say about a comparison."""

from engine.base.errors import counted, some_of
from engine.compare.compare import Comparison, Side
from engine.compare.sensitivity import Sensitivity
from engine.compare.tables import NODE_COLUMNS, node_record
from engine.files.export import csv_bytes
from inspector.wording import value_words

SKIP_ADVICE = (
    "If the model came to the converter already quantised, as from TFLite, keep these layers in float in the tool that "
    "quantised it. If the converter quantised it, add beside quant_type under [common_quant_param]:"
)
_SHOWN_ATTRIBUTES = 14


def comparison_csv(comparison: Comparison) -> bytes:
    return csv_bytes(NODE_COLUMNS, (list(node_record(row).values()) for row in comparison.rows))


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def side_lines(sides: list[Side]) -> list[str]:
    """Each node's type, and under it its attributes."""
    lines = []
    for side in sides:
        lines.append(f"{side.kind} {side.name}".strip())
        attributes = list(side.attributes.items())[:_SHOWN_ATTRIBUTES]
        lines += [f"  {name} = {value_words(value)}" for name, value in attributes]
    return lines


def mend_sentence(comparison: Comparison) -> str:
    """For a comparison that has a `mend`."""
    mend, after = comparison.mend, comparison.after_mend
    assert mend and after
    edits = "this edit" if len(mend.edits) == 1 else f"these {len(mend.edits)} edits"
    if after.verdict == "agrees":
        return f"With {edits}, every output agrees with {comparison.reference.name}."
    left = f"{after.blamed.name} still diverges" if after.blamed else "the outputs still do not"
    return f"With {edits}, the source agrees with {some_of(mend.nodes, 2)}, but {left}."


def ranking_sentence(ranking: Sensitivity) -> str:
    names = some_of([layer.name for layer in ranking.keep], 3)
    sentence = (
        f"Keeping {names} in float takes the error of the outputs from {percent(ranking.error)} "
        f"to about {percent(ranking.error_if_kept)}, on {counted(ranking.samples, 'input')}."
    )
    if ranking.unmeasured:
        sentence += f" Not ranked: the {counted(ranking.unmeasured, 'layer')} with the smallest errors of their own."
    return sentence

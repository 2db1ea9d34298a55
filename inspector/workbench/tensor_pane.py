"""The tensors of whatever is selected."""

from contextlib import suppress
from functools import partial

from engine.errors import ModelError, UsageError
from engine.files.labels import top_results
from engine.precision import real_values
from engine.provenance import numeral
from inspector.state.bench import Bench
from inspector.state.places import tensor_of
from inspector.views.cells import Cards, node_cards, show_cards, tensor_card


def show(bench: Bench) -> None:
    model = bench.debugger.sized
    if bench.selected >= 0:
        node, (cards, caption) = model.nodes[bench.selected], node_cards(bench.debugger, bench.selected, bench.pick)
        tensors = {(output, place): (node.outputs if output else node.inputs)[place] for output, place in cards}
    else:
        (cards, caption), tensors = _lone_card(bench), {(False, 0): tensor_of(bench.selected)}
    for place, card in cards.items():
        index = tensors[place]
        if card.array is not None and bench.real_values:
            card.array = real_values(model, index, card.array)
        if card.array is not None and bench.labels and index in model.output_indices:
            with suppress(UsageError):  # the model may have outputs that are no class scores
                best = top_results(real_values(model, index, card.array), bench.labels, 3)
                names = bench.labels.for_classes(
                    card.array.shape[-1] if card.array.size == card.array.shape[-1] else card.array[0].size
                )
                card.labels = [names.get(number, str(number)) for number in range(max(names) + 1)]
                top = ", ".join(f"{result.label or result.number} {numeral(result.score)}" for result in best)
                caption = caption if bench.pick and bench.selected >= 0 else f"Top results: {top}"
    show_cards(cards, caption, "tensors", "var(--lower)", partial(setattr, bench, "pick"))


def _lone_card(bench: Bench) -> tuple[Cards, str]:
    debugger, index = bench.debugger, tensor_of(bench.selected)
    spec, role = bench.report.specs[index], "output" if index in bench.model.output_indices else "input"
    if spec is None:
        return {}, ""
    try:
        return {
            (False, 0): tensor_card(debugger, spec, role, debugger.peek(index), "Not computed yet: run the model.")
        }, ""
    except ModelError as error:
        return {}, str(error)

"""Errors drawn, their trails, fixes and warnings."""

from collections.abc import Callable, Sequence

from engine.base.errors import Diagnostic, counted
from engine.explain.explain import Explanation
from engine.explain.rows import ShapeRow
from engine.explain.trail import Trail, TrailStep
from engine.inference.report import Report, grouped
from engine.repair.fixes import Search
from inspector.markup.tags import Html, joined, node_link, table, tag
from inspector.wording import NO_DOUBTS, departure_words, others, search_words, sizes, value_words

NodeLink = Callable[[str, int | None], Html]  # markup for a name, given the index of its node

_MOST_CHANGES = 30
_MOST_LINKS = 12


def drawn_error(explanation: Explanation, link: NodeLink = node_link) -> Html:
    """The sentence, then the conflicting shapes lined up with the offending axis marked."""
    return joined(
        tag("div.note.error", explanation.diagnostic.message, role="alert"),
        explanation.rows and _lined_up(explanation.rows, link),
        (tag("p", hint) for hint in explanation.hints),
    )


def _lined_up(rows: Sequence[ShapeRow], link: NodeLink) -> Html:
    lines, names = [], None
    for row in rows:
        blanks = [tag("td")] * row.offset
        if any(row.axis_names) and (row.offset, row.axis_names) != names:
            names = row.offset, row.axis_names
            lines.append(tag("tr", tag("th"), blanks, (tag("th", name) for name in row.axis_names)))
        cells = (tag("td.marked" if at in row.marked else "td", value_words(n)) for at, n in enumerate(row.sizes))
        lines.append(tag("tr", tag("td", link(row.label, row.node)), blanks, cells))
    return tag("table.lined", lines)


def trails_markup(explanation: Explanation, selected: int | None = None) -> Html:
    departure = explanation.departure
    return joined(
        explanation.trails and tag("h3", "Where the numbers come from"),
        tag("div.trails", (trail_markup(trail, selected) for trail in explanation.trails)),
        departure
        and tag("div.note.warning", node_link(departure.name, departure.node), " ", departure_words(departure)),
    )


def trail_markup(trail: Trail, selected: int | None = None) -> Html:
    return tag("div.trail", tag("b", trail.title), (_step(step, selected) for step in trail.steps))


def why_this_size(trail: Trail, selected: int | None = None) -> Html:
    return joined(tag("h3", "Why this size?"), trail_markup(trail, selected))


def _step(step: TrailStep, selected: int | None) -> Html:
    name = node_link(step.name, step.node)
    if step.node is None and step.tensor is not None:
        name = tag("button.link", step.name, act=("input", step.tensor))
    return joined(
        bool(step.skipped) and tag("div.muted", f"… {counted(step.skipped, 'more step')}"),
        tag(
            "div.chosen" if step.node is not None and step.node == selected else "div",
            name, ": ", tag("span.sum", step.text),
            title=", ".join(map(str, step.parameters)) or None,
        ),
    )  # fmt: skip


def fix_list(search: Search, buttons: bool = True) -> Html:
    parts = [tag("h3", "Fixes, the likeliest first" if search.fixes[1:] else "Fix")]
    for place, fix in enumerate(search.fixes):
        button = buttons and tag("button.action", "Apply", act=("fix", place))
        trust = (
            tag("span.chip.warning", counted(len(fix.doubts), "doubt"), title=" ".join(fix.doubts))
            if fix.doubts
            else tag("span.chip.fine", "no doubts", title=NO_DOUBTS)
        )
        parts.append(tag("div.fix" if place else "div.fix.best", tag("span", fix.description, " ", trust), button))
        parts.append(tag("p.because", f"Because {'; '.join(fix.evidence)}."))
        parts += [tag("div.note.warning", doubt) for doubt in fix.doubts]
    return joined(parts, (tag("p.muted", sentence) for sentence in search_words(search)))


def remarks(
    diagnostics: Sequence[Diagnostic], way_round: Callable[[Sequence[Diagnostic]], Html | None] = lambda group: None
) -> Html:
    """Warnings and notes, with repeats grouped. `way_round` gives the controls that go with a group."""
    groups = grouped(found for found in diagnostics if found.severity != "error")
    return joined(_remark(group, way_round(group)) for group in groups)


def _remark(group: Sequence[Diagnostic], controls: Html | None) -> Html:
    first = group[0]
    named = first.node and first.message.startswith(first.node) and first.node_index is not None
    words = (
        (node_link(first.node, first.node_index), first.message[len(first.node) :])
        if first.node and named
        else first.message
    )
    links = (joined(node_link(found.node or "", found.node_index), " ") for found in group[1 : _MOST_LINKS + 1])
    more = len(group) > 1 and tag(
        "details", tag("summary.muted", others(group)), links, len(group) > _MOST_LINKS + 1 and "…"
    )
    return tag(f"div.note.{first.severity}", words, more, controls)


def shape_changes(before: Report, after: Report) -> Html:
    """Which shapes the latest change has changed."""

    def words(report: Report, index: int) -> str:
        spec = report.specs[index] if index < len(report.specs) else None
        return "–" if spec is None or spec.trust == "blocked" else sizes(spec.dims)

    changed = [
        (spec, index)
        for index, (old, spec) in enumerate(zip(before.specs, after.specs))
        if spec
        and spec is not old
        and not spec.constant
        and spec.tensor == index
        and words(before, index) != words(after, index)
    ]
    if not changed:
        return joined(tag("h3", "After the latest change"), tag("p.muted", "No shape has changed."))
    makers = {index: node for node, resolved in after.nodes.items() for index in resolved.node.outputs}
    order = {index: place for place, index in enumerate(makers)}
    changed.sort(key=lambda entry: order.get(entry[1], -1))  # as they run, with the inputs first
    rows = (
        (
            node_link(spec.origin, makers.get(index)),
            tag("span.shape.muted", words(before, index)),
            tag("b.shape", words(after, index)),
        )
        for spec, index in changed[:_MOST_CHANGES]
    )
    return joined(
        tag("h3", f"The latest change altered {counted(len(changed), 'shape')}"),
        table("table.ruled.changes", ("", "before", "after"), rows),
        len(changed) > _MOST_CHANGES and tag("p.muted", f"and {len(changed) - _MOST_CHANGES:,} more"),
    )

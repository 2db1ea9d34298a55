"""A check as one self-contained page, to attach to a bug. It holds names, shapes and parameters, but no weights."""

from collections.abc import Sequence

from engine.base.errors import Diagnostic
from inspector.findings import Findings
from inspector.markup.diagnosis import drawn_error, fix_list, remarks, trails_markup
from inspector.markup.node import run_verdict
from inspector.markup.tags import STYLE, Html, joined, table, tag
from inspector.wording import dtype_of, edit_words, sizes

_PAGE_STYLE = """
:root { color-scheme: light dark; }
body.pane { max-width: 62em; margin: 2em auto; padding: 0 1em; font-size: 15px; }
.pane button.link, .pane button.link:hover {
  color: inherit; font-weight: 600; text-decoration: none; cursor: text; user-select: text;
}
"""


def html_report(title: str, findings: Findings, failure: Sequence[Diagnostic] = ()) -> str:
    """`failure` is what stopped a run, if one was made."""
    model, report = findings.model, findings.report
    failure = () if report.errors else failure
    verdict = tag("span.chip.wrong" if findings.wrong or failure else "span.chip.fine", run_verdict(report, failure))
    inputs = ((tensor.name, tensor.dtype.name, sizes(tensor.shape)) for tensor in model.inputs)
    nodes = (
        (
            r.node.name,
            r.node.kind,
            r.status,
            tag("span.shape", ", ".join(f"{dtype_of(y)} {sizes(y.dims)}" for y in r.outputs)),
        )
        for r in report.nodes.values()
    )
    body = joined(
        tag("header", tag("h2", title), verdict),
        tag("h3", "Inputs"),
        table("table", (), inputs),
        model.edits
        and (tag("h3", "Edits"), table("table", (), ((edit.name, edit_words(edit)) for edit in model.edits))),
        ((tag("h3", "Error"), drawn_error(found), trails_markup(found)) for found in findings.explanations),
        (tag("div.note.error", error.message) for error in report.errors[len(findings.explanations) :]),
        ((tag("h3", "The run stopped"), tag("div.note.error", error.message)) for error in failure),
        findings.search and fix_list(findings.search, buttons=False),
        len(report.diagnostics) > len(report.errors) and (tag("h3", "Warnings and notes"), remarks(report.diagnostics)),
        tag("h3", "Inferred shapes"),
        table("table.ruled", ("node", "type", "state", "outputs"), nodes),
    )
    head = joined(
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Html("""<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""),
        tag("title", f"Sporescope: {title}"),
        tag("style", Html(STYLE + _PAGE_STYLE)),
    )
    page = tag("html", tag("head", head), tag("body.pane", body), lang="en")
    return f"<!doctype html>{page}"

"""Keeps text from a model or a user as text, wherever the page would read it as markup."""

import html
import re


def code_span(text: object) -> str:
    """A name or a whole sentence as one Markdown code span, in which no link, image or directive is live."""
    line = " ".join(str(text).split())
    longest_run = max(map(len, re.findall("`+", line)), default=0)
    fence = "`" * (longest_run + 1)
    # Markdown strips one space from each end, which keeps the text's own backticks apart from the fence.
    space = " " if longest_run or not line else ""
    return f"{fence}{space}{line}{space}{fence}"


def plotly_text(text: object) -> str:
    """Text for a Plotly title, label or hover, where tags, `%{fields}` and `$maths$` would be interpreted."""
    return html.escape(str(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")

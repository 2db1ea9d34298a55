import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.text import code_span, plotly_text

markup = st.text(alphabet="`a \n\t![]()<>&%${}:*\\", max_size=20)


def read_code_span(markdown):
    """The content of the code span that opens the text, and what follows it, by CommonMark's rules."""
    opening = re.match("`+", markdown)
    closing = next(run for run in re.finditer("`+", markdown) if run.start() and run[0] == opening[0])
    content = markdown[opening.end() : closing.start()]
    if content.startswith(" ") and content.endswith(" "):
        content = content[1:-1]
    return content, markdown[closing.end() :]


@settings(derandomize=True, deadline=None)
@given(markup)
def test_all_of_the_text_stays_inside_one_code_span(text):
    assert read_code_span(code_span(text)) == (" ".join(text.split()), "")


@pytest.mark.parametrize(("text", "markdown"), [("conv1", "`conv1`"), ("a\n\n# b", "`a # b`"), ("`x", "`` `x ``")])
def test_code_span_examples(text, markdown):
    assert code_span(text) == markdown


@settings(derandomize=True, deadline=None)
@given(markup)
def test_plotly_text_has_no_markup_and_reads_back(text):
    escaped = plotly_text(text)
    assert not set(escaped) & set("<>%$")
    assert html.unescape(escaped) == text

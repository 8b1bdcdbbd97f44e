import re

from hypothesis import given
from hypothesis import strategies as st

from splitlab.core.reporting.charts.style import format_label
from splitlab.core.reporting.formatting import estimate_text_width, wrap_text


@given(st.text("abW_ -.猫語é<&", max_size=90), st.integers(8, 40))
def test_wrapped_text_keeps_all_characters_within_the_width(text, width):
    lines = wrap_text(text, width)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert max(map(estimate_text_width, lines)) <= width
    assert "<" not in format_label(text, width).replace("<br>", "")


@given(st.text("ab_W猫", min_size=1, max_size=60), st.floats(allow_nan=False), st.integers(6, 40))
def test_wrapping_never_splits_a_number(name, number, width):
    if re.search(r"\d", repr(number)):
        assert any(f"≤ {number!r}" in line for line in wrap_text(f"{name} ≤ {number!r}", width))

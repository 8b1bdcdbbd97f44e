"""Formatting of numbers and wrapping of names. Callers must escape the plain text returned."""

import re
from html import escape
from unicodedata import east_asian_width

from ..metrics.base import POINTS, Unit
from ..model_selection.intervals import Estimate
from ..utils.progress import Progress

CRITERION_NAMES = {"gini": "Gini", "entropy": "entropy"}
CRITERION_TITLES = {"gini": "Gini", "entropy": "Entropy"}
PARTITION_LABELS = {"test": "validation", "train": "training"}

# A number with its comparison operator, a word with its trailing separator, or one character.
_TOKEN = re.compile(r"(?:[≤>] )?-?\d[-+\d.,:e]* ?|[^\W_]+[\W_]?|.")
_NUMBER = re.compile(r"[≤>]|[-+\d.,:e ]{1,24}$")
_LONG_WORD = re.compile(r"\w{25,}")


def capitalize_first(text: str) -> str:
    """Uppercase the first character and, unlike `str.capitalize`, keep the others."""
    return text[:1].upper() + text[1:]


def get_decimals(value: float, unit: Unit = POINTS) -> int:
    """Return the unit's number of decimals, plus one if `value` is nonzero but below 0.001."""
    return unit.decimals + (1e-9 < abs(value) < 0.001 - 1e-9)


def format_score(score: float, unit: Unit = POINTS) -> str:
    """Format a score on the unit's scale: 0.912 as "91.2"."""
    return f"{score * unit.scale:.{unit.decimals}f}".replace("-", "−")


def format_points(difference: float, unit: Unit = POINTS) -> str:
    """Format the magnitude of a score difference with its unit: -0.012 as "1.2 points"."""
    return f"{abs(difference) * unit.scale:.{get_decimals(difference, unit)}f}{unit.suffix}"


def format_signed(difference: float, unit: Unit = POINTS) -> str:
    """Format a score difference with its sign, unless it rounds to zero: 0.012 as "+1.2"."""
    text = f"{difference * unit.scale:+.{get_decimals(difference, unit)}f}".replace("-", "−")
    return text if text.strip("+−0.") else format_score(0, unit)


def format_interval(interval: tuple[float, float], unit: Unit = POINTS) -> str:
    """Format the bounds of a score difference: "+0.4 to +1.2"."""
    return f"{format_signed(interval[0], unit)} to {format_signed(interval[1], unit)}"


def format_estimate(estimate: Estimate, unit: Unit = POINTS) -> str:
    """Format a score difference with its unit and interval: "+0.8 points (+0.4 to +1.2)"."""
    interval = format_interval(estimate.interval, unit)
    return f"{format_signed(estimate.value, unit)}{unit.suffix} ({interval})"


def format_percent(fraction: float) -> str:
    return f"{fraction * 100:.{get_decimals(fraction)}f}".removesuffix(".0") + "%"


def format_duration(seconds: float) -> str:
    """Format a duration to three significant digits in s, ms, µs or ns."""
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    symbol, scale = next((unit for unit in units if seconds >= unit[1]), ("ns", 1e-9))
    value = seconds / scale
    return f"{value:.{(value < 10) + (value < 100)}f}\N{NO-BREAK SPACE}{symbol}"


def format_depth(max_depth: int | None) -> str:
    return "unlimited" if max_depth is None else str(max_depth)


def format_weighted_count(count: float) -> str:
    """Format a row count, with one decimal if class weights made it fractional."""
    return f"{count:,.1f}".removesuffix(".0")


def format_p_value(p_value: float) -> str:
    if p_value < 0.001:
        return "p < 0.001"
    return f"p = {p_value:.2g}" if p_value < 0.1 else f"p = {p_value:.2f}"


def format_progress(progress: Progress) -> str:
    """Format the current step, its completed task count and its estimated remaining time."""
    text, seconds = progress.step, progress.remaining_seconds
    if progress.total:
        text += f": {progress.done:,} of {progress.total:,}"
    if seconds and seconds >= 2:
        remaining = f"{seconds / 60:.0f} min" if seconds > 90 else f"{seconds:.0f} s"
        text += f", about {remaining} left in this step"
    return text


def estimate_text_width(text: str) -> float:
    """Estimate the rendered width of `text` in lowercase Latin characters."""
    return sum(
        2 if east_asian_width(char) in "WF" else 1.4 if char.isupper() else 1 for char in text
    )


def wrap_text(text: str, width: float) -> list[str]:
    """Wrap `text` without truncating it. Numbers are never split, so they may exceed `width`."""
    lines = [""]
    for token in _TOKEN.findall(" ".join(text.split())):
        is_atomic = estimate_text_width(token.rstrip()) <= width or _NUMBER.match(token)
        for part in [token] if is_atomic else token:
            if lines[-1] and part != " " and estimate_text_width(lines[-1] + part.rstrip()) > width:
                lines.append("")
            lines[-1] += part
    return [line.strip() for line in lines]


def escape_with_breaks(text: str) -> str:
    """Escape `text` as HTML, and allow line breaks after the underscores of long words."""
    return _LONG_WORD.sub(lambda match: match[0].replace("_", "_<wbr>"), escape(text))

"""The blocks of a layout, which the dashboard, HTML and the terminal each render."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import pandas as pd

from ..diagnostics.findings import Finding
from ..metrics.base import Unit

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

TextStyle: TypeAlias = Literal["answer", "lead", "text", "note", "alert"]
# A title, a formatted value and an explanation.
Card: TypeAlias = tuple[str, str, str]


@dataclass(frozen=True)
class Text:
    """A paragraph. Only renderers that draw charts append `legend`."""

    text: str
    style: TextStyle = "text"
    badge: str = ""
    legend: str = ""


@dataclass(frozen=True)
class Heading:
    """A section title. It must not contain user data: Streamlit renders it as Markdown."""

    title: str
    help: str | None = None


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Cards:
    items: Sequence[Card]


@dataclass(frozen=True)
class Chart:
    """A deferred chart: `draw(*args)` returns a plotly figure or HTML.

    `key` distinguishes charts that have the same `draw` function.
    """

    draw: Callable[..., "Figure | str"]
    args: tuple[Any, ...]
    key: str = ""
    caption: str = ""


@dataclass(frozen=True)
class Interval:
    """One row of an `IntervalPlot`: an estimate and its confidence interval."""

    title: str
    value: float
    interval: tuple[float, float]
    remark: str = ""
    is_main: bool = False


@dataclass(frozen=True)
class IntervalPlot:
    """Estimates on a shared axis, which is shaded from `-band` to `band`."""

    rows: Sequence[Interval]
    unit: Unit
    band: float


@dataclass(frozen=True)
class ComparisonRow:
    """`values` and their `remarks` are for Gini, entropy and the difference.

    In the dashboard, the title links to `screen`.
    """

    title: str
    values: Sequence[str]
    remarks: Sequence[str] = ("", "", "")
    screen: str = ""
    is_main: bool = False


@dataclass(frozen=True)
class ComparisonTable:
    rows: Sequence[ComparisonRow]
    caption: str = ""

    titles: ClassVar = ("Gini", "Entropy", "Entropy − Gini")


@dataclass(frozen=True)
class Details:
    """A collapsed section of static blocks: it has no charts or buttons."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Actions:
    """Dashboard buttons, each a label and the options that it sets. Other renderers omit them."""

    items: Sequence[tuple[str, dict[str, Any]]]


@dataclass(frozen=True)
class SideBySide:
    sides: tuple[Sequence["Block"], ...]


Block: TypeAlias = (
    Text
    | Heading
    | Bullets
    | Code
    | Cards
    | Chart
    | IntervalPlot
    | ComparisonTable
    | Details
    | Actions
    | SideBySide
    | Finding
    | pd.DataFrame
)


def build_answer_layout(headline: str, *items: Block | str | None) -> list[Block]:
    """Lay out `items` below `headline`, wrapping strings in `Text` and skipping None."""
    blocks = (Text(item) if isinstance(item, str) else item for item in items if item is not None)
    return [Text(headline, "answer"), *blocks]

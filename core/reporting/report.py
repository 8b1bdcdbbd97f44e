"""The verdict as one HTML file that opens offline."""

import platform
from html import escape
from importlib.metadata import version

import pandas as pd
from plotly.offline import get_plotlyjs

from ..analysis.levers import Levers
from ..analysis.verdict import Verdict, get_cv_verdict
from ..io.table import Table
from .blocks import Block, Chart, Heading, Text
from .charts.style import PLOTLY_CONFIG
from .export import build_reproduction_blocks, describe_provisional
from .html import COPY_SCRIPT, STYLESHEET, render_blocks
from .imbalance import describe_class_balance, tabulate_classes
from .levers import build_levers_section
from .trees import build_tree_overview
from .verdict import build_verdict_layout

# Block all network requests, in case a column name ever injects markup.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
)
_PAGE_STYLE = """
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: #1d2330; background: #fff;
  font: 16px/1.5 system-ui, sans-serif; }
h1 { font-size: 1rem; margin: 0; opacity: 0.7; overflow-wrap: anywhere; }
.sl-scroll { max-height: none; }
"""


def _render_chart(chart: Chart) -> str:
    figure = chart.draw(*chart.args)
    if isinstance(figure, str):
        return figure
    figure.update_layout(template="plotly_white")
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config=PLOTLY_CONFIG))


def _tabulate_provenance(table: Table) -> pd.DataFrame:
    """Tabulate the file's name and checksum, and the library versions."""
    libraries = ("scikit-learn", "pandas", "numpy", "plotly")
    versions = ", ".join(f"{library} {version(library)}" for library in libraries)
    rows = [
        ("File", table.name),
        ("SHA-256", table.digest or "none: the table came from Python"),
        ("Libraries", f"Python {platform.python_version()}, {versions}"),
    ]
    return pd.DataFrame(rows, columns=["Source", ""])


def make_report(verdict: Verdict, levers: Levers | None) -> str:
    """Return the report's HTML, which contains names, counts and scores, but no data rows.

    The user's own estimator has no `levers`, and no tree to draw.
    """
    dataset = verdict.dataset
    title = escape(f"Gini or entropy for “{dataset.target}” in {dataset.table.name}")
    blocks: list[Block] = [
        *([Text(describe_provisional(dataset), "alert")] if dataset.is_provisional else []),
        *build_verdict_layout(verdict, build_levers_section(levers) if levers else []),
        *(build_tree_overview(get_cv_verdict(verdict)) if levers else []),
        Heading("Per-class scores"),
        Text(describe_class_balance(verdict)),
        tabulate_classes(verdict),
        *build_reproduction_blocks(verdict),
        _tabulate_provenance(dataset.table),
    ]
    body = f"<h1>Splitlab: {title}</h1>{render_blocks(blocks, _render_chart)}"
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{STYLESHEET}{_PAGE_STYLE}</style>"
        f"<script>{COPY_SCRIPT}{get_plotlyjs()}</script></head>"
        f'<body><div class="sl-page">{body}</div></body></html>'
    )

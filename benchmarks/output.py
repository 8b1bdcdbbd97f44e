"""Markdown output that all benchmarks share, in the format that the docs use."""

import pandas as pd


def format_table(title: str, frame: pd.DataFrame) -> str:
    """Format `frame` as a Markdown table under a heading, with missing values as empty cells."""
    cells = frame.astype(object).fillna("").to_numpy().tolist()
    rows = [list(frame.columns), ["---"] * frame.shape[1], *cells]
    return "\n".join([f"## {title}\n", *(f"| {' | '.join(map(str, row))} |" for row in rows), ""])


def print_table(title: str, frame: pd.DataFrame) -> None:
    print(format_table(title, frame), flush=True)

"""The base class of all results."""

from abc import ABC, abstractmethod
from typing import Any

import pandas as pd


class Result(ABC):
    """A frozen value that converts to a dictionary and a DataFrame, and displays in a notebook."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the result as built-in types that serialize to strict JSON."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return the main table of the result."""

    # The display hooks import `reporting`, a higher layer, and so import it on first use.
    def __repr__(self) -> str:
        from ..reporting.terminal import render_plain_text

        return render_plain_text(self)

    def _repr_html_(self) -> str:
        from ..reporting.html import render_notebook_html

        return render_notebook_html(self)


def to_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Convert the rows of `frame` to dictionaries, with None for missing values."""
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [{str(key): value for key, value in record.items()} for record in records]

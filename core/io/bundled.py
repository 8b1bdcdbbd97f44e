"""The real tables that come with Splitlab."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..utils.validation import match_name
from .read import read_table
from .table import Table

DATA_DIRECTORY = Path(__file__).parents[2] / "data"


@dataclass(frozen=True)
class CatalogEntry:
    """The metadata of one bundled table. The fields are the keys of data/tables.toml."""

    title: str
    file: str
    target: str
    rows: int
    about: str
    creators: str
    source: str
    licence: str
    changes: str
    # For the Imbalance screen, where the rarest class is too small to show more than noise.
    class_to_vary: str | None = None


@cache
def load_catalog() -> dict[str, CatalogEntry]:
    """Return the metadata of every bundled table, by name."""
    entries = tomllib.loads((DATA_DIRECTORY / "tables.toml").read_text(encoding="utf-8"))
    return {name: CatalogEntry(**entry) for name, entry in entries.items()}


def bundled_table(name: str) -> Table:
    """Load one of the tables that come with Splitlab.

    Parameters
    ----------
    name : str
        The table's name, such as "penguins", "cars" or "cricket", in any letter case.
        data/README.md lists all tables with their targets, sources and licences.

    Returns
    -------
    Table
        The table, as `read_table` reads it with default options.

    Raises
    ------
    SplitlabError
        If no bundled table has this name.

    Examples
    --------
    >>> import splitlab
    >>> splitlab.bundled_table("penguins").frame["species"].nunique()
    3
    """
    catalog = load_catalog()
    entry = catalog[match_name(name, catalog, "bundled table", parameter="name")]
    return read_table(DATA_DIRECTORY / entry.file)

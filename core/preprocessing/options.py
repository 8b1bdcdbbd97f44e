"""The user's options for rows, columns and classes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from ..io.converters import normalize_column_name
from ..utils.validation import SplitlabError, check_integer
from .target import MAX_CLASSES, Bins

# The value of `time` that declares the rows to be in chronological order.
FILE_ORDER = "file order"
# The value of `group` that keeps each cluster of near-duplicate rows in one fold.
NEAR_DUPLICATES = "near-duplicates"


@dataclass(frozen=True, kw_only=True)
class DatasetOptions:
    """The validated keywords that turn a table and a target into a dataset."""

    bins: Bins = "auto"
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    drop_classes: tuple[str, ...] = ()
    drop_repeats: bool = False
    group: str | None = None
    time: str | None = None
    shuffle: bool = False
    sample: int | None = None
    cv: Any = None
    groups: Any = None

    def __post_init__(self) -> None:
        for name in ("keep", "drop", "drop_classes"):
            object.__setattr__(self, name, _parse_names(getattr(self, name)))
        object.__setattr__(self, "bins", _parse_bins(self.bins))
        if not isinstance(self.shuffle, bool):
            raise SplitlabError(f"shuffle={self.shuffle!r} is invalid: use True or False.")
        splitting = {"group": self.group, "time": self.time, "shuffle": self.shuffle or None}
        given = [f"{name}={value!r}" for name, value in splitting.items() if value is not None]
        if len(given) > 1:
            raise SplitlabError(
                f"{' and '.join(given)} cannot be combined: set only one of group, time and "
                "shuffle."
            )
        if self.sample is not None:
            object.__setattr__(self, "sample", check_integer("sample", self.sample, minimum=10))
        if self.cv is not None:
            object.__setattr__(self, "cv", _parse_cv(self.cv))

    def get_column_changes(self, use_by_column: Mapping[str, bool]) -> dict[str, Any]:
        """Return the `keep`, `drop` and `group` that include (True) or exclude these columns."""
        is_used = dict.fromkeys(self.keep, True) | dict.fromkeys(self.drop, False)
        is_used.update(use_by_column)
        return {
            "keep": [name for name in is_used if is_used[name]],
            "drop": [name for name in is_used if not is_used[name]],
            "group": None if self.group in use_by_column else self.group,
        }

    def restrict_to_columns(self, columns: Collection[str], target: str) -> "DatasetOptions":
        """Drop the options that no longer apply after the columns or the target have changed."""
        return replace(
            self,
            keep=tuple(name for name in self.keep if name in columns),
            drop=tuple(name for name in self.drop if name in columns),
            group=self.group
            if self.group in (*columns, NEAR_DUPLICATES) and self.group != target
            else None,
            time=self.time if self.time in (*columns, FILE_ORDER) and self.time != target else None,
        )


def _parse_names(value: object) -> tuple[str, ...]:
    """Convert one name or an iterable of names to strings. A nested tuple is a MultiIndex key."""
    names: Any = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(
        normalize_column_name(name) if isinstance(name, tuple) else str(name) for name in names
    )


def _parse_cv(cv: Any) -> Any:
    """Validate `cv`, and convert an iterable of index pairs to a list, so that it can be reread."""
    if isinstance(cv, Integral):
        return check_integer("cv", cv, minimum=2)
    if isinstance(cv, str | bytes | type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise SplitlabError(
            f"cv={cv!r} is invalid: use a number of folds, a splitter such as GroupKFold(5), or a "
            "list of (train, test) indices."
        )
    return cv if hasattr(cv, "split") else list(cv)


def _parse_bins(bins: Any) -> Bins:
    """Validate `bins`, and convert a string or an iterable of edges to a sorted tuple."""
    if isinstance(bins, Integral):
        return check_integer("bins", bins, minimum=2, maximum=MAX_CLASSES)
    if isinstance(bins, str) and bins in ("auto", "values"):
        return "auto" if bins == "auto" else "values"
    try:
        edges = set(map(float, bins.replace(", ", " ").split() if isinstance(bins, str) else bins))
    except (TypeError, ValueError):
        edges = set()
    if not 0 < len(edges) < MAX_CLASSES:
        raise SplitlabError(
            f"bins={bins!r} is invalid: use 'auto', 'values', a number of bins, or 1 to "
            f"{MAX_CLASSES - 1} numeric edges (as text: separated by spaces, with a decimal point)."
        )
    return tuple(sorted(edges))

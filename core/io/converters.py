"""Convert a column of text or typed values to numbers, dates or labels.

The reader and the pipeline run the same converters, and each conversion is idempotent. Their
fields are part of the pickle format, so a new field's default must keep the earlier behavior.
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from .cells import MISSING_MARKERS, FactorizedColumn, to_text_array

ColumnType = Literal["number", "category", "date"]

CENSORING_SIGN = r"^(?:[<>]=?|[≤≥])\s*|\b\+$"
TWELVE_HOUR_CLOCK = r"^((?:0?\d|1[0-2]):[0-5]\d(?::[0-5]\d)?) ?[AaPp]\.?[Mm]\.?$"
ISO_FORMAT = "ISO8601"
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_STRPTIME_FIRST_YEAR = 1969  # of the century in which strptime puts a two-digit year

_MONTH_ENDINGS = "uary|ruary|ch|il|ust|tember|ober|ember|e|y|t"
# Applied in order, these leave only spellings that strptime can parse.
_DATE_REWRITES = {
    r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?[.,]* +": "",
    r"(\d)(?:st|nd|rd|th)\b(?: of\b)?": r"\1",
    r"(?: at)? +": " ",
    "gmt$": "UTC",
    r"^([a-z]+ \d\d?) (\d\d:.*) (\d{4})$": r"\1 \3 \2",  # C's ctime
    r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]": r"\1/\2/\3",
    r"^(\d{4})[m年](\d\d?)月?$": r"\1/\2",
    r"^(\d{4})-?w(\d\d)$": r"\1-W\2-1",
    rf"^(\d-{MONTH})$": r"0\1",  # Excel's rewriting of Mar-01
    r"^q([1-4])[-/ ]?(\d{4})$": r"\2q\1",
    **{rf"^(\d{{4}})[-/ ]?q{index + 1}$": rf"\1/{3 * index + 1}" for index in range(4)},
    rf"({MONTH})(?:{_MONTH_ENDINGS})?\.?": r"\1",
}


class Converter(ABC):
    """The conversion of one column, as inferred from the training table."""

    column_type: ClassVar[ColumnType]

    @abstractmethod
    def convert(self, cells: pd.Series) -> pd.Series:
        """Convert `cells`. Text that does not fit becomes a missing value."""

    def __repr__(self) -> str:
        defaults = vars(type(self)())
        args = [f"{key}={value!r}" for key, value in vars(self).items() if value != defaults[key]]
        return f"{type(self).__name__}({', '.join(args)})"


@dataclass(frozen=True, repr=False)
class NumberConverter(Converter):
    """Convert to int64, or to float64 rounded to `precision`.

    If `is_censored`, a strict limit moves by half of its last digit: <0.4 is 0.35, >90 is 90.5.
    """

    column_type = "number"
    decimal: str = "."
    unit: str = ""
    precision: str = "float64"
    is_censored: bool = False

    def convert(self, cells: pd.Series) -> pd.Series:
        inferred_type = pd.api.types.infer_dtype(cells)
        if inferred_type not in ("integer", "floating", "mixed-integer-float", "boolean"):
            cells = self._parse_text(normalize_number_text(cells, self.unit))
        if cells.dtype == "int64":
            return cells
        return pd.to_numeric(cells).astype(np.dtype(self.precision)).astype("float64")

    def _parse_text(self, cells: pd.Series) -> pd.Series:
        text = cells.str.replace(CENSORING_SIGN, "", regex=True) if self.is_censored else cells
        text = text.where(text.str.fullmatch(make_number_pattern(self.decimal), case=False))
        text = text.str.replace(rf"[^-+\w{self.decimal}]", "", regex=True).str.replace(",", ".")
        numbers = text.astype("int64" if text.str.fullmatch(r"-?\d{1,18}").all() else "float64")
        if not self.is_censored:
            return numbers
        signs = cells.str.match(">[^=]").astype(int) - cells.str.match("<[^=]").astype(int)
        parts = text.str.extract(r"(?:\.(\d*))?(?:[eE]([-+]?\d\d?))?$")
        exponents = parts[1].astype(float).fillna(0) - parts[0].str.len().fillna(0)
        return pd.Series(numbers + signs * 10.0**exponents / 2, name=cells.name)


@dataclass(frozen=True, repr=False)
class DurationConverter(Converter):
    """Convert times such as 9:30 PM, 26:15:00, 2 days 01:00:00 and PT26H15M to seconds."""

    column_type = "number"
    omits_hours: bool = False  # two fields are minutes and seconds, not hours and minutes

    def convert(self, cells: pd.Series) -> pd.Series:
        if pd.api.types.infer_dtype(cells) in ("integer", "floating", "mixed-integer-float"):
            return pd.to_numeric(cells).astype(float)
        text = cells.astype("str").str.strip()
        text = text.str.replace(r"^PT(\d+)H(\d+)M(?:([\d.]+)S)?$", r"\1:\2:0\3", regex=True)
        half_days = text.str.contains("[Pp]").astype(int) - text.str.startswith("12").astype(int)
        half_days = half_days.where(text.str.match(TWELVE_HOUR_CLOCK), 0)
        if self.omits_hours:
            text = text.str.replace(r"^([-+]?)(\d+:[0-5]\d(?:\.\d+)?)$", r"\g<1>0:\2", regex=True)
        text = text.str.replace(TWELVE_HOUR_CLOCK, r"\1", regex=True)
        minute_pattern = r"\d+" if self.omits_hours else r"[0-5]?\d"
        parts = text.str.extract(
            r"^(?:(-?\d+) days?,? ?)?"
            rf"(?:(?P<sign>[-+]?)(\d+):({minute_pattern})(?::(\d+(?:\.\d+)?))?)?$"
        )
        sign = parts.pop("sign").eq("-").map({True: -1, False: 1})
        numbers = parts.astype(float)
        days, hours, minutes, seconds = (numbers[part].fillna(0) for part in numbers)
        hours += 12 * half_days
        total: pd.Series = 86_400 * days + sign * (3_600 * hours + 60 * minutes + seconds)
        return total.where(numbers.notna().any(axis=1))


@dataclass(frozen=True, repr=False)
class DateConverter(Converter):
    """Parse each cell with the first of `formats` that matches. Times with a zone become UTC."""

    column_type = "date"
    formats: tuple[str, ...] = (ISO_FORMAT,)
    first_year: int = _STRPTIME_FIRST_YEAR  # of the 100 years that two digits can stand for
    is_normalized: bool = False  # `formats` apply to the result of `normalize_date_text`

    @property
    def has_short_years(self) -> bool:
        return any("%y" in date_format for date_format in self.formats)

    def convert(self, cells: pd.Series) -> pd.Series:
        if cells.dtype.kind == "M":
            return pd.to_datetime(cells, utc=True).dt.tz_localize(None).astype("datetime64[us]")
        text = cells.astype("str").str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        text = normalize_date_text(text) if self.is_normalized else text
        dates = pd.Series(pd.NaT, cells.index, "datetime64[us]", cells.name)
        attempts = [(date_format, r".*\d") for date_format in self.formats]
        # An ISO date such as 2024-01-31 is unambiguous, so it is always accepted.
        for date_format, prefix in [*attempts, (ISO_FORMAT, r"\d{4}-")]:
            unparsed = text.where(dates.isna() & text.str.match(prefix))
            parsed = pd.to_datetime(unparsed, format=date_format, errors="coerce", utc=True)
            parsed = parsed.dt.tz_localize(None).dt.as_unit("us")
            if "%y" in date_format and self.first_year != _STRPTIME_FIRST_YEAR:
                century = pd.DateOffset(years=100)
                parsed = parsed.mask(parsed.dt.year < self.first_year, parsed + century)
                parsed = parsed.mask(parsed.dt.year >= self.first_year + 100, parsed - century)
            dates = dates.where(dates.notna(), parsed)
        return dates


@dataclass(frozen=True, repr=False)
class CategoryConverter(Converter):
    """Convert to stripped strings, apply `replacements`, and set `missing_markers` to NaN."""

    column_type = "category"
    replacements: dict[str, str] = field(default_factory=dict)  # variant -> canonical label
    missing_markers: tuple[str, ...] = MISSING_MARKERS
    order: tuple[str, ...] = ()  # of an ordered categorical

    def convert(self, cells: pd.Series, known_labels: Collection[str] = ()) -> pd.Series:
        """Return a categorical, in which a variant of one of `known_labels` is that label."""
        column = FactorizedColumn.from_cells(to_text_array(cells))
        labels = self.convert_labels(column.uniques.to_pylist())
        variants = match_known_labels(labels, known_labels or self.order)
        labels = [label and variants.get(label, label) for label in labels]
        if order := set(self.order):
            labels = [label if label in order else None for label in labels]
        return pd.Series(column.expand_to_categorical(labels, self.order), cells.index)

    def convert_labels(self, cells: Iterable[str]) -> list[str | None]:
        """Return the label of each cell, or None for a missing value."""
        replacements, markers = self.replacements, set(self.missing_markers)
        labels = (unicodedata.normalize("NFC", cell.strip()) for cell in cells)
        labels = (replacements.get(label, label) for label in labels)
        return [None if label in markers else label for label in labels]


def normalize_date_text(text: pd.Series) -> pd.Series:
    """Drop weekdays and ordinal suffixes, abbreviate months, and spell out quarters and weeks."""
    has_words = text.str.contains(r"[^-+\d/.:, TZ]").to_numpy()
    words = text[has_words]
    for pattern, replacement in _DATE_REWRITES.items() if len(words) else ():
        words = words.str.replace(f"(?i){pattern}", replacement, regex=True)
    text = text.copy()
    text[has_words] = words.array
    return text


def normalize_column_name(label: object) -> str:
    """Return a column label such as 3, " size" or ("a", "b") as a plain string."""
    parts = label if isinstance(label, tuple) else () if label is None else (label,)
    return " ".join(unicodedata.normalize("NFC", " ".join(map(str, parts))).split())


def make_number_pattern(decimal: str) -> str:
    """Return the regex of a number, with digits optionally in Western or Indian grouping."""
    mark, sep = (r"\.", "[,' ’]") if decimal == "." else (",", "[.' ’]")
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:{sep}\d{{3}})+|[1-9]\d?(?:{sep}\d\d)+{sep}\d{{3}})"
    return rf"[-+]?(?:(?:{integer}(?:{mark}\d*)?|{mark}\d+)(?:e[-+]?\d+)?|inf|infinity)"


def normalize_number_text(cells: pd.Series, unit: str) -> pd.Series:
    """Remove `unit` from the text, and rewrite (5) and 5- as -5."""
    text = cells.astype("str").str.normalize("NFKC").str.strip().str.replace("−", "-")
    if unit:
        text = text.str.replace(rf"\s*{re.escape(unit)}\s*", "", regex=True)
    text = text.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    return text.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)


def normalize_label(label: str) -> str:
    """Normalize the case, character width and spacing of `label`, and drop a final period."""
    tokens = unicodedata.normalize("NFKC", label).casefold().split()
    return " ".join(tokens).strip("\0\u200b").removesuffix(".")


def match_known_labels(labels: Iterable[str | None], known_labels: Iterable[str]) -> dict[str, str]:
    """Map each new label that is a variant of exactly one known label to that label.

    So male matches Male, 7.0 matches 007, and 1.0 (pandas' True beside a NaN) matches True.
    """

    def get_key(label: str) -> object:
        if re.fullmatch(r"-?\d+(\.\d+)?", label):
            return Decimal(label)
        normalized = normalize_label(label)
        return {"true": 1, "false": 0}.get(normalized, normalized)

    known_labels = set(known_labels)
    labels_by_key: dict[object, list[str]] = {}
    if new_labels := set(filter(None, labels)) - known_labels:
        for label in known_labels:
            labels_by_key.setdefault(get_key(label), []).append(label)
    candidates = {label: labels_by_key.get(get_key(label), []) for label in new_labels}
    return {label: matches[0] for label, matches in candidates.items() if len(matches) == 1}

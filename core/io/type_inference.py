"""Infer the type and the converter of one column, and convert its cells."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..utils.arrays import AnyArray, BoolArray
from ..utils.text import quote
from ..utils.validation import SplitlabError
from .cells import (
    ALL_MISSING_MARKERS,
    CellArray,
    FactorizedColumn,
    TextArray,
    decode_dictionary,
    is_missing_marker,
    is_number_or_date,
    match_regex,
    strip_whitespace,
)
from .converters import (
    CENSORING_SIGN,
    ISO_FORMAT,
    ColumnType,
    Converter,
    DateConverter,
    NumberConverter,
)
from .labels import MarkerEvidence, parse_labels
from .notes import Notes
from .table import ReadOptions, get_column_type
from .value_parsing import (
    DURATION,
    NUMBER_WITH_UNIT,
    count_dates,
    has_numeric_codes,
    infer_duration_converter,
    infer_number_format,
    is_multiple_choice,
    parse_dates,
    parse_declared_dates,
    parse_plain_numbers,
)

ConvertedColumn = tuple[AnyArray | pd.Categorical, Converter]

# A few labels among many unique numbers are typos; "5more" beside 2, 3 and 4 is a category.
_MAX_INVALID_FRACTION = 0.05
_MIN_UNIQUE_VALUES = 10
_SPELLING_SAMPLE_ROWS = 1_000
_LETTER_CODE = r"^[A-Za-z]{1,3}-?\d[\d.]*$"
_CODES_NOTE = (
    "Leading zeros, letters or very many digits mark codes, read as categories, in {}. "
    "Set the type to read them as numbers."
)
_COMMA_NOTE = "The comma is the decimal mark in {}."
_MARKERS_NOTE = "Missing value markers were found in {}."


@dataclass(frozen=True)
class Locale:
    """The number and date conventions of the whole source."""

    decimal: str
    is_decimal_certain: bool
    is_european: bool
    has_comma_lists: bool  # "1,2" is a list of options, not a number


@dataclass(frozen=True)
class ColumnParser:
    """The settings for converting the column `name`. Decisions are added to `notes`."""

    name: str
    requested_type: ColumnType | None  # by the user or the source; None infers it
    options: ReadOptions
    locale: Locale
    evidence: MarkerEvidence
    category_order: tuple[str, ...]
    date_format: str
    notes: Notes = field(default_factory=Notes)

    def parse_cells(self, cells: CellArray) -> ConvertedColumn:
        """Return the column's values, and the converter that reproduces them."""
        if isinstance(cells, np.ndarray):
            values, converter = self._parse_typed(cells)
        else:
            values, converter = self._parse_plain_numbers(cells) or self._parse_text(cells)
        if self.requested_type or not isinstance(values, np.ndarray):
            return values, converter
        if _is_lossy_as_float(values, cells):
            self.add_note(_CODES_NOTE)
            return self._parse_categories(FactorizedColumn.from_cells(cells))
        if values.dtype.kind == "f" and (example := _find_padded_variant(cells)):
            self.add_note(
                "Values that differ only in trailing zeros are one number in {}. "
                "Set the type to category if they are codes.",
                example,
            )
        return values, converter

    def _parse_typed(self, cells: AnyArray) -> ConvertedColumn:
        """Keep NumPy numbers and dates as they are, unless another type is requested."""
        stored_type = get_column_type(cells)
        if self.requested_type not in (None, stored_type):
            return self._parse_text(cells)
        if cells.dtype.kind == "f" and cells.dtype != np.float64:
            return cells.astype(np.float64), NumberConverter(precision=cells.dtype.name)
        return cells, DateConverter() if stored_type == "date" else NumberConverter()

    def _parse_plain_numbers(self, text: TextArray) -> ConvertedColumn | None:
        """Parse unformatted numbers without factorizing, or return None for other text."""
        locale = self.locale
        if self.requested_type not in (None, "number") or pa.types.is_dictionary(text.type):
            return None
        if (parsed := parse_plain_numbers(text, locale.decimal)) is None:
            return None
        numbers, markers = parsed
        # Points in a semicolon-separated file may be thousands separators: see `_parse_numbers`.
        is_ambiguous = locale.is_european and not locale.is_decimal_certain
        if (is_ambiguous and numbers.dtype.kind != "i") or np.isnan(numbers).all():
            return None
        if locale.decimal == "," and _has_comma(text):
            self.add_note(_COMMA_NOTE)
        if markers := [marker for marker in markers if marker]:
            self.add_note(_MARKERS_NOTE, quote(markers[0]), len(markers))
        return numbers, NumberConverter(locale.decimal)

    def _parse_text(self, cells: CellArray) -> ConvertedColumn:
        """Try the type of the majority of the first unique values; fall back to categories."""
        column, requested = FactorizedColumn.from_cells(cells), self.requested_type
        uniques = strip_whitespace(column.uniques)
        if not len(uniques) and requested == "date":
            return np.full(len(column.codes), np.datetime64("NaT", "us")), DateConverter()
        if not len(uniques) and requested != "category":
            return np.full(len(column.codes), np.nan), NumberConverter(self.locale.decimal)
        sample = [value for value in uniques[:40].to_pylist() if value not in ALL_MISSING_MARKERS]

        def has_majority(predicate: Callable[[str], object]) -> bool:
            return 2 * sum(bool(predicate(value)) for value in sample) > len(sample)

        def is_number(value: str) -> object:
            # One or two values such as 2WD and 4WD are labels, not numbers with a unit.
            has_unit = len(sample) > 2 and NUMBER_WITH_UNIT.fullmatch(value.lstrip("-"))
            return has_unit or is_number_or_date(value)

        converted = None
        if requested in (None, "number") and has_majority(DURATION.fullmatch):
            converted = self._parse_durations(column, uniques)
        elif requested == "date" or (not requested and 2 * count_dates(sample) > len(sample)):
            converted = self._parse_dates(column, uniques)
        elif requested == "number" or (not requested and has_majority(is_number)):
            converted = self._parse_numbers(column, uniques)
        return converted or self._parse_categories(column)

    def _parse_numbers(self, column: FactorizedColumn, uniques: pa.Array) -> ConvertedColumn | None:
        """Parse numbers with units or thousands separators, or return None for categories."""
        locale, is_inferred = self.locale, self.requested_type is None
        if is_inferred and (
            has_numeric_codes(uniques) or match_regex(uniques, _LETTER_CODE).sum() > 1
        ):
            self.add_note(_CODES_NOTE)
            return None
        if is_inferred and locale.has_comma_lists and is_multiple_choice(map(str, uniques)):
            self.add_note(
                "Commas separate several answers, read as categories, in {}. "
                "Set the type to number if they are decimal marks."
            )
            return None
        cells = column.get_unique_series().str.strip()
        is_limit = match_regex(uniques, CENSORING_SIGN)
        # Beside a few numbers, as in 2, 3, 4 and >4, a limit is a category.
        is_censored = bool(is_limit.any()) and (
            not is_inferred or (~is_limit).sum() >= _MIN_UNIQUE_VALUES
        )
        plain_cells = cells.str.replace(CENSORING_SIGN, "", regex=True) if is_censored else cells
        number_format = infer_number_format(plain_cells, locale.decimal, bool(self.options.decimal))
        converter = replace(number_format.converter, is_censored=bool(is_censored))
        numbers = converter.convert(cells).to_numpy()
        if not self._accept_type("number", column, uniques, np.isnan(numbers)):
            return None
        if (is_limit := is_limit & ~np.isnan(numbers)).any():
            self.add_note(
                "Censored values are read as numbers at or just beyond their limit in {}.",
                _describe_value(uniques, numbers, is_limit),
                int(column.counts[is_limit].sum()),
            )
        if converter.unit:
            self.add_note("Read the numbers without their unit in {}.", quote(converter.unit))
        example = number_format.ambiguous_example
        if example and not locale.is_decimal_certain and (locale.is_european or "," in example):
            mark = "comma" if converter.decimal == "," else "point"
            self.add_note(
                f"Numbers can be read in two ways in {{}}. The {mark} is taken as the decimal "
                "mark; set the decimal mark if that is wrong.",
                quote(example),
            )
        elif number_format.has_thousands_separators:
            self.add_note("Thousands separators were removed in {}.")
        elif converter.decimal == ",":
            self.add_note(_COMMA_NOTE)
        return column.expand_to_rows(numbers), converter

    def _parse_durations(
        self, column: FactorizedColumn, uniques: pa.Array
    ) -> ConvertedColumn | None:
        converter = infer_duration_converter(uniques)
        seconds = converter.convert(column.get_unique_series()).to_numpy()
        if not self._accept_type("number", column, uniques, np.isnan(seconds)):
            return None
        template, is_example = "Times are read as seconds in {}.", ~np.isnan(seconds)
        if (is_short := is_example & match_regex(uniques, r"^[^:]*:[\d.]*$")).any():
            fields = "minutes and seconds" if converter.omits_hours else "hours and minutes"
            template += f" Two fields are taken as {fields}; write h:mm:ss if that is wrong."
            is_example = is_short
        self.add_note(template, _describe_value(uniques, seconds, is_example))
        return column.expand_to_rows(seconds), converter

    def _parse_dates(self, column: FactorizedColumn, uniques: pa.Array) -> ConvertedColumn | None:
        day_first, is_forced = self.options.day_first, bool(self.requested_type)
        if self.date_format and day_first is None:
            dates = parse_declared_dates(uniques, self.date_format)
        else:
            dates = parse_dates(uniques, day_first, self.locale.is_european, is_forced)
        is_unparsed = np.isnat(dates.values)
        if not self._accept_type("date", column, uniques, is_unparsed):
            return None
        if dates.ambiguous_example:
            first_part = "day" if dates.day_first else "month"
            self.add_note(
                f"Day and month cannot be told apart in {{}}. The {first_part} is taken to come "
                "first; set the date order if that is wrong.",
                quote(dates.ambiguous_example),
            )
        formats = dates.converter.formats
        if dates.converter.has_short_years and not is_unparsed.all():
            self.add_note(
                "Two digits are taken as the year, and its century is inferred, in {}. "
                "Write four-digit years if that is wrong.",
                _describe_value(uniques, dates.values, dates.values == np.nanmin(dates.values)),
            )
        elif formats != (ISO_FORMAT,) and not dates.ambiguous_example and not is_unparsed.all():
            self.add_note(
                "Read as dates: {}.", _describe_value(uniques, dates.values, ~is_unparsed)
            )
        return column.expand_to_rows(dates.values), dates.converter

    def _accept_type(
        self, type_: ColumnType, column: FactorizedColumn, uniques: pa.Array, is_unparsed: BoolArray
    ) -> bool:
        """Return whether the column gets `type_` despite its unparsed values, and note those."""
        is_marker = is_missing_marker(uniques)
        if (is_invalid := is_unparsed & ~is_marker).any():
            example = quote(uniques[int(is_invalid.argmax())])
            invalid_count = int(column.counts[is_invalid].sum())
            if self.requested_type and is_unparsed.all():
                raise SplitlabError(
                    f"The type {type_!r} is invalid for the column {quote(self.name)}, which holds "
                    f"no {type_}s (first value: {example}): set another type with kinds."
                )
            is_varied = np.count_nonzero(~is_unparsed) >= _MIN_UNIQUE_VALUES
            is_rare = invalid_count <= _MAX_INVALID_FRACTION * column.counts[~is_marker].sum()
            if not self.requested_type and not (is_varied and is_rare):
                if is_varied:
                    template = (
                        f"Other text among the {type_}s makes categories of {{}}. "
                        f"Set the type to {type_} to read that text as missing."
                    )
                    self.add_note(template, example, invalid_count)
                return False
            template = (
                f"Text that is not a {type_} is read as missing in {{}}. "
                "Set the type to category to keep it."
            )
            self.add_note(template, example, invalid_count)
        if (is_visible := is_marker & np.asarray(pc.not_equal(uniques, ""))).any():
            example = quote(uniques[int(is_visible.argmax())])
            self.add_note(_MARKERS_NOTE, example, int(column.counts[is_visible].sum()))
        return True

    def _parse_categories(self, column: FactorizedColumn) -> ConvertedColumn:
        return parse_labels(
            column, self.category_order, self.options.tidy, self.evidence, self.add_note
        )

    def add_note(self, template: str, example: str = "", cell_count: int = 0) -> None:
        self.notes.add_column_note(self.name, template, cell_count=cell_count, example=example)


def _has_comma(text: TextArray) -> bool:
    return any(pc.any(pc.match_substring(part, ",")).as_py() for part in (text[:20], text))


def _describe_value(uniques: pa.Array, values: AnyArray, is_example: BoolArray) -> str:
    """Return the first cell of the mask `is_example`, with the value that it is read as."""
    index = int(is_example.argmax())
    is_date = values.dtype.kind == "M"
    value = np.datetime_as_string(values[index], "D") if is_date else f"{values[index]:.10g}"
    return f"{quote(uniques[index])} is {value}"


def _is_lossy_as_float(values: AnyArray, cells: CellArray) -> bool:
    """Return whether `cells` are integers that float64 merges.

    Without missing values they stay exact as int64, so only a tree would merge them, which
    matters if it merges half.
    """
    if values.dtype.kind == "M" or not ((values > 2**53) | (values < -(2**53))).any():
        return False
    if values.dtype.kind == "i":
        uniques = np.unique(values)
        return 2 * len(np.unique(uniques.astype(float))) <= len(uniques)
    if isinstance(cells, np.ndarray):
        return False
    text = strip_whitespace(cells).unique()
    integers = text.filter(match_regex(text, r"^-?\d{16,}$"))
    return len(integers.cast(pa.float64()).unique()) < len(integers)


def _find_padded_variant(cells: CellArray) -> str:
    """Return two spellings of one number among the first cells, such as 1.1 and 1.10, or ""."""
    if isinstance(cells, np.ndarray):
        return ""
    text = decode_dictionary(cells[:_SPELLING_SAMPLE_ROWS])
    padded = text.filter(pc.ends_with(text, "0"))
    if all(cell.endswith(".0") for cell in padded.to_pylist()):
        return ""
    variants = padded.filter(pc.is_in(pc.utf8_rtrim(padded, "0"), text)).unique().to_pylist()
    cell = next((cell for cell in variants if re.fullmatch(r"\d+\.\d*[1-9]0+", cell)), "")
    return cell and f"{quote(cell.rstrip('0'))} and {quote(cell)}"

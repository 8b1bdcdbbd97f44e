"""Detect the format in which a text column writes its numbers or dates, and parse it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..utils.arrays import AnyArray, BoolArray
from ..utils.text import quote
from ..utils.validation import SplitlabError
from .cells import ALL_MISSING_MARKERS, CURRENCY, MARKER_ARRAY, SYMBOL, TextArray, match_regex
from .converters import (
    ISO_FORMAT,
    MONTH,
    TWELVE_HOUR_CLOCK,
    DateConverter,
    DurationConverter,
    NumberConverter,
    make_number_pattern,
    normalize_date_text,
    normalize_number_text,
)

_COMMA_TO_POINT = bytes.maketrans(b",.", b".z")
_NUMERIC_CODE = r"^(0\d+[A-Z]?|\d{20,})$"
_KNOWN_UNIT = re.compile(rf"^[-+(]?({CURRENCY})\s?[-(]?\d|\d\s?({CURRENCY}|[%‰]|°[CF]?)\)?$")
NUMBER_WITH_UNIT = re.compile(
    rf"((?![<>≤≥]){SYMBOL}) ?-?[\d.,' ]*\d"
    rf"|[\d.,' ]*\d ?((?![eE][-+]?\d)[^\W\d_][\w/]{{0,9}}\.?|{SYMBOL})"
)
_THOUSANDS_SEPARATORS = {".": "[,' ’]", ",": "[.' ’]"}
_NUMBER_PATTERNS = {decimal: f"(?i)^{make_number_pattern(decimal)}$" for decimal in ".,"}
_POINT_NUMBER, _COMMA_NUMBER = (re.compile(_NUMBER_PATTERNS[mark], re.ASCII) for mark in ".,")
_MULTIPLE_CHOICE = re.compile(r"\d\d?(,[1-9]\d?)*")

_CLOCK = r"[-+]?\d+:[0-5]\d(:[0-5]\d)?(\.\d+)?"
DURATION = re.compile(
    rf"-?\d+ days?(,? {_CLOCK})?|{_CLOCK}|PT\d+H\d+M([\d.]+S)?|{TWELVE_HOUR_CLOCK}"
)

_YEAR, _GAP = r"(?:19|20)\d\d", "[-/.,' ]{0,2}"
_NOT_A_DAY = r"(?:00|3[2-9]|[4-9]\d)"
_DATE = (
    r"\d{4}[-/.] ?\d\d?[-/.] ?\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}"
    r"|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d{{4}}-\d\d|{_YEAR}/\d\d?|\d\d?[-/]{_YEAR}|{_YEAR}-W\d\d-\d"
    rf"|(?:\d\d?{_GAP}{MONTH}{_GAP}|{MONTH}{_GAP}\d\d?[-/, ]+)\d\d(?:\d\d)?"
    rf"|\d{{4}}{_GAP}{MONTH}(?:{_GAP}\d\d?)?|{MONTH}{_GAP}\d{{4}}"
    rf"|{MONTH}{_GAP}\d\d|\d\d?[-/ ]{MONTH}"
)
_TIME = r"(,? |[T:])\d\d?:\d\d(:\d\d)?(\.\d+)?( ?[ap]m)?( ?(?:Z|UTC|[-+]\d\d:?(?:\d\d)?))?"
_DATETIME = re.compile(f"(?i)^({_DATE})(?:{_TIME})?$", re.ASCII)
# Much faster than normalizing.
_DATE_HINT = re.compile(rf"(?i)\d{{4}}|\d\D+\d+\D+\d|\d.*{MONTH}|{MONTH}.*\d")
_MONTH_AND_NUMBER = rf"(?i)^(?:{MONTH}{_GAP}\d\d|\d\d?{_GAP}{MONTH})$"
_MAX_DATE_FORMATS = 4
# Constants, since a file's dates must not depend on the day on which it is read.
_LAST_PAST_YEAR, _LAST_MIDDLE_YEAR = 2028, 2037


def infer_decimal(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the majority of the unambiguous cells, or None on a tie."""
    numbers = (cell.strip("$€£%‰ \xa0") for cell in cells if "," in cell or "." in cell)
    comma_surplus = sum(
        bool(_COMMA_NUMBER.match(number)) - bool(_POINT_NUMBER.match(number)) for number in numbers
    )
    return None if comma_surplus == 0 else "," if comma_surplus > 0 else "."


def is_multiple_choice(cells: Iterable[str]) -> bool:
    """Return whether `cells` could be survey answers: some one option, some several as in 1,3."""
    has_several = set()
    for cell in cells:
        if cell not in ALL_MISSING_MARKERS:
            options = cell.split(",")
            if not _MULTIPLE_CHOICE.fullmatch(cell) or len(set(options)) < len(options):
                return False
            has_several.add(len(options) > 1)
    return len(has_several) == 2


def has_numeric_codes(text: TextArray) -> bool:
    """Return whether `text` has no decimals, and an integer with a leading zero or 20+ digits."""
    if match_regex(text[:20], r"\d[.,]\d").any() or not match_regex(text, _NUMERIC_CODE).any():
        return False
    return not match_regex(text, r"\d[.,]\d").any()


def parse_plain_numbers(text: TextArray, decimal: str) -> tuple[AnyArray, list[str]] | None:
    """Parse a column of only plain numbers and missing markers with Arrow's fast cast.

    Return the numbers and the markers that occur, or None for any other column.
    """
    raw_sample = [cell for cell in text[:8].to_pylist() if cell is not None]
    sample = [cell.strip() for cell in raw_sample]
    pattern = _COMMA_NUMBER if decimal == "," else _POINT_NUMBER
    if not all(cell in ALL_MISSING_MARKERS or pattern.match(cell) for cell in sample):
        return None
    markers: list[str] = []
    if decimal == ",":
        text = _replace_decimal_commas(text)
    is_clean = sample == raw_sample and ALL_MISSING_MARKERS.isdisjoint(sample)
    numbers = _cast_to_numbers(text) if is_clean else None
    if numbers is None:
        text = pc.ascii_trim_whitespace(text)
        is_marker = pc.is_in(text, MARKER_ARRAY)
        markers = text.filter(is_marker).to_pylist() if pc.any(is_marker).as_py() else []
        numbers = _cast_to_numbers(pc.if_else(is_marker, None, text) if markers else text)
    return None if numbers is None else (numbers, markers)


def _replace_decimal_commas(text: TextArray) -> TextArray:
    """Replace commas with points, and points with a letter that no number or marker contains.

    Translating the bytes is ten times faster than Arrow's `replace_substring`.
    """
    if isinstance(text, pa.ChunkedArray):
        return pa.chunked_array(map(_replace_decimal_commas, text.chunks), text.type)
    *buffers, content = text.buffers()
    translated = pa.py_buffer(bytes(content or b"").translate(_COMMA_TO_POINT))
    return pa.Array.from_buffers(text.type, len(text), [*buffers, translated], offset=text.offset)


def _cast_to_numbers(text: TextArray) -> AnyArray | None:
    """Cast to int64 or float64. Return None if a cell is no plain number or a code such as 007."""
    for arrow_type in (pa.int64(), pa.float64()):
        try:
            # A failing cast is slow, so a few cells are tried first.
            text[:20].cast(arrow_type)
            numbers = np.asarray(text.cast(arrow_type))
        except pa.ArrowInvalid:
            continue
        if arrow_type == pa.int64():
            is_padded = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))
            return None if pc.any(is_padded).as_py() else numbers
        if np.count_nonzero(np.isnan(numbers)) > text.null_count:
            return None
        return None if has_numeric_codes(text) else numbers
    return None


@dataclass(frozen=True)
class NumberFormat:
    converter: NumberConverter
    has_thousands_separators: bool
    ambiguous_example: str  # a value that the other decimal mark would parse differently


def infer_number_format(
    cells: pd.Series, decimal: str, is_decimal_fixed: bool = False
) -> NumberFormat:
    """Infer the unit and decimal mark. `decimal` breaks ties, or always applies if it is fixed."""
    unit = _infer_unit(normalize_number_text(cells[:200], ""))
    text = pa.array(normalize_number_text(cells, unit))
    other_decimal = "." if decimal == "," else ","
    is_valid = match_regex(text, _NUMBER_PATTERNS[decimal])
    is_valid_with_other = match_regex(text, _NUMBER_PATTERNS[other_decimal])
    ambiguous_example = ""
    if not is_decimal_fixed and is_valid_with_other.sum() > is_valid.sum():
        decimal, is_valid = other_decimal, is_valid_with_other
    elif not is_decimal_fixed and (is_valid == is_valid_with_other).all():
        ambiguous = text.filter(is_valid & match_regex(text, "[.,]"))
        ambiguous_example = ambiguous[0].as_py() if len(ambiguous) else ""
    has_separators = bool((is_valid & match_regex(text, _THOUSANDS_SEPARATORS[decimal])).any())
    return NumberFormat(NumberConverter(decimal, unit), has_separators, ambiguous_example)


def _infer_unit(text: Iterable[str]) -> str:
    """Return a currency, percent or degree sign on any number, else the unit on every number."""
    cells = [cell for cell in text if cell not in ALL_MISSING_MARKERS]
    if known := next(filter(None, map(_KNOWN_UNIT.search, cells)), None):
        return str(known[1] or known[2]).strip()
    matches = (
        NUMBER_WITH_UNIT.fullmatch(cell.lstrip("-")) for cell in cells if re.search(r"\d", cell)
    )
    units = {(match[1] or match[2]) if match else "" for match in matches}
    return units.pop() if len(units) == 1 else ""


def infer_duration_converter(text: pa.Array) -> DurationConverter:
    """Decide whether two fields, as in 58:30, are minutes and seconds.

    They are if one has a fraction, if one exceeds a day's hours and none an hour's minutes, or
    if the values with three fields continue them from one hour on.
    """

    def has_value(pattern: str) -> bool:
        return bool(match_regex(text, f"^[-+]?{pattern}$").any())

    starts_at_one_hour = has_value(r"0?1:\d+:[\d.]+") and not has_value("0+:.*:.*")
    exceeds_day = has_value(r"(2[5-9]|[3-5]\d):\d\d")
    exceeds_hour = has_value(r"([6-9]\d|\d{3,}):\d\d")
    has_fraction = has_value(r"\d+:\d\d\.\d+")
    return DurationConverter(
        has_fraction or ((starts_at_one_hour or exceeds_day) and not exceeds_hour)
    )


def count_dates(sample: list[str]) -> int:
    """Count the stripped cells that look like a date."""
    if 2 * sum(bool(_DATE_HINT.search(cell)) for cell in sample) <= len(sample):
        return 0
    return int(_match_dates(pa.array(normalize_date_text(pd.Series(sample, dtype=str)))).sum())


def _match_dates(text: pa.Array) -> BoolArray:
    """Return the mask of the normalized cells that look like a date.

    A month with one short number needs evidence that the number is a year: one that is no day,
    or Excel's spelling Jan-15.
    """
    is_date = match_regex(text, _DATETIME.pattern)
    if (is_partial := match_regex(text, _MONTH_AND_NUMBER)).any():
        has_years = match_regex(text.filter(is_partial), rf"{_NOT_A_DAY}|[-']\d\d$").any()
        return is_date if has_years else is_date & ~is_partial
    return is_date


@dataclass(frozen=True)
class ParsedDates:
    values: AnyArray  # NaT where the text is not a date
    converter: DateConverter
    day_first: bool
    ambiguous_example: str = ""  # a value whose day and month could be swapped


def parse_dates(
    text: pa.Array, day_first: bool | None, is_european: bool = False, is_forced: bool = False
) -> ParsedDates:
    """Infer the date formats of stripped `text`, and parse it.

    If `day_first` is None, the order that parses more values is used, and `is_european` breaks a
    tie. Values such as 2024 and 20240131 are dates only if `is_forced`.
    """
    raw_cells = pd.Series(text, dtype=str)
    cells = normalize_date_text(raw_cells)
    is_candidate = _match_dates(pa.array(cells)) | is_forced
    if day_first is None:
        default_order = is_european or bool(match_regex(text, r"^\d\d?\.").any())
        dates = _parse_with_best_order(cells, is_candidate, default_order)
    else:
        dates = _parse_with_order(cells, is_candidate, day_first)
    formats = dates.converter.formats
    has_words = any("%b" in date_format for date_format in formats) or not cells.equals(raw_cells)
    return _choose_century(dates, DateConverter(formats, is_normalized=has_words), raw_cells)


def _choose_century(dates: ParsedDates, converter: DateConverter, cells: pd.Series) -> ParsedDates:
    """Return `dates` with `converter`, and with two-digit years in the most plausible century.

    Years that fit in half a century stay together, with their middle at most _LAST_MIDDLE_YEAR.
    Any others lie in the past, as birth dates do, and start after their largest recent gap.
    """
    years = np.unique(pd.DatetimeIndex(dates.values).dropna().year % 100)
    if not len(years) or not converter.has_short_years:
        return replace(dates, converter=converter)
    gaps = np.diff(years, append=years[0] + 100)
    if gaps.max() > 50:
        middle = int(years[gaps.argmax()] - (100 - gaps.max()) // 2)
        first_year = _LAST_MIDDLE_YEAR - (_LAST_MIDDLE_YEAR - middle) % 100 - 50
    else:
        past_years = _LAST_PAST_YEAR - (_LAST_PAST_YEAR - years) % 100
        gap, last_year = max(zip(gaps * (past_years >= 1990), past_years, strict=True))
        first_year = min(int(last_year + max(gap, 1)), _LAST_PAST_YEAR + 1) - 100
    converter = replace(converter, first_year=first_year)
    return replace(dates, values=converter.convert(cells).to_numpy(), converter=converter)


def _parse_with_best_order(
    cells: pd.Series, is_candidate: BoolArray, day_first: bool
) -> ParsedDates:
    """Parse in the order of day and month that fits more values. `day_first` breaks a tie."""
    default = _parse_with_order(cells, is_candidate, day_first)
    if not any(
        re.match(r"%[dm]. ?%[dm]", date_format) for date_format in default.converter.formats
    ):
        return default
    swapped = _parse_with_order(cells, is_candidate, not day_first)
    if difference := int(np.isnat(swapped.values).sum() - np.isnat(default.values).sum()):
        return default if difference > 0 else swapped
    ambiguous = cells[(default.values != swapped.values) & ~np.isnat(default.values)]
    return replace(default, ambiguous_example=next(iter(ambiguous), ""))


def parse_declared_dates(text: pa.Array, date_format: str) -> ParsedDates:
    """Parse `text` with the strptime format that the file declares."""
    # A time zone may be a name instead of an offset.
    converter = DateConverter(tuple(dict.fromkeys([date_format, date_format.replace("%z", "%Z")])))
    cells = pd.Series(text, dtype=str)
    try:
        values = converter.convert(cells).to_numpy()
    except (ValueError, re.error) as error:
        raise SplitlabError(
            f"The file declares the date format {quote(date_format)}, which is invalid: "
            "correct it, or set the date order (day_first) to infer the format."
        ) from error
    day_first = date_format.find("%d") < date_format.find("%m")
    return _choose_century(ParsedDates(values, converter, day_first), converter, cells)


def _parse_with_order(cells: pd.Series, is_candidate: BoolArray, day_first: bool) -> ParsedDates:
    """Parse with up to _MAX_DATE_FORMATS formats, each inferred from a still unparsed cell."""
    values = np.full(len(cells), np.datetime64("NaT", "us"))
    formats: list[str] = []
    while len(formats) < _MAX_DATE_FORMATS:
        is_unparsed = np.isnat(values)
        sample = cells[is_unparsed & is_candidate][:50]
        inferred = (_infer_date_format(cell, day_first) for cell in sample)
        new_format = next((candidate for candidate in inferred if candidate not in formats), None)
        if new_format is None:
            break
        formats.append(new_format)
        values[is_unparsed] = DateConverter((new_format,)).convert(cells[is_unparsed]).to_numpy()
    return ParsedDates(values, DateConverter(tuple(formats) or (ISO_FORMAT,)), day_first)


def _infer_date_format(cell: str, day_first: bool) -> str:
    """Return the strptime format of `cell`, or ISO_FORMAT if it is ISO or not recognized."""
    match = _DATETIME.match(cell)
    if match is None:
        return ISO_FORMAT
    day, time_separator, seconds, fraction, am_pm, zone = match.groups("")
    if "-W" in day.upper():
        return "%G-W%V-%u"
    if re.match(r"\d{4}-\d", day) and not am_pm and "UTC" not in zone and time_separator != ":":
        return ISO_FORMAT
    parts = re.findall(r"\d+|[A-Za-z]+", day)
    numbers = [part for part in parts if part.isdigit()]
    # The codes of the numbers besides the year.
    codes = ["%m", "%d"] if len(numbers) == len(parts) else ["%d"]
    if len(numbers[0]) == 4:
        codes.insert(0, "%Y")
    else:
        codes = codes[::-1] if day_first and len(numbers) == 3 else codes[: len(numbers) - 1]
        codes.append("%Y" if len(numbers[-1]) == 4 else "%y")
    date_format = re.sub(r"(\d+)|[A-Za-z]+", lambda part: codes.pop(0) if part[1] else "%b", day)
    if time_separator:
        date_format += time_separator + ("%I:%M" if am_pm else "%H:%M")
        date_format += ":%S" * bool(seconds) + ".%f" * bool(fraction) + re.sub(r"\S+", "%p", am_pm)
        date_format += re.sub(r"\S+", "UTC" if "UTC" in zone else "%z", zone)
    return date_format

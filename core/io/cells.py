"""Operations on one column of unconverted cells: Arrow strings, or NumPy numbers and dates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..utils.arrays import AnyArray, BoolArray, IntArray

TextArray: TypeAlias = pa.Array | pa.ChunkedArray
CellArray: TypeAlias = TextArray | AnyArray

# MISSING_MARKERS are missing values in any column, and the rest only among numbers and dates.
_EXCEL_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
MISSING_MARKERS = ("", "?", *_EXCEL_ERRORS, "\\N")
_NA_TOKENS = ("na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "unknown", "<na>", "nd")
ALL_MISSING_MARKERS = (
    frozenset(MISSING_MARKERS)
    | {recase(token) for token in _NA_TOKENS for recase in (str.lower, str.upper, str.title)}
    | {"NaN", "-nan", "NaT", "-", "--", "–", "—", ".", "..", "...", "??", "*"}
)
MARKER_ARRAY = pa.array(sorted(ALL_MISSING_MARKERS))
CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫฿]|(?:USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|Rs\.?)\s)"
# One character that is neither part of a number nor a letter of a code such as Q1. A wrongly
# detected encoding can turn a currency symbol into any such character.
SYMBOL = r"[^-+−.,()\sA-Za-z\d]"
_NUMBER_OR_DATE = re.compile(
    rf"[-+−(]?(?:{CURRENCY}|{SYMBOL})?\s?[-(]?"
    rf"(?:[.,]?\d[-+\d.,:/'’\seETZ]*(?:\)|°[CF]|{CURRENCY}|{SYMBOL}|\s\S{{1,5}})?|inf)",
    re.IGNORECASE,
)


def is_number_or_date(cell: str) -> bool:
    """Return whether a stripped cell looks like a number or a date, in any format."""
    return _NUMBER_OR_DATE.fullmatch(cell) is not None


def is_label(cell: str) -> bool:
    """Return whether a stripped cell is neither a number, a date nor a missing marker."""
    return cell not in ALL_MISSING_MARKERS and not is_number_or_date(cell)


def is_empty(cells: CellArray) -> BoolArray:
    """Return the mask of the cells that are null, NaN or only whitespace."""
    if isinstance(cells, np.ndarray):
        return np.asarray(np.isnan(cells))
    if isinstance(cells, pa.DictionaryArray) and not is_empty(cells.dictionary).any():
        return np.asarray(cells.is_null())
    return np.asarray(pc.equal(pc.binary_length(strip_whitespace(cells)), 0).fill_null(True))


def is_missing_marker(text: TextArray) -> BoolArray:
    """Return the mask of the stripped cells that are in ALL_MISSING_MARKERS."""
    return np.asarray(pc.is_in(text, MARKER_ARRAY))


def match_regex(text: TextArray, pattern: str) -> BoolArray:
    """Return the mask of the cells that contain a match of `pattern`."""
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def strip_whitespace(text: TextArray) -> TextArray:
    text = decode_dictionary(text)
    # The Unicode kernel is slower, and builds large lookup tables on its first use.
    is_ascii = pc.all(pc.string_is_ascii(text), min_count=0).as_py()
    return pc.ascii_trim_whitespace(text) if is_ascii else pc.utf8_trim_whitespace(text)


def decode_dictionary(text: TextArray) -> TextArray:
    """Return `text` without dictionary encoding."""
    return text.cast(pa.large_string()) if pa.types.is_dictionary(text.type) else text


def to_text_array(values: pd.Series | pd.Index) -> pa.Array:
    """Convert values of any dtype to one contiguous Arrow string array."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = cast(pd.Categorical, values.array).codes
        is_missing = codes < 0 if codes.min(initial=0) < 0 else None
        categories = to_text_array(values.dtype.categories)
        return pa.DictionaryArray.from_arrays(codes, categories, is_missing, safe=False)
    strings = values if isinstance(values.dtype, pd.StringDtype) else values.astype(str)
    text = pa.array(strings.array, pa.large_string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def to_strings(cells: CellArray) -> list[str]:
    """Convert a short array to stripped strings, with "" for missing values."""
    if isinstance(cells, np.ndarray):
        return ["" if np.isnan(cell) else str(cell) for cell in cells]
    return [(cell or "").strip() for cell in cells.to_pylist()]


@dataclass(frozen=True)
class FactorizedColumn:
    """A text column as codes and unique values, so that each value is parsed only once."""

    uniques: pa.Array
    counts: IntArray
    codes: IntArray  # a null has the code len(uniques)

    @classmethod
    def from_cells(cls, cells: CellArray) -> "FactorizedColumn":
        text = to_text_array(pd.Series(cells)) if isinstance(cells, np.ndarray) else cells
        encoded = pc.dictionary_encode(text)
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        uniques, indices = encoded.dictionary, encoded.indices
        if indices.null_count:
            indices = indices.cast(pa.int32()).fill_null(len(uniques))
        codes = indices.to_numpy().astype(np.intp)
        counts = np.bincount(codes, minlength=len(uniques) + 1)
        if not counts[:-1].all():  # a categorical can have unused categories
            is_used = np.append(counts[:-1] > 0, True)
            uniques, counts = uniques.filter(is_used[:-1]), counts[is_used]
            codes = (np.cumsum(is_used) - 1).take(codes)
        return cls(uniques, counts[:-1], codes)

    def get_unique_series(self) -> pd.Series:
        return pd.Series(pd.array(self.uniques, dtype="str"))

    def expand_to_rows(self, values: AnyArray, fill_value: object = np.nan) -> AnyArray:
        """Map one value per unique to one value per row. Nulls get `fill_value`, or else NaT."""
        if self.counts.sum() < len(self.codes):
            missing = np.datetime64("NaT", "us") if values.dtype.kind == "M" else fill_value
            values = np.append(values, np.array([missing]))
        return values.take(self.codes)

    def expand_to_categorical(
        self, labels: Sequence[str | None], order: tuple[str, ...]
    ) -> pd.Categorical:
        """Map one label per unique to a categorical, ordered if `order` contains every label."""
        text = pa.array(labels, pa.large_string())
        present = text.drop_null().unique()
        is_ordered = bool(order) and set(present.to_pylist()) <= set(order)
        categories = pa.array(order, text.type) if is_ordered else present.sort()
        dtype = pd.CategoricalDtype(pd.Index(pd.array(categories, dtype="str")), is_ordered)
        codes = pc.index_in(text, categories).fill_null(-1).to_numpy()
        codes = self.expand_to_rows(codes.astype(np.min_scalar_type(-len(categories) - 1)), -1)
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)

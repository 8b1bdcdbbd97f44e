"""Drop the rows of a file that are not data: units, repeated headers, totals and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product, takewhile

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..utils.arrays import AnyArray, BoolArray, IntArray
from ..utils.text import format_count, quote
from ..utils.validation import SplitlabError
from .cells import (
    ALL_MISSING_MARKERS,
    CellArray,
    decode_dictionary,
    is_empty,
    is_label,
    is_number_or_date,
    match_regex,
    strip_whitespace,
    to_strings,
)
from .formats.orange import read_orange_header
from .grid import Grid, ReadContext
from .notes import TIDY_REMEDY, UNCOMPUTED_REMEDY, Notes
from .value_parsing import infer_number_format, parse_plain_numbers

_SUM_WORD = (
    "(grand ?|sub[- ]?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|gesamtsumme|insgesamt"
    "|zwischensumme|итого|всего|合计|总计|合計|小计|小計)"
)
_TOTAL_WORD = f"({_SUM_WORD}|(grand )?(average|mean))"
TOTAL_LABEL = re.compile(rf"{_TOTAL_WORD}\s*(:|\(.*\))?", re.IGNORECASE)
_SUBTOTAL_SAMPLE_ROWS = 5_000
_SHORT_LABEL = re.compile(r"\w[^\s:]*( [^\s:]+)?")
_MAX_FOOTER_ROWS = 8
_MAX_DESCRIPTION_ROWS = 3
_PROFILE_ROW_COUNT = 100
_MIN_PROFILE_CELLS = 10


@dataclass(frozen=True)
class _ColumnProfile:
    """The typical content of a column, from which a non-data row deviates."""

    cells: CellArray
    labels: frozenset[str]
    is_numeric: bool
    is_categorical: bool  # nearly every value repeats, so a new label is unexpected
    is_complete: bool

    @classmethod
    def from_cells(cls, cells: CellArray) -> "_ColumnProfile":
        sample = to_strings(cells[:_PROFILE_ROW_COUNT])
        counts = Counter(cell for cell in sample if cell not in ALL_MISSING_MARKERS)
        labels = frozenset(filter(is_label, counts))
        singleton_count = sum(count == 1 for count in counts.values())
        return cls(
            cells,
            labels,
            is_numeric=bool(counts) and not labels,
            is_categorical=counts.total() >= max(_MIN_PROFILE_CELLS, 20 * singleton_count),
            is_complete=all(sample),
        )

    def has_label(self, cell: str) -> bool:
        """Return whether `cell` is a label that occurs anywhere in the column, ignoring case."""
        if cell in self.labels:
            return True
        if isinstance(self.cells, np.ndarray) or not is_label(cell):
            return False
        uniques = pc.utf8_lower(strip_whitespace(self.cells.unique()))
        return bool(pc.any(pc.equal(uniques, cell.lower())).as_py())

    def is_unexpected(self, cell: str) -> bool:
        """Return whether `cell` is a new label in a numeric or categorical column."""
        is_restricted = self.is_numeric or self.is_categorical
        return is_restricted and is_label(cell) and not self.has_label(cell)


def drop_rows(grid: Grid, context: ReadContext) -> tuple[IntArray | None, int]:
    """Drop empty and non-data rows from `grid`, and note them.

    Return the kept indices, or None if all are kept, and the number of non-data rows.
    """
    tidy, like, notes = context.options.tidy, context.like, context.notes
    row_indices, value_columns = np.arange(len(grid.columns[0])), slice(grid.index_count, None)
    is_searched = tidy and not grid.is_typed
    start = read_orange_header(grid, notes) if is_searched else 0
    empty_indices = np.union1d(_find_empty_rows(grid.columns[value_columns]), row_indices[:start])
    grid.columns = _delete_rows(grid.columns, empty_indices)
    if empty_count := len(empty_indices) - start + len(grid.empty_line_positions):
        notes.add_note(f"Excluded {format_count(empty_count, 'empty row')}")
    dropped: list[int] = []
    if is_searched and len(grid.columns[0]):
        gaps: list[int] = []
        if 2 * empty_count <= len(grid.columns[0]):  # frequent empty rows delimit nothing
            positions = np.union1d(empty_indices, grid.empty_line_positions)
            gaps = np.unique(positions - np.searchsorted(empty_indices, positions)).tolist()
        # Unless `like` had description rows, a row that resembles one needs a prediction.
        allow_descriptions = not like or (like.row_indices is not None and like.row_indices[0] > 0)
        dropped = _find_non_data_rows(
            grid.columns, grid.header, gaps, allow_descriptions and not start, notes
        )
    elif tidy and grid.header:
        dropped = _find_repeated_headers(
            grid.columns[value_columns], grid.header[value_columns], notes
        )
    grid.columns = _delete_rows(grid.columns, dropped)
    if not len(grid.columns[0]) and grid.uncomputed_counts:
        raise SplitlabError(f"The rows hold formulas with no stored value. {UNCOMPUTED_REMEDY}")
    if not len(grid.columns[0]):
        raise SplitlabError("Every row of the table is empty: use a table with at least one value.")
    if not len(empty_indices) and not dropped:
        return None, 0
    return np.delete(np.delete(row_indices, empty_indices), dropped), start + len(dropped)


def _find_empty_rows(columns: list[CellArray]) -> IntArray:
    indices = np.flatnonzero(is_empty(columns[0]))
    for cells in columns[1:]:
        if not len(indices):
            break
        indices = indices[is_empty(cells.take(indices))]
    return indices


def _delete_rows(columns: list[CellArray], indices: IntArray | list[int]) -> list[CellArray]:
    """Return `columns` without the rows at `indices`, as views if the rest is contiguous."""
    if not len(indices):
        return columns
    kept = np.delete(np.arange(len(columns[0])), indices)
    if len(kept) and kept[-1] - kept[0] + 1 == len(kept):
        return [cells[kept[0] : kept[-1] + 1] for cells in columns]
    return [cells.take(kept) for cells in columns]


def _find_repeated_headers(columns: list[CellArray], header: list[str], notes: Notes) -> list[int]:
    """Return the indices of the rows that equal `header` in every named column, and note them."""
    named = [(name, cells) for name, cells in zip(header, columns, strict=False) if name]
    if len(named) < 2 or any(isinstance(cells, np.ndarray) for _, cells in named):
        return []
    if not any(is_label(name) for name, _ in named):
        return []
    name, cells = named[0]
    indices = np.flatnonzero(pc.equal(decode_dictionary(cells), name).fill_null(False))
    for name, cells in named[1:]:
        if not len(indices):
            break
        is_equal = pc.equal(strip_whitespace(cells.take(indices)), name)
        indices = indices[np.asarray(is_equal.fill_null(False))]
    if len(indices):
        row_count = format_count(len(indices), "row")
        notes.add_note(f"Excluded {row_count} in which the header is repeated")
    return [int(index) for index in indices]


def _find_non_data_rows(
    columns: list[CellArray],
    header: list[str] | None,
    gaps: list[int],
    allow_descriptions: bool,
    notes: Notes,
) -> list[int]:
    """Return the indices of all rows that are not data, and note them.

    `gaps` are the sorted indices of the rows directly below an empty row.
    """
    indices: set[int] = set()

    def exclude_rows(rows: Sequence[int], description: str, example: str = "{}") -> None:
        if rows:
            indices.update(rows)
            fact = "Excluded " + description.format(format_count(len(rows), "row"))
            cells = filter(None, _get_row(columns[:50], rows[0]))
            notes.add_note(fact, TIDY_REMEDY, example=example.format(quote(" ".join(cells))))

    start = _count_description_rows(columns[:50]) if header and allow_descriptions else 0
    exclude_rows(range(start), "{} of units or descriptions below the header")
    row_count = _find_second_table(columns[:50], header or [], gaps, start)
    exclude_rows(range(row_count, len(columns[0])), "a second table of {}", "from {} on")
    columns = [cells[:row_count] for cells in columns]
    indices.update(_find_repeated_headers(columns, header or [], notes))
    subtotals = (start + _find_subtotals([cells[start:] for cells in columns[:50]])).tolist()
    exclude_rows(subtotals, "{} of subtotals")
    has_index_column = bool(header and not header[0])
    last_gaps = [gap for gap in gaps if max(row_count - _MAX_FOOTER_ROWS, 0) < gap < row_count]
    body = slice(start, min(last_gaps, default=row_count))

    def is_footer(row_index: int) -> bool:
        return (
            row_index in subtotals[-_MAX_FOOTER_ROWS:]
            or _is_total_or_footnote(columns, row_index, has_index_column)
            or (row_index >= body.stop and _is_summary_row(columns[:50], row_index, body))
        )

    last_indices = range(row_count - 1, max(row_count - 1 - _MAX_FOOTER_ROWS, 1), -1)
    footer = [*takewhile(is_footer, last_indices)]
    if len(footer) < _MAX_FOOTER_ROWS:
        exclude_rows(
            sorted({*footer} - indices), "{} of totals or remarks at the end", "from {} on"
        )
    return sorted(indices)


def _get_row(columns: list[CellArray], row_index: int) -> list[str]:
    return [to_strings(cells[row_index : row_index + 1])[0] for cells in columns]


def _count_description_rows(columns: list[CellArray]) -> int:
    """Count the leading rows that contain units, types, roles or survey questions.

    None of their cells is valid in its column, and the first row clearly deviates from the data.
    """
    max_count = min(_MAX_DESCRIPTION_ROWS, len(columns[0]) - 3)
    first_rows = (_get_row(columns, row_index) for row_index in range(max_count))
    rows = [*takewhile(lambda row: not any(map(is_number_or_date, row)), first_rows)]
    for count in range(len(rows), 0, -1):
        profiles = [_ColumnProfile.from_cells(cells[count:]) for cells in columns]
        paired_rows = [[*zip(profiles, row, strict=True)] for row in rows[:count]]
        if any(profile.has_label(cell) for profile, cell in paired_rows[0]):
            break
        if any(profile.has_label(cell) for pairs in paired_rows[1:] for profile, cell in pairs):
            continue
        deviations = [
            [profile for profile, cell in pairs if profile.is_unexpected(cell)]
            for pairs in paired_rows
        ]
        is_dashed = [all(re.fullmatch("[-–—:=]*", cell) for cell in row) for row in rows[:count]]
        if not all(deviations[index] or is_dashed[index] for index in range(count)):
            continue
        if is_dashed[0] or len(deviations[0]) > 1:
            return count
        filled_count = sum(cell not in ALL_MISSING_MARKERS for cell in rows[0])
        if deviations[0][0].is_numeric and filled_count == 1 < len(columns):
            return count
    return 0


def _find_second_table(
    columns: list[CellArray], header: list[str], gaps: list[int], start: int
) -> int:
    """Return the first of `gaps` below which another header follows, or else the row count."""
    row_count, names = len(columns[0]), {name.casefold() for name in header}
    candidates = [gap for gap in gaps if gap >= start + _MIN_PROFILE_CELLS]
    for gap in candidates[:20]:
        # The header is the first row with several cells, below any titles.
        rows = (_get_row(columns, index) for index in range(gap, min(gap + 3, row_count - 1)))
        row = next((row for row in rows if sum(map(bool, row)) > 1), [])
        new_names = {cell.casefold() for cell in row if cell} - names
        if not new_names or not all(map(is_label, filter(None, row))):
            continue
        profiles = [_ColumnProfile.from_cells(cells[start:gap]) for cells in columns]
        pairs = [pair for pair in zip(profiles, row, strict=True) if pair[1]]
        has_known_label = any(profile.has_label(cell) for profile, cell in pairs)
        if not has_known_label and any(profile.is_numeric for profile, _ in pairs):
            return gap
    return row_count


def _find_subtotals(columns: list[CellArray]) -> IntArray:
    """Return the indices of the rows that hold the sums of the rows above them, or below them.

    Candidates are the rows in which one column names a total, or is empty. They count
    only if most of them add up, so a firm named Total stays.
    """
    parse_rows = cache(
        lambda stop: np.column_stack([_to_numbers(cells[:stop]) for cells in columns])
    )
    for is_named, (label_index, cells) in product((True, False), enumerate(columns[:10])):
        if isinstance(cells, np.ndarray):
            continue
        find_candidates, stop = _names_total if is_named else is_empty, _SUBTOTAL_SAMPLE_ROWS
        # Groups may be longer than the sample, and the table then starts or ends with a total.
        ends = cells[:_MAX_FOOTER_ROWS], cells[-_MAX_FOOTER_ROWS:]
        if (
            is_named
            and len(cells) > stop
            and any(_names_total(end, _SUM_WORD).any() for end in ends)
        ):
            stop = max(stop, int(np.flatnonzero(_names_total(cells, _SUM_WORD))[:4][-1]) + 1)
        if is_named and not _names_total(cells[:stop], _SUM_WORD).any():
            continue  # "Average" alone is a rating
        is_candidate = find_candidates(cells[:stop])
        if not 2 <= is_candidate.sum() <= len(is_candidate) / 2:
            continue
        for step in (1, -1):
            is_sum, is_informative = _compare_with_sums(
                parse_rows(stop)[::step], is_candidate[::step]
            )
            min_counts = np.maximum(1, is_informative.sum(axis=0) / 2)
            is_match = (is_sum & is_informative).sum(axis=0) > min_counts
            is_match[label_index] = False
            if not is_match.any():
                continue
            is_candidate = find_candidates(cells)
            if is_named:
                return np.flatnonzero(is_candidate)
            # Without a label, only its own sum tells a subtotal from an incomplete row.
            values = _to_numbers(columns[is_match.argmax()])
            is_sum, _ = _compare_with_sums(values[::step], is_candidate[::step])
            return np.flatnonzero(is_candidate)[is_sum[::step]]
    return np.empty(0, np.intp)


def _names_total(cells: CellArray, word: str = _TOTAL_WORD) -> BoolArray:
    return match_regex(decode_dictionary(cells), rf"(?i)(^|[ (_-]){word}($|[ :()_-])")


@np.errstate(over="ignore", invalid="ignore")
def _compare_with_sums(values: AnyArray, is_candidate: BoolArray) -> tuple[BoolArray, BoolArray]:
    """Return two masks of the candidates: equal to a sum, and preceded by two or more terms.

    The sum is that of the other rows since the previous candidate, or since the start. `values`
    are one column, or a matrix of columns.
    """
    stated, terms = values[is_candidate], np.where(np.isfinite(values), values, 0.0)
    terms[is_candidate] = 0
    totals = terms.cumsum(axis=0)[is_candidate]
    sums = np.diff(totals, axis=0, prepend=0)
    term_counts = np.diff((terms != 0).cumsum(axis=0)[is_candidate], axis=0, prepend=0)
    return np.isclose(sums, stated, rtol=1e-3) | np.isclose(totals, stated), term_counts > 1


def _is_summary_row(columns: list[CellArray], row_index: int, body: slice) -> bool:
    """Return whether a trailing row shares no label with the `body` rows and deviates from them."""
    if body.stop - body.start < _MAX_FOOTER_ROWS:
        return False
    profiles = [_ColumnProfile.from_cells(cells[body]) for cells in columns]
    pairs = [*zip(profiles, _get_row(columns, row_index), strict=True)]
    if any(profile.has_label(cell) for profile, cell in pairs):
        return False
    for profile, cell in pairs:
        if profile.is_unexpected(cell) or (profile.is_complete and not cell):
            return True
    row = slice(row_index, row_index + 1)
    return sum(_is_sum_or_mean(cells[row], cells[body]) for cells in columns) > 1


def _to_numbers(cells: CellArray) -> AnyArray:
    """Return `cells` as numbers in any format, or only NaN if the first ones are not numbers."""
    if isinstance(cells, np.ndarray):
        return np.full(len(cells), np.nan) if cells.dtype.kind == "M" else cells
    text = decode_dictionary(cells)
    if parsed := parse_plain_numbers(text, "."):
        return parsed[0]
    if any(map(is_label, to_strings(text[:3]))):
        return np.full(len(cells), np.nan)
    series = pd.Series(text, dtype=str).fillna("").str.strip()
    return infer_number_format(series, ".").converter.convert(series).to_numpy()


@np.errstate(over="ignore", invalid="ignore")
def _is_sum_or_mean(cell: CellArray, body: CellArray) -> bool:
    """Return whether `cell` is within 0.5% of the sum or mean of `body`, and not a value of it."""
    values, last = _to_numbers(body), _to_numbers(cell)
    if last[0] in values or np.isnan(values).all():
        return False
    return bool(np.isclose([np.nansum(values), np.nanmean(values)], last[0], rtol=0.005).any())


def _is_total_or_footnote(columns: list[CellArray], row_index: int, has_index_column: bool) -> bool:
    """Return whether a row has a unique total label, only a footnote, or only column sums."""
    row = _get_row(columns[:200], row_index)
    label_indices = [index for index, cell in enumerate(row) if is_label(cell)]
    if not label_indices and "" in row:
        return _has_only_sums(columns, row_index, row)
    if len(label_indices) != 1:
        return False
    label, column = row[label_indices[0]], columns[label_indices[0]]
    if isinstance(column, np.ndarray):
        return False
    filled_cells = [cell for cell in row if cell]
    if TOTAL_LABEL.fullmatch(label):
        if label not in filled_cells[: 1 + has_index_column]:
            return False
    elif len(filled_cells) > 1 or label_indices[0] or len(row) == 1:
        return False
    elif any(map(is_label, to_strings(column[:5]))) and _SHORT_LABEL.fullmatch(label):
        return False  # as likely a data row whose other values are missing
    return bool(pc.sum(pc.equal(strip_whitespace(column), label)).as_py() == 1)


@np.errstate(over="ignore", invalid="ignore")  # infinite values have no valid sum
def _has_only_sums(columns: list[CellArray], row_index: int, row: list[str]) -> bool:
    """Return whether all non-empty cells of `row`, at least two, are the sums of their columns."""
    sum_count = 0
    for column, cell in zip(columns, row, strict=False):
        if not cell:
            continue
        values = _to_numbers(column[: row_index + 1])
        if not np.isclose(np.nansum(values[:-1]), values[-1]):
            return False
        sum_count += values[-1] not in values[:-1]
    return sum_count > 1 and row_index > 2

"""A table's schema, which maps column names to converters, and its application to new data."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from ..utils.text import quote
from .cells import (
    CellArray,
    FactorizedColumn,
    is_missing_marker,
    match_regex,
    strip_whitespace,
)
from .converters import (
    CENSORING_SIGN,
    CategoryConverter,
    Converter,
    DateConverter,
    NumberConverter,
    match_known_labels,
    normalize_column_name,
)
from .notes import Notes
from .table import get_column_type
from .type_inference import ColumnParser, ConvertedColumn
from .value_parsing import parse_dates, parse_plain_numbers


def make_unique_names(header: list[str], notes: Notes) -> list[str]:
    """Normalize the column names, name empty ones by position, and number duplicates."""
    normalized_names = list(map(normalize_column_name, header))
    taken_names, counts = set(normalized_names), Counter[str]()
    names = []
    for position, normalized_name in enumerate(normalized_names, start=1):
        name = stem = normalized_name or f"column {position}"
        if counts[stem] or (not normalized_name and stem in taken_names):
            while name in taken_names:
                counts[stem] += 1
                name = f"{stem} ({max(counts[stem], 2)})"
            notes.add_column_note(name, "Duplicate column names were numbered: {}.")
        counts[stem] = counts[stem] or 1
        taken_names.add(name)
        names.append(name)
    return names


def match_name_case(names: list[str], reference_names: Collection[str]) -> list[str]:
    """Replace each name that differs only in case from an absent reference name with that name."""
    absent = {name.casefold(): name for name in sorted({*reference_names} - {*names})}
    return [
        name if name in reference_names else absent.pop(name.casefold(), name) for name in names
    ]


def apply_converter(
    converter: Converter, cells: CellArray, reference: pd.Series, parser: ColumnParser
) -> ConvertedColumn:
    """Convert `cells` with the `converter` of the `like` table's column `reference`.

    The returned converter includes any adaptation to the format of `cells`.
    """
    if isinstance(converter, NumberConverter) and parser.options.decimal:
        converter = replace(converter, decimal=parser.options.decimal)
    if isinstance(cells, np.ndarray) and converter.column_type == get_column_type(cells):
        if isinstance(converter, NumberConverter):
            converter = replace(converter, decimal=".")
        return converter.convert(pd.Series(cells)).to_numpy(), converter
    column = FactorizedColumn.from_cells(cells)
    if isinstance(converter, CategoryConverter):
        return _apply_category_converter(converter, column, reference, parser)
    if converter == NumberConverter() and (parsed := parse_plain_numbers(column.uniques, ".")):
        return column.expand_to_rows(parsed[0]), converter

    uniques = column.get_unique_series()
    is_present = ~is_missing_marker(strip_whitespace(column.uniques))
    values = converter.convert(uniques)
    if (values.isna() & is_present).any():
        fallback = _make_fallback_converter(converter, column, reference, parser.options.decimal)
        fallback_values = fallback.convert(uniques)
        if (fallback_values.isna() & is_present).sum() < (values.isna() & is_present).sum():
            converter, values = fallback, fallback_values
            parser.add_note("The format differs from the first table's in {}.")
    if (is_unparsed := values.isna() & is_present).any():
        parser.add_note(
            f"Text that is not a {converter.column_type} in the first table's format is read as "
            "missing in {}.",
            quote(uniques[is_unparsed].iloc[0]),
            int(column.counts[is_unparsed].sum()),
        )
    return column.expand_to_rows(values.to_numpy()), converter


def _apply_category_converter(
    converter: CategoryConverter,
    column: FactorizedColumn,
    reference: pd.Series,
    parser: ColumnParser,
) -> ConvertedColumn:
    """Convert to a categorical. With `tidy`, map label variants to the `reference` categories."""
    categories, cells = reference.cat.categories.tolist(), column.uniques.to_pylist()
    labels = converter.convert_labels(cells)
    if parser.options.tidy:
        markers = parser.evidence.find_markers([*categories[:300], *filter(None, labels)])
        new_markers = (marker for marker in markers if marker not in categories)
        converter = replace(converter, missing_markers=(*converter.missing_markers, *new_markers))
        labels = converter.convert_labels(cells)
        variants = match_known_labels(labels, categories)
        converter = replace(converter, replacements=converter.replacements | variants)
        labels = [label and variants.get(label, label) for label in labels]
    return column.expand_to_categorical(labels, converter.order), converter


def _make_fallback_converter(
    converter: Converter, column: FactorizedColumn, reference: pd.Series, decimal: str | None
) -> Converter:
    """Allow censored values, swap the decimal mark, or add date formats in the same order."""
    uniques = strip_whitespace(column.uniques)
    if isinstance(converter, NumberConverter):
        if not converter.is_censored and match_regex(uniques, CENSORING_SIGN).any():
            return replace(converter, is_censored=True)
        other_decimal = "," if converter.decimal == "." else "."
        return replace(converter, decimal=decimal or other_decimal)
    if isinstance(converter, DateConverter):
        order = re.search(r"^%([dm]). ?%[dm]", "\n".join(converter.formats), re.MULTILINE)
        inferred = parse_dates(uniques, order and order[1] == "d").converter
        first_year = converter.first_year
        if not converter.has_short_years:  # the century nearest to the first table's dates
            median = reference.dt.year.median()
            first_year = inferred.first_year if np.isnan(median) else int(median) - 50
        return DateConverter(
            tuple(dict.fromkeys(converter.formats + inferred.formats)),
            first_year,
            converter.is_normalized or inferred.is_normalized,
        )
    return converter

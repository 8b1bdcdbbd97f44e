"""Read a column as categories: find its missing value markers, and merge label variants."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import cast

import numpy as np
import pandas as pd

from ..utils.text import quote
from .cells import ALL_MISSING_MARKERS, MISSING_MARKERS, FactorizedColumn
from .converters import CategoryConverter, normalize_label

NoteWriter = Callable[..., None]  # takes a template, an example and a cell count

# Each of these can also be a label.
AMBIGUOUS_MARKERS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", ".")
_REGION = re.compile(r"(?i)eu|eur|europ[ae]|emea|apac|apj|latam|asia\b.*|africa|oceania")
_MAX_MERGED_LABELS = 10_000  # more unique labels are names or free text, not categories
_LABEL_SAMPLE_SIZE = 300


@dataclass(frozen=True)
class MarkerEvidence:
    """What the source reveals about the AMBIGUOUS_MARKERS in one column of labels."""

    numeric_markers: frozenset[str]  # those that the numeric columns use
    is_na_unquoted: bool | None  # None if quoting does not tell
    has_nulls: bool  # the format has a missing value of its own, so it needs no marker

    def find_markers(self, labels: list[str]) -> list[str]:
        """Return the ambiguous markers among `labels` that stand for a missing value."""
        present = [marker for marker in AMBIGUOUS_MARKERS if marker in labels]
        is_missing = dict.fromkeys([*self.numeric_markers, "."], True)
        is_missing["NA"] = "NA" in present and self._is_na_missing(labels)
        return [marker for marker in present if is_missing.get(marker)]

    def _is_na_missing(self, labels: list[str]) -> bool:
        """NA is R's missing value, unless quoting or the other labels show it to be a code."""
        if self.is_na_unquoted is not None:
            return self.is_na_unquoted
        others = {
            label for label in labels[:_LABEL_SAMPLE_SIZE] if label not in ALL_MISSING_MARKERS
        }
        code_count = sum(bool(re.fullmatch("[A-Z]{2}", label)) for label in others)
        if code_count > 1 or any(map(_REGION.fullmatch, others)):
            return False
        is_boolean = {label.lower() for label in others} <= {"true", "false"}
        return "NA" in self.numeric_markers or (bool(others) and (is_boolean or not self.has_nulls))


def parse_labels(
    column: FactorizedColumn,
    order: tuple[str, ...],
    tidy: bool,
    evidence: MarkerEvidence,
    add_note: NoteWriter,
) -> tuple[pd.Categorical, CategoryConverter]:
    """Convert to a categorical. With `tidy`, drop missing markers and merge label variants."""
    cells = column.uniques.to_pylist()
    labels = cast(list[str], CategoryConverter(missing_markers=()).convert_labels(cells))
    if labels != cells and len({cell.strip() for cell in cells}) < len(cells):
        add_note("Labels that differ only in outer spaces are merged in {}.")
    markers = (*MISSING_MARKERS, *evidence.find_markers(labels)) if tidy else ("",)
    is_missing = np.fromiter(map(set(markers).__contains__, labels), bool)
    replacements = {}
    if tidy and len(labels) <= _MAX_MERGED_LABELS:
        counts = column.counts[~is_missing].tolist()
        replacements = _find_replacements([*compress(labels, ~is_missing)], counts, add_note)
    if indices := [index for index in np.flatnonzero(is_missing) if labels[index]]:
        add_note(
            "Markers among the labels are read as missing in {}. Turn tidying off to keep them.",
            quote(labels[indices[0]]),
            int(column.counts[indices].sum()),
        )
    if kept := next(filter({*AMBIGUOUS_MARKERS}.difference(markers).__contains__, labels), None):
        add_note("A label that can mean a missing value stays a category in {}.", quote(kept))
    ordered_labels = CategoryConverter(replacements, markers).convert_labels(order)
    order = tuple(dict.fromkeys(filter(None, ordered_labels)))
    converter = CategoryConverter(replacements, markers, order)
    converted = converter.convert_labels(labels) if replacements or is_missing.any() else labels
    return column.expand_to_categorical(converted, order), converter


def _find_replacements(
    labels: list[str], counts: list[int], add_note: NoteWriter
) -> dict[str, str]:
    """Map labels that differ only in case, width or spacing to their most frequent variant."""
    variants_by_key: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in zip(labels, counts, strict=True):
        variants_by_key[normalize_label(label)][label] += count
    is_boolean = variants_by_key.keys() - {""} <= {"true", "false"}
    replacements: dict[str, str] = {}
    merged_example = unmerged_example = ""
    for key, variants in variants_by_key.items():
        if not key or (len(variants) == 1 and not is_boolean):
            continue
        ranked = sorted(variants, key=lambda label: (-variants[label], label))
        example = " and ".join(map(quote, ranked[:2])) if len(ranked) > 1 else ""
        if example and _is_case_sensitive(key, ranked):
            unmerged_example = unmerged_example or example
        else:
            canonical = key.title() if is_boolean else ranked[0]
            replacements |= {label: canonical for label in ranked if label != canonical}
            merged_example = merged_example or example
    if merged_example:
        add_note(
            "Labels that differ only in case or form are merged in {}. "
            "Turn tidying off to keep them apart.",
            merged_example,
        )
    if unmerged_example:
        template = "Codes that differ only in case or form stay apart in {}."
        add_note(template, unmerged_example)
    return replacements


def _is_case_sensitive(key: str, variants: list[str]) -> bool:
    """Return whether case may carry meaning, as in short codes and the genotypes AA, Aa and aa."""
    if len(key) < 3:
        return key not in ("no", "ok", "ja", "si", "sí")
    return any(
        label not in (label.lower(), label.upper(), label.title(), label.capitalize())
        for label in variants
    )

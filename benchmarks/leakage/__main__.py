"""Run the audit on planted, independent and untouched tables. An interrupted run resumes."""

import argparse
import json
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from core.analysis.compare import compare_criteria
from core.analysis.options import ModelOptions
from core.diagnostics.audit import build_dataset
from core.diagnostics.probe import score_probe
from core.io.read import read_table
from core.preprocessing.dataset import Dataset
from core.preprocessing.options import DatasetOptions
from core.utils.files import write_atomically
from core.utils.validation import SplitlabError

from ..output import print_table
from ..public_tables import (
    CACHE_DIRECTORY,
    TARGET,
    PublicTable,
    load_catalog,
    load_table,
    read_catalog,
)
from .plantings import KINDS, PLANTED, TRUE_GROUP, Planting, add_harmless_columns, anonymize

Record = dict[str, Any]

MIN_INFLATION = 0.1
_MAX_CLASS_COUNT = 26
_SAMPLE_SIZES = (35, 100, 300, 1_000)
_DEPENDENCE_KINDS = {"subjects", "time", "file_order", "oversampled"}
# Its source has a speaker column, and six rows for each speaker and vowel, so it is no control.
_REPEATED_MEASUREMENT_KEYS = {"vowel"}


def load_part(part: str) -> dict[str, PublicTable]:
    """Load the catalog of a part. Tune only on "tuning", which is the evidence's catalog."""
    if part == "tuning":
        return load_catalog()
    return read_catalog(Path(__file__).with_name("set_aside.toml"))


def load_classes(key: str, part: str) -> pd.DataFrame:
    """Load a table, and cut a target that is a measurement into three classes."""
    frame = load_table(key, load_part(part))
    if frame[TARGET].nunique() <= _MAX_CLASS_COUNT:
        return frame
    tertiles = pd.qcut(frame[TARGET].astype(float), 3, labels=False, duplicates="drop")
    return frame.assign(**{TARGET: "class " + tertiles.astype("str")})


def _build(frame: pd.DataFrame, **options: Any) -> Dataset:
    return build_dataset(read_table(frame), TARGET, DatasetOptions(bins="values", **options))


def measure_planting(planting: Planting) -> Record:
    """Measure a planting's inflation, and whether the default folds or a finding expose it."""
    folds = {"group": TRUE_GROUP} if TRUE_GROUP in planting.reference else {"shuffle": True}
    try:
        true_score = score_probe(_build(planting.reference, **folds))
    except SplitlabError:
        return {"inflation": None}  # the planting's few cases are all of one class
    inflation = score_probe(_build(planting.frame, shuffle=True)) - true_score
    if inflation < MIN_INFLATION:
        return {"inflation": inflation}
    dataset, outcome = _build(planting.frame), "corrected"
    # Corrected folds remove at least half of the inflation.
    if dataset.groups is None or score_probe(dataset) - true_score > inflation / 2:
        findings = compare_criteria(dataset, ModelOptions(folds=5, repeats=1)).findings
        is_shown = any(
            finding.kind in _DEPENDENCE_KINDS or f"“{PLANTED}”" in finding.text
            for finding in findings
        )
        outcome = "shown" if is_shown else "missed"
    record = {"inflation": inflation, "outcome": outcome, "folds": dataset.splitter.long_label}
    if dataset.splitter.column == PLANTED:
        name = "timestamp" if dataset.splitter.is_ordered else "patient_id"
        renamed = _build(planting.frame.rename(columns={PLANTED: name}))
        record["is_name_free"] = np.array_equal(renamed.groups, dataset.groups)  # type: ignore[arg-type]
    return record


def iter_records(key: str, part: str, seed: int) -> Iterator[Record]:
    """Yield the untouched table's record, its independent controls', and each planting's."""
    frame, rng = load_classes(key, part), np.random.default_rng([zlib.crc32(key.encode()), seed])
    table = _build(frame).table  # this first run also imports modules, which is not timed
    start = time.perf_counter()
    dataset = build_dataset(table, TARGET, DatasetOptions(bins="values"))
    seconds, label = time.perf_counter() - start, dataset.splitter.long_label
    record = {"kind": "untouched", "rows": len(frame), "folds": label, "seconds": seconds}
    if len(frame) >= 5_000:
        start = time.perf_counter()
        compare_criteria(dataset, ModelOptions())
        record["verdict_seconds"] = time.perf_counter() - start + seconds
    yield record
    base = anonymize(frame, rng)
    sizes = sorted({min(size, len(base)) for size in _SAMPLE_SIZES})
    for control in (*(base[:size] for size in sizes), add_harmless_columns(base, rng)):
        if control[TARGET].nunique() < 2:
            continue  # a small sample has missed the rare class
        dataset = _build(control)
        yield {
            "kind": "repeated" if key in _REPEATED_MEASUREMENT_KEYS else "independent",
            "rows": len(control),
            "folds": dataset.splitter.long_label,
            "has_alternative": dataset.alternative_splitter is not None,
        }
    for kind, (plant, strengths) in KINDS.items():
        for strength in strengths:
            yield {
                "kind": kind,
                "strength": strength,
                **measure_planting(plant(base, strength, rng)),
            }


def print_summary(records: pd.DataFrame) -> None:
    planted = records[records["kind"].isin(KINDS)]
    inflated = planted[planted["inflation"] >= MIN_INFLATION]
    counts = pd.crosstab(inflated["kind"], inflated["outcome"], margins=True)
    print_table(
        f"{len(inflated)} of {len(planted)} plantings inflate the score", counts.reset_index()
    )
    missed = inflated[inflated["outcome"] == "missed"]
    print_table("Missed", missed[["table", "kind", "strength", "inflation", "folds"]].round(2))
    print(f"Same folds under a telling name: {inflated['is_name_free'].value_counts().to_dict()}\n")
    controls = records[records["kind"] == "independent"]
    print(f"Independent tables with a second score: {controls['has_alternative'].sum()}\n")
    for kind in ("independent", "repeated", "untouched"):
        tables = records[records["kind"] == kind]
        changed = tables[~tables["folds"].str.startswith("stratified")]
        title = f"{len(changed)} of {len(tables)} {kind} tables get other folds"
        print_table(title, changed[["table", "rows", "folds"]])
    print_table("Seconds", tables.filter(regex="table|rows|seconds").round(2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=("tuning", "set-aside"), default="set-aside")
    parser.add_argument("--step", type=int, default=1, help="use every n-th table only")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--fresh", action="store_true", help="discard the checkpoint")
    args = parser.parse_args()
    path = CACHE_DIRECTORY / f"leakage-{args.part}-{args.seed}.json"
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    records = json.loads(path.read_text()) if path.exists() and not args.fresh else []
    for key in list(load_part(args.part))[:: args.step]:
        if all(record["table"] != key for record in records):
            records += [
                {"table": key, **record} for record in iter_records(key, args.part, args.seed)
            ]
            write_atomically({path: json.dumps(records).encode()})
    print_summary(pd.DataFrame(records))


if __name__ == "__main__":
    main()

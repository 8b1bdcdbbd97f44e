"""Measure every public table, and replace the packaged evidence once all are measured.

A checkpoint is written after each table, so an interrupted run resumes from there.
"""

from dataclasses import replace

import pandas as pd

from core.analysis.evidence import (
    EVIDENCE_PATH,
    VARIANTS,
    Evidence,
    TableMeasurement,
    get_public_measurements,
    measure_table,
)
from core.diagnostics.audit import build_dataset
from core.io.read import read_table
from core.preprocessing.options import DatasetOptions
from core.reporting.evidence import tabulate_effects, tabulate_models
from core.utils.files import write_atomically
from core.utils.result import to_records

from .output import print_table
from .public_tables import CACHE_DIRECTORY, TARGET, load_catalog, load_table

CHECKPOINT_PATH = CACHE_DIRECTORY / "evidence-checkpoint.csv"


def measure_public_table(key: str) -> TableMeasurement:
    """Measure the catalog's table `key`, and attach its credits."""
    entry, table = load_catalog()[key], read_table(load_table(key))
    dataset = build_dataset(table, TARGET, DatasetOptions(bins="values"))
    measurement = measure_table(entry.title, dataset)
    return replace(measurement, key=key, creators=entry.creators, source=entry.source)


def measure_remaining_tables() -> None:
    """Measure the tables that the checkpoint lacks, then move it to `EVIDENCE_PATH`."""
    CHECKPOINT_PATH.parent.mkdir(exist_ok=True)
    records = to_records(pd.read_csv(CHECKPOINT_PATH)) if CHECKPOINT_PATH.exists() else []
    for key in load_catalog():
        if all(record["key"] != key for record in records):
            records.append(measure_public_table(key).to_record())
            frame = pd.DataFrame(records).drop(columns="is_yours")
            text = frame.to_csv(index=False, float_format="%.6g", lineterminator="\n")
            write_atomically({CHECKPOINT_PATH: text.encode()})
            print(f"{len(records)} of {len(load_catalog())}: {key}", flush=True)
    write_atomically({EVIDENCE_PATH: CHECKPOINT_PATH.read_bytes()})
    CHECKPOINT_PATH.unlink()


def print_summary() -> None:
    evidence = Evidence(get_public_measurements())
    print_table("By model", tabulate_models(evidence))
    print_table("What the difference depends on", tabulate_effects(evidence, list(VARIANTS)))


if __name__ == "__main__":
    measure_remaining_tables()
    print_summary()

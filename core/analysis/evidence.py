"""Entropy minus Gini across real tables, and the factors that this difference depends on."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ..impurity import CRITERIA
from ..io.bundled import DATA_DIRECTORY, load_catalog
from ..model_selection.evaluator import Evaluator
from ..model_selection.intervals import Estimate
from ..preprocessing.dataset import Dataset
from ..preprocessing.options import DatasetOptions
from ..utils.result import Result, to_records
from ..utils.validation import SplitlabError, match_name
from .class_metrics import compute_imbalance_ratio
from .cv_results import cross_validate_criteria
from .disagreement import count_disagreements, fit_tree_pair
from .effects import DifferenceSummary, Effect
from .options import ModelOptions
from .timing import time_models

EVIDENCE_PATH = DATA_DIRECTORY / "evidence.csv"
MAX_MEASURED_ROWS = 2000
# Each tree differs from "tree" in one option. The forest is the default one, which may decide by
# argmax(probability / prior).
VARIANTS = {
    "tree": ModelOptions(class_weight=None),
    "weighted_tree": ModelOptions(class_weight="balanced"),
    "pruned_tree": ModelOptions(model="pruned_tree", class_weight=None),
    "forest": ModelOptions(model="forest"),
}
# Paired factors: a variant against "tree", on the same tables.
FACTOR_VARIANTS = {"model": "forest", "pruning": "pruned_tree", "weights": "weighted_tree"}
# Unpaired factors: the tables whose attribute reaches the minimum, against the rest.
FACTOR_THRESHOLDS = {
    "classes": ("n_classes", 3),
    "imbalance": ("imbalance_ratio", 5),
    "size": ("row_count", 500),
}
# The attributes that have a different name in evidence.csv and in `Evidence.to_dict`.
_COLUMN_NAMES = {"full_row_count": "whole_rows", "row_count": "rows", "n_classes": "classes"}


@dataclass(frozen=True, kw_only=True)
class TableMeasurement:
    """The results on one table. All values but `full_row_count` describe the measured sample.

    `differences` holds entropy minus Gini by variant, and `gini` and `entropy` are the scores of
    the variant "tree". `time_ratio` and `disagreement` are those of unlimited trees.
    """

    table: str
    key: str | None = None
    is_yours: bool = False
    full_row_count: int
    row_count: int
    n_classes: int
    rarest_share: float
    imbalance_ratio: float
    folding: str
    gini: float
    entropy: float
    differences: dict[str, Estimate]
    time_ratio: float
    disagreement: float
    creators: str | None = None
    source: str | None = None

    @property
    def metadata(self) -> dict[str, Any]:
        """Every attribute but `differences`, by column name."""
        items = vars(self).items()
        return {_COLUMN_NAMES.get(key, key): value for key, value in items if key != "differences"}

    def to_record(self) -> dict[str, Any]:
        """Serialize each estimate by its fields, so that its interval is recomputed on loading."""
        return self.metadata | {
            f"{variant}.{name}": value
            for variant, estimate in self.differences.items()
            for name, value in asdict(estimate).items()
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "TableMeasurement":
        differences = {
            variant: Estimate(*(record[f"{variant}.{field.name}"] for field in fields(Estimate)))
            for variant in VARIANTS
        }
        attributes = {column: name for name, column in _COLUMN_NAMES.items()}
        values = {attributes.get(key, key): record[key] for key in record if "." not in key}
        return cls(**values, differences=differences)


def measure_table(title: str, dataset: Dataset, *, is_yours: bool = False) -> TableMeasurement:
    """Cross-validate every variant on at most `MAX_MEASURED_ROWS` rows of `dataset`."""
    sample, tree_options = dataset.limit_rows(MAX_MEASURED_ROWS), VARIANTS["tree"]
    evaluator = Evaluator.from_dataset(sample, tree_options.cv_options)
    results = {
        variant: cross_validate_criteria(sample, options, evaluator)
        for variant, options in VARIANTS.items()
    }
    scores = results["tree"].compute_scores()
    unlimited = {criterion: tree_options.make_spec(criterion) for criterion in CRITERIA}
    return TableMeasurement(
        table=title,
        key=find_public_key(dataset) if is_yours else None,
        is_yours=is_yours,
        full_row_count=dataset.full.row_count,
        row_count=sample.row_count,
        n_classes=len(sample.classes),
        rarest_share=float(sample.class_sizes.min() / sample.row_count),
        imbalance_ratio=compute_imbalance_ratio(sample),
        folding=evaluator.cv.splitter.kind,
        gini=scores["gini"],
        entropy=scores["entropy"],
        differences={variant: result.estimate_difference() for variant, result in results.items()},
        time_ratio=time_models(sample, unlimited, growth=False, seconds=0.2).get_ratio().value,
        disagreement=count_disagreements(fit_tree_pair(sample, unlimited.values())).rate,
    )


@cache
def load_measurements() -> dict[str, TableMeasurement]:
    """Load the measurements of the public tables, written by `make evidence`, by key."""
    records = to_records(pd.read_csv(EVIDENCE_PATH))
    return {record["key"]: TableMeasurement.from_record(record) for record in records}


def find_public_key(dataset: Dataset) -> str | None:
    """Return the key of the measured bundled table that `dataset` is, with default options."""
    table = dataset.table
    if dataset.options != DatasetOptions() or table.overrides:
        return None
    for key, entry in load_catalog().items():
        if (entry.target, entry.rows) == (dataset.target, len(table.frame)):
            digest = hashlib.sha256((DATA_DIRECTORY / entry.file).read_bytes()).hexdigest()
            if digest == table.digest and key in load_measurements():
                return key
    return None


def get_public_measurements(keys: Sequence[str] | None = None) -> tuple[TableMeasurement, ...]:
    """Return the stored measurements for `keys`, without duplicates; all of them by default."""
    stored = load_measurements()
    requested = stored if keys is None else [keys] if isinstance(keys, str) else keys
    matches = [match_name(key, stored, "measured table", parameter="tables") for key in requested]
    if not matches:
        raise SplitlabError("tables=[] is invalid: name at least one table, or leave it unset.")
    return tuple(stored[key] for key in dict.fromkeys(matches))


@dataclass(frozen=True, eq=False, repr=False)
class Evidence(Result):
    """Entropy minus Gini in balanced accuracy on many tables, as returned by `evidence`.

    `to_frame()` has one row per table, with yours first. `to_dict()` has the keys `tables`,
    `overall`, `imbalanced`, `models` and `effects`.

    Attributes
    ----------
    public : tuple of TableMeasurement
        The stored results of the public tables.
    yours : TableMeasurement or None
        The results of your table. Summaries exclude it, since it may duplicate a public one.
    overall, imbalanced : DifferenceSummary
        The `mean`, `interval`, `median` and `p_value` for an unweighted tree, on all public tables
        and on those with an imbalance ratio of at least 5.

    Examples
    --------
    >>> import splitlab
    >>> splitlab.evidence(tables=["iris", "zoo"]).to_frame()["key"].tolist()
    ['iris', 'zoo']
    """

    public: tuple[TableMeasurement, ...]
    yours: TableMeasurement | None = None

    @property
    def measurements(self) -> tuple[TableMeasurement, ...]:
        """Each table once, with yours first. It has a `key` only if it is a public table."""
        if not (yours := self.yours):
            return self.public
        return (yours, *(table for table in self.public if not yours.key or table.key != yours.key))

    @property
    def overall(self) -> DifferenceSummary:
        return self.summarize_variant("tree")

    @property
    def imbalanced(self) -> DifferenceSummary:
        differences, _ = self.partition_differences("imbalance", "tree")
        return DifferenceSummary.from_differences(differences)

    @property
    def tree_forest_agreement(self) -> tuple[int, int]:
        """The count of tables where tree and forest favor one criterion, and where neither ties."""
        signs = np.sign(self.get_differences("tree")) * np.sign(self.get_differences("forest"))
        return int((signs > 0).sum()), int(np.count_nonzero(signs))

    def get_differences(self, variant: str) -> list[float]:
        return [measurement.differences[variant].value for measurement in self.public]

    def summarize_variant(self, variant: str) -> DifferenceSummary:
        return DifferenceSummary.from_differences(self.get_differences(variant))

    def count_significant_wins(self, variant: str) -> dict[str, int]:
        """Count, for each criterion, the tables that it wins with an interval that excludes 0."""
        signs = [measurement.differences[variant].sign for measurement in self.public]
        return {"gini": signs.count(-1), "entropy": signs.count(1)}

    def partition_differences(self, factor: str, variant: str) -> tuple[list[float], list[float]]:
        """Return the differences of the tables that reach the factor's threshold, and the rest."""
        attribute, minimum = FACTOR_THRESHOLDS[factor]
        above, below = list[float](), list[float]()
        for measurement in self.public:
            group = above if getattr(measurement, attribute) >= minimum else below
            group.append(measurement.differences[variant].value)
        return above, below

    def estimate_effect(self, factor: str, variant: str = "tree") -> Effect | None:
        """Estimate what `factor` adds to the difference. Paired factors ignore `variant`."""
        if factor in FACTOR_THRESHOLDS:
            return Effect.from_differences(*self.partition_differences(factor, variant))
        changed, baseline = map(self.get_differences, (FACTOR_VARIANTS[factor], "tree"))
        return Effect.from_differences(np.subtract(changed, baseline).tolist())

    def get_min_median_max(self, attribute: str) -> tuple[float, float, float]:
        values = [getattr(measurement, attribute) for measurement in self.public]
        minimum, median, maximum = np.quantile(values, [0, 0.5, 1]).tolist()
        return minimum, median, maximum

    def to_frame(self) -> pd.DataFrame:
        records = []
        for measurement in self.measurements:
            record = measurement.metadata
            for variant, estimate in measurement.differences.items():
                prefix = "" if variant == "tree" else f"{variant}_"
                record[f"{prefix}difference"] = estimate.value
                record[f"{prefix}low"], record[f"{prefix}high"] = estimate.interval
            records.append(record)
        return pd.DataFrame(records)

    def to_dict(self) -> dict[str, Any]:
        factors = [*FACTOR_VARIANTS, *FACTOR_THRESHOLDS]
        effects = {factor: self.estimate_effect(factor) for factor in factors}
        return {
            "tables": to_records(self.to_frame()),
            "overall": self.overall.to_dict(),
            "imbalanced": self.imbalanced.to_dict(),
            "models": {variant: self.summarize_variant(variant).to_dict() for variant in VARIANTS},
            "effects": {factor: effect and effect.to_dict() for factor, effect in effects.items()},
        }

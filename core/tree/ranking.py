"""Every column ranked by the gain of its best split under both criteria."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..impurity import (
    CRITERIA,
    TOLERANCE,
    Criterion,
    compute_chance_gini_gain,
    compute_gain,
    compute_gain_ratio,
    compute_impurity,
)
from ..io.table import get_column_type
from ..preprocessing.dataset import Dataset
from ..preprocessing.feature_selection import IDENTIFIER
from ..preprocessing.weights import ClassWeight, compute_class_weights
from ..utils.arrays import IntArray
from ..utils.parallel import run_tasks
from ..utils.result import Result
from ..utils.validation import SplitlabError
from .conditions import DecisionPath, SplitCondition
from .split_search import (
    ColumnSplit,
    NodeSamples,
    count_by_value,
    find_binary_splits,
    score_multiway_split,
)

SplitType = Literal["binary", "multiway"]


@dataclass(frozen=True)
class ColumnGain:
    """The best split of a column under one criterion.

    `relative_gain` is the gain over the parent impurity. `counts` has the shape (class, branch).
    A multiway split has no `condition`. `tie_count` is the number of other conditions on the
    column with the same gain.
    """

    rule: str
    gain: float
    relative_gain: float
    child_impurity: float
    gain_ratio: float
    chance_gain: float | None
    condition: SplitCondition | None
    counts: IntArray
    tie_count: int

    @property
    def is_multiway(self) -> bool:
        return self.condition is None and self.counts.shape[1] > 1

    def to_dict(self) -> dict[str, Any]:
        return {
            "gain": self.gain,
            "rule": self.rule,
            "share": self.relative_gain,
            "child_impurity": self.child_impurity,
            "gain_ratio": self.gain_ratio,
            "chance": self.chance_gain,
        }


@dataclass(frozen=True)
class Branch:
    """One branch of a split: the step that it adds to a decision path, and its class counts."""

    name: str
    path_step: tuple[SplitCondition, bool]
    counts: IntArray


def make_binary_branches(condition: SplitCondition, counts: IntArray) -> list[Branch]:
    """Make the true and the false branch from `counts` of shape (class, branch)."""
    return [
        Branch(condition.describe(outcome), (condition, outcome), counts[:, index])
        for index, outcome in enumerate((True, False))
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    """The best split of every column under both criteria, as returned by `rank_features`.

    `to_frame()` has one row per column. `to_dict()` has the keys `split`, `classes`, `parent`,
    `features` and `notes`.

    Attributes
    ----------
    split : {"binary", "multiway"}
        How categorical columns are split.
    parent : dict of str to float
        The impurity before the split, by criterion.
    gains : dict of str to dict
        The best split by column and criterion, in descending order of relative gain.
    ranks : dict of str to dict
        The rank of each feature by criterion, from 1. Equal gains have equal ranks, and excluded
        columns have none.

    Examples
    --------
    >>> import splitlab
    >>> ranking = splitlab.rank_features(splitlab.bundled_table("cricket"), "play")
    >>> round(ranking.parent["entropy"], 3)
    0.94
    """

    dataset: Dataset
    split: SplitType
    path: DecisionPath
    frame: pd.DataFrame
    node: NodeSamples
    gains: dict[str, dict[Criterion, ColumnGain]]
    parent: dict[Criterion, float]
    ranks: dict[Criterion, dict[str, int]]

    @property
    def is_weighted(self) -> bool:
        return bool((self.node.class_weights != 1).any())

    @cached_property
    def _rank_counts(self) -> dict[Criterion, Counter[int]]:
        return {criterion: Counter(ranks.values()) for criterion, ranks in self.ranks.items()}

    def is_tied(self, column: str, criterion: Criterion) -> bool:
        """Return whether another feature has the same rank as `column`."""
        return self._rank_counts[criterion][self.ranks[criterion][column]] > 1

    def get_best_columns(self, criterion: Criterion) -> list[str]:
        """Return the features of rank 1, or none if no gain is positive."""
        names = (name for name, rank in self.ranks[criterion].items() if rank == 1)
        return sorted(name for name in names if self.gains[name][criterion].gain > 0)

    def choose_best_columns(self) -> dict[Criterion, str]:
        """Choose a best feature per criterion, the same one if possible; none without a gain."""
        best = {criterion: self.get_best_columns(criterion) for criterion in CRITERIA}
        if not all(best.values()):
            return {}
        common = [name for name in best["gini"] if name in best["entropy"]]
        return {criterion: (common or names)[0] for criterion, names in best.items()}

    def get_branches(
        self, column: str, criterion: Criterion, max_branches: int = 200
    ) -> list[Branch]:
        """Return the branches of the best split of `column`, at most the `max_branches` largest."""
        best = self.gains[column][criterion]
        if best.condition:
            return make_binary_branches(best.condition, best.counts)
        if not best.is_multiway:
            return []
        counts, get_condition = count_by_value(self.frame[column], self.node)
        branches = []
        for index in np.sort(np.argsort(-counts[:, 0].sum(axis=0), kind="stable")[:max_branches]):
            condition = get_condition(index)
            branches.append(Branch(condition.describe(), (condition, True), counts[:, 0, index]))
        return branches

    def to_dict(self) -> dict[str, Any]:
        return {
            "split": self.split,
            "classes": dict(zip(self.dataset.classes, self.node.class_sizes.tolist(), strict=True)),
            "parent": self.parent,
            "features": [
                {"name": name, "left_out": self.dataset.excluded_columns.get(name)}
                | {criterion: self._redact_gain(name, gain) for criterion, gain in gains.items()}
                for name, gains in self.gains.items()
            ],
            "notes": [*self.dataset.table.shareable_notes, *self.dataset.row_notes],
        }

    def _redact_gain(self, column: str, gain: ColumnGain) -> dict[str, Any]:
        """Serialize `gain` without a category of an excluded column, which may be personal data."""
        is_excluded = column in self.dataset.excluded_columns
        if is_excluded and gain.condition and gain.condition.operator == "is":
            return gain.to_dict() | {"rule": "one value against the rest"}
        return gain.to_dict()

    def to_frame(self) -> pd.DataFrame:
        records, excluded_columns = [], self.dataset.excluded_columns
        for name, gains in self.gains.items():
            record: dict[str, Any] = {"name": name, "left_out": excluded_columns.get(name)}
            for criterion, gain in gains.items():
                record[f"{criterion}_rank"] = self.ranks[criterion].get(name)
                record |= {f"{criterion}_{key}": value for key, value in gain.to_dict().items()}
            records.append(record)
        rank_dtypes = {f"{criterion}_rank": "Int64" for criterion in CRITERIA}
        return pd.DataFrame(records).astype(rank_dtypes)


def rank_columns(
    dataset: Dataset,
    split: SplitType = "binary",
    *,
    path: DecisionPath = (),
    chance: bool = False,
    min_samples_leaf: int = 1,
    class_weight: ClassWeight = None,
    seed: int = 0,
) -> Ranking:
    """Rank all columns on the rows that satisfy `path`; `chance` adds a permutation baseline."""
    if split not in ("binary", "multiway"):
        raise SplitlabError(f"split={split!r} is invalid: use 'binary' or 'multiway'.")
    names = [name for name in dataset.frame.columns if name != dataset.target]
    if not names:
        raise SplitlabError(
            f"The target “{dataset.target}” is the only column. Check the separator."
        )
    frame, y, n_classes = dataset.frame, dataset.y, len(dataset.classes)
    for condition, outcome in path:
        mask = condition.evaluate(frame) == outcome
        frame, y = frame[mask], y[mask]
    if not len(y):
        raise SplitlabError("The selected branch has no rows. Go back to the root.")
    # Between 2 and 50 permutations: fewer for a larger search.
    n_permutations = int(np.clip(4e6 // (len(y) * len(names) * n_classes), 2, 50)) if chance else 0
    node = NodeSamples(
        labelings=_make_labelings(y, n_permutations, seed),
        class_sizes=np.bincount(y, minlength=n_classes),
        class_weights=compute_class_weights(dataset.class_sizes, class_weight),
        min_samples_leaf=min_samples_leaf,
    )
    is_multiway = split == "multiway"
    tasks = [(frame[name], is_multiway and _has_multiway_split(dataset, name)) for name in names]
    results = run_tasks(
        "Ranking columns",
        _compute_column_gains,
        node,
        tasks,
        rows_per_task=len(y),
        serial=node.labelings.size < 20_000,
    )
    gains = dict(sorted(zip(names, results, strict=True), key=_get_sort_key))
    parent, ranks, weighted_sizes = {}, {}, node.class_sizes * node.class_weights
    for criterion in CRITERIA:
        parent[criterion] = float(compute_impurity(weighted_sizes, criterion))
        feature_gains = {name: gains[name][criterion].gain for name in dataset.features}
        ranks[criterion] = _rank_gains(feature_gains)
    return Ranking(dataset, split, path, frame, node, gains, parent, ranks)


def _has_multiway_split(dataset: Dataset, column: str) -> bool:
    """Return whether a multiway split applies: to categories, and to identifiers of any type."""
    is_identifier = dataset.excluded_columns.get(column) == IDENTIFIER
    return is_identifier or get_column_type(dataset.frame[column]) == "category"


def _make_labelings(y: IntArray, n_permutations: int, seed: int) -> IntArray:
    """Stack the true labels and `n_permutations` random permutations of them."""
    labelings = np.tile(y.astype(np.uint8), (1 + n_permutations, 1))
    labelings[1:] = np.random.default_rng(seed).permuted(labelings[1:], axis=1)
    return labelings


def _get_sort_key(item: tuple[str, dict[Criterion, ColumnGain]]) -> tuple[float, str]:
    """Order columns by descending sum of both relative gains, then by name."""
    name, gains = item
    return -round(gains["gini"].relative_gain + gains["entropy"].relative_gain, 9), name


def _rank_gains(gains: dict[str, float]) -> dict[str, int]:
    """Rank from 1 in descending order; gains within `TOLERANCE` get the same rank."""
    values = np.array(list(gains.values()))
    greater_counts = len(values) - np.sort(values).searchsorted(values + TOLERANCE, side="right")
    return dict(zip(gains, (greater_counts + 1).tolist(), strict=True))


def _compute_column_gains(
    node: NodeSamples, task: tuple[pd.Series, bool]
) -> dict[Criterion, ColumnGain]:
    column, is_multiway = task
    splits = (score_multiway_split if is_multiway else find_binary_splits)(column, node)
    return {
        criterion: _make_column_gain(split, criterion, str(column.name), node)
        for criterion, split in splits.items()
    }


def _make_column_gain(
    split: ColumnSplit, criterion: Criterion, column: str, node: NodeSamples
) -> ColumnGain:
    weighted = split.counts * node.class_weights[:, None]
    parent_impurity = float(compute_impurity(weighted.sum(axis=1), criterion))
    gain, branch_count = float(compute_gain(weighted, criterion)), split.counts.shape[1]
    rule = f"a branch for each {column} ({branch_count:,})" if branch_count > 1 else "no split"
    chance_gain = None
    if len(node.labelings) > 1:
        chance_gain = max(parent_impurity - float(split.child_impurities[1:].mean()), 0.0)
        if criterion == "gini" and split.condition is None and (node.class_weights == 1).all():
            row_count = int(node.class_sizes.sum())
            chance_gain = compute_chance_gini_gain(parent_impurity, branch_count, row_count)
    return ColumnGain(
        rule=split.condition.describe() if split.condition else rule,
        gain=gain,
        relative_gain=gain / parent_impurity if parent_impurity else 0.0,
        child_impurity=max(parent_impurity - gain, 0.0),
        gain_ratio=float(compute_gain_ratio(weighted, criterion)),
        chance_gain=chance_gain,
        condition=split.condition,
        counts=split.counts,
        tie_count=split.tie_count,
    )

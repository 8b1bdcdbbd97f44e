"""Both criteria along a sweep over the focus class's share of the training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..impurity import CRITERIA, Criterion
from ..metrics.base import Metric
from ..metrics.confusion import compute_one_vs_rest_balanced_accuracy
from ..metrics.registry import BALANCED_ACCURACY
from ..model_selection.intervals import Estimate
from ..model_selection.splits import CrossValidation
from ..model_selection.tuning import estimate_improvement, evaluate_candidates, tune_candidates
from ..preprocessing.dataset import Dataset
from ..preprocessing.weights import ClassWeight
from ..utils.arrays import BoolArray, IntArray
from ..utils.result import Result, to_records
from ..utils.text import quote
from ..utils.validation import SplitlabError
from .class_metrics import compute_imbalance_ratio, is_accuracy_misleading, make_class_table
from .options import ModelOptions
from .split_budget import select_tuning_splits
from .verdict import Verdict, get_cv_verdict

_SHARES = (0.3, 0.2, 0.1, 0.05, 0.02, 0.01)
_MIN_TRAINING_ROWS = 3
_MIN_CLASS_SIZE = 2 * _MIN_TRAINING_ROWS
_MAX_REPEATS = 2
# Two shares count as one point if the smaller exceeds this fraction of the larger.
_MAX_SHARE_RATIO = 0.8


@dataclass(frozen=True)
class SweepPoint:
    """The scores at one share and one class weighting.

    The row counts are means over the training folds. `weights_gain` is the improvement from
    balanced weights at this share, averaged over the criteria.
    """

    share: float
    class_weight: ClassWeight
    focus_row_count: float
    other_row_count: float
    scores: dict[Criterion, float]
    difference: Estimate
    weights_gain: Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Imbalance(Result):
    """The sweep over one class's share of the training rows, as returned by `imbalance`.

    Scores are the one-vs-rest balanced accuracy of the focus class. `to_frame()` has one row per
    share and class weighting. `to_dict()` has the attributes below, and `imbalance_ratio`,
    `accuracy_flatters`, `classes`, `model` and `max_depth`.

    Attributes
    ----------
    focus_class : str
        The class whose share is varied, by undersampling the training rows only.
    own_share : float
        Its share of the rows in use.
    weights_gain : Estimate
        What balancing the classes gains on the table as it is, in the verdict's metric. It equals
        the `weights_gain` of `compare`, and the lever "class_weight".
    points : tuple of SweepPoint
        The `scores` at each `share` and `class_weight`. They come from the splits that tuning
        uses, so at `own_share` they can differ slightly from the verdict's.
    rare_shares : tuple of float
        The lower half of the shares, if below `own_share`; else `own_share` alone. Effects are
        means over these, so that no one point decides.
    entropy_effect, weighted_entropy_effect : Estimate
        Entropy minus Gini without and with balanced weights, as `value` and `interval`.
    weight_effect : Estimate
        The improvement from balanced weights, averaged over the criteria. For a forest under
        class_weight="auto", "balanced" means the prior-corrected decision.
    winner : {"gini", "entropy"} or None
        The better criterion without weights; None if the interval contains 0.
    """

    verdict: Verdict
    focus_class: str
    own_share: float
    weights_gain: Estimate
    points: tuple[SweepPoint, ...]
    rare_shares: tuple[float, ...]
    entropy_effect: Estimate
    weighted_entropy_effect: Estimate
    weight_effect: Estimate

    @property
    def winner(self) -> Criterion | None:
        sign = self.entropy_effect.sign
        return "entropy" if sign > 0 else "gini" if sign < 0 else None

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "share": point.share,
                "class_weight": point.class_weight or "none",
                "class_rows": point.focus_row_count,
                "other_rows": point.other_row_count,
                "gini": point.scores["gini"],
                "entropy": point.scores["entropy"],
                "difference": point.difference.value,
                "low": point.difference.interval[0],
                "high": point.difference.interval[1],
                "weights_gain": point.weights_gain.value,
            }
            for point in self.points
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "focus_class": self.focus_class,
            "imbalance_ratio": compute_imbalance_ratio(self.verdict.dataset.full),
            "accuracy_flatters": is_accuracy_misleading(self.verdict),
            "classes": to_records(make_class_table(self.verdict)),
            "model": self.verdict.model,
            "max_depth": self.verdict.max_depth,
            "own_share": self.own_share,
            "weights_gain": self.weights_gain.value,
            "rare_shares": list(self.rare_shares),
            "winner": self.winner,
            **{
                name: {"difference": effect.value, "interval": list(effect.interval)}
                for name, effect in vars(self).items()
                if name.endswith("_effect")
            },
            "points": to_records(self.to_frame()),
        }


def sweep_imbalance(verdict: Verdict, focus_class: str | None = None) -> Imbalance:
    """Tune both criteria at each share, with and without weights, whatever the verdict's own."""
    verdict = get_cv_verdict(verdict)
    dataset, options, results = verdict.dataset, verdict.settings, verdict.details.results
    focus_index = get_focus_index(dataset, options, focus_class)
    is_focus, space = dataset.y == focus_index, options.make_weighting_space()
    metric: Metric = replace(
        BALANCED_ACCURACY, formula=compute_one_vs_rest_balanced_accuracy, focus_index=focus_index
    )
    if has_sweep_metric(verdict):
        # The point without undersampling is then the verdict's own tuning.
        metric = verdict.metric
    own_evaluator = select_tuning_splits(results.evaluator, options, metric)
    sweep_evaluator = own_evaluator.limit_repeats(
        1 if options.spec_class.is_ensemble else _MAX_REPEATS
    )
    own_share = int(is_focus.sum()) / dataset.row_count
    shares = _choose_shares(dataset, focus_index, sweep_evaluator.cv)
    points, evaluations = [], {}
    for share in shares:
        evaluator = own_evaluator
        if share != own_share:
            undersampled = _undersample_cv(sweep_evaluator.cv, is_focus, share, options.seed)
            evaluator = sweep_evaluator.replace_cv(undersampled)
        cv = evaluator.cv
        other_row_count, focus_row_count = _count_training_rows(cv, is_focus).mean(axis=0)
        candidates = tune_candidates(evaluator, space, metric)
        evaluations[share] = plain, balanced = evaluate_candidates(evaluator, candidates)
        weights_gain = estimate_improvement(metric, cv, [*plain.values()], [*balanced.values()])
        for pair in (plain, balanced):
            point = SweepPoint(
                share=share,
                class_weight="balanced" if pair is balanced else None,
                focus_row_count=focus_row_count,
                other_row_count=other_row_count,
                scores={criterion: pair[criterion].score(metric) for criterion in CRITERIA},
                difference=estimate_improvement(metric, cv, [pair["gini"]], [pair["entropy"]]),
                weights_gain=weights_gain,
            )
            points.append(point)
    rare_shares = [share for share in shares[len(shares) // 2 :] if share < own_share]
    cv = (sweep_evaluator if rare_shares else own_evaluator).cv
    rare_shares = rare_shares or [own_share]
    gini, entropy, weighted_gini, weighted_entropy = (
        [evaluations[share][weighting_index][criterion] for share in rare_shares]
        for weighting_index in (0, 1)
        for criterion in CRITERIA
    )
    unweighted, weighted = gini + entropy, weighted_gini + weighted_entropy
    return Imbalance(
        verdict=verdict,
        focus_class=dataset.classes[focus_index],
        own_share=own_share,
        weights_gain=results.measure_weighting_gain(),
        points=tuple(sorted(points, key=lambda point: point.class_weight is not None)),
        rare_shares=tuple(rare_shares),
        entropy_effect=estimate_improvement(metric, cv, gini, entropy),
        weighted_entropy_effect=estimate_improvement(metric, cv, weighted_gini, weighted_entropy),
        weight_effect=estimate_improvement(metric, cv, unweighted, weighted),
    )


def has_sweep_metric(verdict: Verdict) -> bool:
    """Return whether the verdict's metric equals one-vs-rest balanced accuracy."""
    return len(verdict.dataset.classes) == 2 and verdict.metric.name == BALANCED_ACCURACY.name


def get_focus_index(dataset: Dataset, options: ModelOptions, name: str | None = None) -> int:
    """Return the index of `name`, of `focus_class`, or of the rarest class that a sweep can use."""
    name, sizes = name or options.focus_class, dataset.full.class_sizes
    if name or sizes.max() < _MIN_CLASS_SIZE:
        return dataset.get_class_index(name)
    return int(np.where(sizes < _MIN_CLASS_SIZE, np.inf, sizes).argmin())


def _count_training_rows(cv: CrossValidation, is_focus: BoolArray) -> IntArray:
    """Count the other rows and the focus rows in each training fold of the first repeat."""
    splits = cv.splits[: cv.n_splits]
    return np.array([np.bincount(is_focus[split.train_mask], minlength=2) for split in splits])


def _choose_shares(dataset: Dataset, focus_index: int, cv: CrossValidation) -> list[float]:
    """Return the feasible shares in descending order, including the table's own; raise if none."""
    class_size, row_count = int(dataset.class_sizes[focus_index]), dataset.row_count
    if class_size < _MIN_CLASS_SIZE:
        raise SplitlabError(
            f"focus_class={dataset.classes[focus_index]!r} is too small: it has {class_size:,} of "
            f"{row_count:,} rows. The sweep needs at least {_MIN_CLASS_SIZE} rows of the class. "
            "Choose a larger class, or a larger table."
        )
    is_focus, name = dataset.y == focus_index, quote(dataset.classes[focus_index])
    counts = _count_training_rows(cv, is_focus)
    for is_absent, problem in (
        (counts[:, 1] == 0, f"no training rows of {name}"),
        (counts[:, 0] == 0, f"only training rows of {name}"),
    ):
        if is_absent.any():
            raise SplitlabError(
                f"The share of {name} cannot be varied: {is_absent.sum()} of {len(counts)} folds "
                f"have {problem}. Choose another class, or another cross-validation."
            )
    if not any(is_focus[split.test_indices].any() for split in cv.splits):
        raise SplitlabError(
            f"{name} cannot be scored: it is in no test fold. Choose another class, or another "
            "cross-validation."
        )
    other_count, focus_count = counts.mean(axis=0).astype(int).tolist()
    own_share, balanced_share = class_size / row_count, 1 / len(dataset.classes)
    lower_shares = [share for share in _SHARES if share < _MAX_SHARE_RATIO * balanced_share]
    shares = [
        share
        for share in (balanced_share, *(lower_shares or [balanced_share / 2]))
        if not _MAX_SHARE_RATIO < share / own_share < 1 / _MAX_SHARE_RATIO
        and _compute_sample_sizes(share, focus_count, other_count)[0] >= _MIN_TRAINING_ROWS
    ]
    return sorted([own_share, *shares], reverse=True)


def _compute_sample_sizes(share: float, focus_count: int, other_count: int) -> tuple[int, int]:
    """Return the largest focus and other row counts that give `share` without oversampling."""
    if focus_count > share * (focus_count + other_count):
        return round(other_count * share / (1 - share)), other_count
    return focus_count, min(round(focus_count * (1 - share) / share), other_count)


def undersample(
    is_focus: BoolArray, train_mask: BoolArray, share: float, seed: tuple[int, ...]
) -> BoolArray:
    """Return the mask of a subset of `train_mask` in which the focus class has `share`.

    With one seed, the focus rows at different shares are nested, which keeps the curves smooth.
    """
    order = np.random.default_rng(seed).permutation(np.flatnonzero(train_mask))
    focus_indices, other_indices = order[is_focus[order]], order[~is_focus[order]]
    sizes = _compute_sample_sizes(share, len(focus_indices), len(other_indices))
    mask = np.zeros(len(train_mask), dtype=bool)
    for indices, size in zip((focus_indices, other_indices), sizes, strict=True):
        mask[indices[: max(size, 1)]] = True
    return mask


def _undersample_cv(
    cv: CrossValidation, is_focus: BoolArray, share: float, seed: int
) -> CrossValidation:
    """Undersample the training rows of every split; the test rows stay the same."""
    splits = (
        split.replace_train_mask(
            undersample(is_focus, split.train_mask, share, (seed + split.repeat_index, fold_index))
        )
        for repeat in cv.group_by_repeat(cv.splits)
        for fold_index, split in enumerate(repeat)
    )
    return replace(cv, splits=tuple(splits))

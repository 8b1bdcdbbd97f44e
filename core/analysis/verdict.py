"""The verdict: Gini, entropy, or it does not matter."""

import math
import warnings
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from ..diagnostics.findings import Finding
from ..estimators.inspection import format_estimator, wrap_errors
from ..estimators.user import UserEstimatorSpec
from ..impurity import Criterion
from ..io.read import TableSource
from ..io.table import Table
from ..metrics.base import Metric
from ..model_selection.intervals import CorrectedTTest, Estimate
from ..preprocessing.dataset import Dataset
from ..preprocessing.feature_selection import BY_USER
from ..preprocessing.new_rows import NewRows, make_prediction_frame, read_new_rows
from ..utils.result import Result
from ..utils.warning_filters import suppress_small_class_warnings
from .curves import TuningCurves
from .cv_results import CVResults
from .decision import Outcome
from .options import ModelOptions


@dataclass(frozen=True, eq=False)
class VerdictDetails:
    """What reports and other studies need of a verdict, beyond its documented attributes.

    `advantage` is positive where entropy is better. A verdict on `test_rows` also holds the
    `cv_verdict` that tuned its models. `limitation` names what most limits the interval's
    precision, such as "only 3 groups"; if `is_uninformative`, the interval spans half the metric's
    range each way. `blocked` and `data_findings` let another threshold be applied without a fit.
    """

    results: CVResults
    curves: TuningCurves
    advantage: Estimate
    wins_only_shuffled: bool
    limitation: str
    is_uninformative: bool
    blocked: CVResults | None = None
    data_findings: tuple[Finding, ...] = ()
    test_rows: NewRows | None = None
    cv_verdict: "Verdict | None" = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Verdict(Result):
    """The answer of `compare`. Scores are fractions, and dictionaries are keyed by criterion.

    Attributes
    ----------
    outcome : {"gini", "entropy", "equivalent", "undecided"}
        The winner; "equivalent" if the interval lies within the margin; else "undecided".
    recommendation : {"gini", "entropy"}
        The criterion to use.
    expected_cost, most_cost : float
        The expected, and the largest plausible, loss from following the recommendation.
    either_is_sound : bool
        Whether too little is at stake for the choice to matter.
    rows_needed : int or None
        About how many rows would settle an undecided outcome.
    difference : float
        Entropy's score minus Gini's, also where lower is better.
    interval : tuple of float
        The 95% confidence interval of `difference`.
    scores : dict
        The score of the pooled out-of-fold predictions, averaged over the repeats.
    expected_scores : dict
        The score to expect on new rows: `scores` less the optimism of tuning.
    score_intervals : dict
        The 95% confidence interval of each expected score.
    scores_in_file_order : dict or None
        The scores on blocked folds, where neighbouring rows are alike.
    max_depth, ccp_alpha : dict
        The parameter values in use, tuned or given.
    class_weight : "balanced", dict or None
        The class weights in use.
    decision_rule : {"argmax", "prior_corrected", "threshold"}
        How a class is predicted: as the estimator does, by argmax(probability / class prior), or
        by `threshold`.
    threshold : float or None
        The option `threshold`.
    weights_gain : Estimate or None
        What balancing the classes gains, as `value` and `interval`, if that was tried. It is
        measured on the validation curves, which come from the first splits unless `repeats` or
        `cv` is set.
    held_out : str
        How the rows were split, and why.
    findings : tuple of Finding
        Leakage and other problems, each with `kind`, `text` and `remedy`.
    notes : tuple of str
        The decisions on cells, rows and folds.
    metrics : dict
        For each metric's name, the scores of "gini", "entropy" and the "baseline".
    beats_guessing : bool
        Whether a model clearly beats the majority-class baseline.
    corrected_t : CorrectedTTest or None
        Nadeau and Bengio's corrected t-test on the per-fold scores.
    yardsticks : dict
        How far a score moves with the "seed", and with the best "depth" against no limit.
    model : str
        The option `model`, or "custom" with `estimator`. Then `max_depth`, `ccp_alpha` and
        `class_weight` only hold their defaults: read the values from `pipeline`.
    pipeline : DecisionPipeline
        The recommended model, with steps "prepare" and "model". It is fitted on first use.
        With `estimator`, it is that estimator's clone, unless it needs our preprocessing.
    """

    outcome: Outcome
    recommendation: Criterion
    expected_cost: float
    most_cost: float
    either_is_sound: bool
    rows_needed: int | None
    difference: float
    interval: tuple[float, float]
    scores: dict[Criterion, float]
    expected_scores: dict[Criterion, float]
    score_intervals: dict[Criterion, tuple[float, float]]
    scores_in_file_order: dict[Criterion, float] | None
    max_depth: dict[Criterion, int | None]
    ccp_alpha: dict[Criterion, float]
    class_weight: str | dict[str, float] | None
    decision_rule: Literal["argmax", "prior_corrected", "threshold"]
    threshold: float | None
    weights_gain: Estimate | None
    held_out: str
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    metrics: dict[str, dict[str, float]]
    beats_guessing: bool
    corrected_t: CorrectedTTest | None
    yardsticks: dict[str, float | None]
    model: str

    dataset: Dataset
    settings: ModelOptions
    metric: Metric
    details: VerdictDetails

    @property
    def excluded_columns(self) -> dict[str, str]:
        """The columns that the model does not get, with the reasons."""
        if self.dataset.is_raw:
            return dict.fromkeys(self.dataset.dropped_columns, BY_USER)
        return dict(self.dataset.excluded_columns)

    @cached_property
    def pipeline(self) -> Any:
        """The recommended model, fitted on all rows, from raw rows to class labels."""
        # scikit-learn is slow to import, and `inspect` and `gain` do without it.
        from ..preprocessing.pipeline import fit_pipeline

        spec = self.details.results.specs[self.recommendation]
        with suppress_small_class_warnings():
            if isinstance(spec, UserEstimatorSpec):
                return spec.fit_pipeline(self.dataset, **get_decision_rule(self))
            return fit_pipeline(self.dataset, spec.make_estimator(), **get_decision_rule(self))

    def predict(self, rows: TableSource | Table | NewRows) -> pd.DataFrame:
        """Predict new rows with the recommended model.

        Parameters
        ----------
        rows : path, DataFrame or Table
            A file is read as the training file was.

        Returns
        -------
        DataFrame
            `row` (from 1), the identifiers and other columns that are no features, unconverted,
            then `prediction` and a column `probability_CLASS` for each class.
        """
        if not isinstance(rows, NewRows):
            rows = read_new_rows(self.dataset, rows)
            for message in rows.warnings:
                warnings.warn(message, stacklevel=2)
        if self.dataset.is_raw:
            with wrap_errors(format_estimator(self.settings.estimator), "predict"):
                return make_prediction_frame(self.dataset, self.pipeline, rows)
        return make_prediction_frame(self.dataset, self.pipeline[-1:], rows)

    def to_frame(self) -> pd.DataFrame:
        """Return every metric, the tree size and the fit time, with a column for each criterion."""
        rows, evaluations = dict(self.metrics), self.details.results.evaluations.items()
        for measure, field in (("leaves", "n_leaves"), ("depth",) * 2, ("fit_seconds",) * 2):
            rows[measure] = {name: getattr(result, field) for name, result in evaluations}
        return pd.DataFrame.from_dict(rows, orient="index").reset_index(names="measure")

    def to_dict(self) -> dict[str, Any]:
        """Return plain values for strict JSON, without fit times, so that they are reproducible."""
        dataset, results, t_test = self.dataset, self.details.results, self.corrected_t
        cv_results = get_cv_verdict(self).details.results
        cv = cv_results.cv
        return {
            "target": dataset.target,
            "rows": dataset.row_count,
            "provisional": dataset.is_provisional,
            "classes": dataset.class_counts,
            "left_out": self.excluded_columns,
            "model": self.model,
            "class_weight": self.class_weight,
            "decision_rule": self.decision_rule,
            "threshold": self.threshold,
            "weights_gain": self.weights_gain and self.weights_gain.value,
            "folding": results.cv.splitter.kind,
            "metric": self.settings.metric,
            "held_out": self.held_out,
            "scores": self.scores,
            "expected_scores": self.expected_scores,
            "scores_in_file_order": self.scores_in_file_order,
            "score_intervals": {name: list(ends) for name, ends in self.score_intervals.items()},
            "max_depth": self.max_depth,
            "ccp_alpha": self.ccp_alpha,
            "difference": self.difference,
            "interval": list(self.interval),
            "outcome": self.outcome,
            "recommendation": self.recommendation,
            "expected_cost": self.expected_cost,
            "most_cost": self.most_cost,
            "either_is_sound": self.either_is_sound,
            "rows_needed": self.rows_needed,
            "beats_guessing": self.beats_guessing,
            "yardsticks": self.yardsticks,
            "corrected_t": t_test and asdict(t_test) | {"interval": list(t_test.interval)},
            "metrics": self.metrics,
            "leaves": {
                name: None if math.isnan(result.n_leaves) else result.n_leaves
                for name, result in results.evaluations.items()
            },
            "settings": self.settings.to_dict()
            | {
                "folds": cv.n_planned_splits,
                "repeats": cv.n_repeats,
                "group": dataset.group_column,
            },
            "tuning_splits": len(cv_results.search.tuning_cv.splits),
            "findings": [
                {"kind": finding.kind, "text": finding.text, "remedy": finding.remedy}
                for finding in self.findings
            ],
            "notes": list(self.notes),
        }


def get_decision_rule(verdict: Verdict) -> dict[str, Any]:
    """Return the keywords of DecisionPipeline that differ from their defaults."""
    spec = verdict.details.results.specs[verdict.recommendation]
    rule: dict[str, Any] = {"prior_corrected": True} if spec.is_prior_corrected else {}
    if verdict.threshold is not None:
        focus_index = verdict.dataset.get_class_index(verdict.settings.focus_class)
        rule |= {"threshold": verdict.threshold, "focus_index": focus_index}
    return rule


def get_cv_verdict(verdict: Verdict) -> Verdict:
    """Return the verdict on the dataset's own folds: `verdict` itself, unless on a test set."""
    return verdict.details.cv_verdict or verdict

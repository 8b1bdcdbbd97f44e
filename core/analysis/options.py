"""The options that choose the model and how it is scored."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Literal

from ..estimators.base import EstimatorSpec
from ..estimators.forest import ExtraTreesSpec, ForestSpec
from ..estimators.inspection import find_criterion_parameter, format_estimator
from ..estimators.tree import PrunedTreeSpec, TreeSpec
from ..estimators.user import UserEstimatorSpec
from ..impurity import Criterion
from ..metrics.base import Metric
from ..metrics.confusion import ConfusionMetric
from ..metrics.registry import METRICS, SCORER_NAMES
from ..model_selection.evaluator import Evaluation, Evaluator
from ..model_selection.splits import CVOptions
from ..model_selection.tuning import SearchSpace
from ..preprocessing.dataset import Dataset
from ..preprocessing.weights import (
    ClassCosts,
    ClassWeight,
    ClassWeightOption,
    parse_class_weight,
    serialize_class_weight,
)
from ..utils.validation import SplitlabError, check_integer, format_parameter, match_name

MODELS: dict[str, type[EstimatorSpec]] = {
    "tree": TreeSpec,
    "pruned_tree": PrunedTreeSpec,
    "forest": ForestSpec,
    "extra_trees": ExtraTreesSpec,
}
# The options that describe our own models, which the user's estimator replaces.
MODEL_PARAMETERS = ("model", "n_estimators", "max_depth", "min_samples_leaf", "class_weight")
# These hold Python objects, so the command, a link and the dashboard do not have them.
PYTHON_ONLY_OPTIONS = ("estimator", "cv", "groups")
MAX_DEPTH = 1000
MAX_SAMPLES_LEAF = 10**7
MAX_ESTIMATORS = 1000
MAX_FOLDS = 100
MAX_REPEATS = 100
MAX_SEED = 2**31 - 1
# From this ratio of the largest class to the smallest, class_weight="auto" tries weights.
MIN_IMBALANCE_RATIO = 1.5


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The validated keywords of `compare` that concern the model; `compare` documents them."""

    estimator: Any = None
    model: str = "tree"
    n_estimators: int = 100
    max_depth: int | Literal["auto"] | None = "auto"
    min_samples_leaf: int = 1
    class_weight: ClassWeightOption = "auto"
    metric: str = "balanced_accuracy"
    focus_class: str | None = None
    threshold: float | None = None
    margin: float = 0.01
    folds: int | None = None
    repeats: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, minimum, maximum, special_values in (
            ("n_estimators", 1, MAX_ESTIMATORS, ()),
            ("max_depth", 1, MAX_DEPTH, ("auto", None)),
            ("min_samples_leaf", 1, MAX_SAMPLES_LEAF, ()),
            ("folds", 2, MAX_FOLDS, (None,)),
            ("repeats", 1, MAX_REPEATS, (None,)),
            ("seed", 0, MAX_SEED, ()),
        ):
            if (value := getattr(self, name)) not in special_values:
                checked = check_integer(name, value, minimum=minimum, maximum=maximum)
                object.__setattr__(self, name, checked)
        for name, allowed in (("model", MODELS), ("metric", [*METRICS, *SCORER_NAMES])):
            matched = match_name(getattr(self, name), allowed, name, parameter=name)
            object.__setattr__(self, name, SCORER_NAMES.get(matched, matched))
        object.__setattr__(self, "class_weight", parse_class_weight(self.class_weight))
        if not (isinstance(self.margin, Real) and 0 <= float(self.margin) < 1):
            raise SplitlabError(
                f"{format_parameter('margin', self.margin)} is invalid: use a fraction from 0 to "
                "below 1. One point is 0.01."
            )
        if self.threshold is not None:
            if not (isinstance(self.threshold, Real) and 0 < float(self.threshold) <= 1):
                raise SplitlabError(
                    f"{format_parameter('threshold', self.threshold)} is invalid: use a "
                    "probability above 0 and at most 1."
                )
            object.__setattr__(self, "threshold", float(self.threshold))
        if self.estimator is not None:
            self._check_estimator()

    def _check_estimator(self) -> None:
        find_criterion_parameter(self.estimator)
        needs_probabilities = {
            "metric": not self.can_compute(METRICS[self.metric]),
            "threshold": self.threshold is not None and not self.has_probabilities,
        }
        for name in filter(needs_probabilities.get, needs_probabilities):
            raise SplitlabError(
                f"{format_parameter(name, getattr(self, name))} needs predict_proba, which "
                f"{format_estimator(self.estimator)} lacks. Omit {name}, or change the estimator."
            )

    def to_dict(self) -> dict[str, Any]:
        """Return the options that apply, as built-in values."""
        values = vars(self) | {"class_weight": serialize_class_weight(self.class_weight)}
        if values.pop("estimator") is None:
            return values
        applicable = {name: value for name, value in values.items() if name not in MODEL_PARAMETERS}
        return {"estimator": type(self.estimator).__name__} | applicable

    @property
    def has_probabilities(self) -> bool:
        return self.estimator is None or hasattr(self.estimator, "predict_proba")

    def can_compute(self, metric: Metric) -> bool:
        return self.has_probabilities or isinstance(metric, ConfusionMetric)

    @property
    def spec_class(self) -> type[EstimatorSpec]:
        return MODELS[self.model] if self.estimator is None else UserEstimatorSpec

    @property
    def is_tuned(self) -> bool:
        """Whether the model's tuned parameter is chosen by cross-validation."""
        parameter = self.spec_class.tuned_parameter
        return bool(parameter) and getattr(self, parameter, "auto") == "auto"

    @property
    def cv_options(self) -> CVOptions:
        return CVOptions(self.folds, self.repeats, self.seed)

    def make_evaluator(self, dataset: Dataset, *, keep_fits: bool = False) -> Evaluator:
        data_class = self.spec_class.data_class
        return Evaluator.from_dataset(dataset, self.cv_options, data_class, keep_fits=keep_fits)

    def get_metric(self, dataset: Dataset, name: str | None = None) -> Metric:
        """Return the chosen metric, or the named one, bound to the dataset's classes."""
        focus_index = dataset.get_class_index(self.focus_class)
        return METRICS[name or self.metric].bind_classes(dataset.classes, focus_index)

    def get_class_weight(self, dataset: Dataset) -> ClassWeight:
        """Return the explicitly requested class weights; None under "auto"."""
        if isinstance(self.class_weight, ClassCosts):
            return self.class_weight.get_weights(dataset.classes)
        return None if self.class_weight == "auto" else self.class_weight

    def get_ranking_options(self, dataset: Dataset) -> dict[str, Any]:
        """Return the keywords for ranking columns by gain."""
        return {
            "min_samples_leaf": self.min_samples_leaf,
            "seed": self.seed,
            "class_weight": self.get_class_weight(dataset),
        }

    def make_spec(self, criterion: Criterion, class_weight: ClassWeight = None) -> EstimatorSpec:
        """Return the model's spec before any tuning."""
        values: dict[str, Any] = vars(self) | {
            "criterion": criterion,
            "max_depth": None if self.max_depth == "auto" else self.max_depth,
            "class_weight": class_weight,
            "random_state": self.seed,
        }
        names = (field.name for field in fields(self.spec_class))
        return self.spec_class(**{name: values[name] for name in names if name in values})

    def make_search_space(self, dataset: Dataset) -> SearchSpace:
        """Return the variants to try: under "auto" with imbalanced classes two, and else one."""
        sizes, is_auto = dataset.class_sizes, self.class_weight == "auto" and self.estimator is None
        if is_auto and sizes.max() >= MIN_IMBALANCE_RATIO * sizes.min():
            return self.make_weighting_space()
        return SearchSpace([self.make_spec("gini", self.get_class_weight(dataset))], self.is_tuned)

    def make_weighting_space(self) -> SearchSpace:
        """Return the unweighted variant and the balanced one, whatever the class sizes."""
        plain = self.make_spec("gini")
        is_explicit = self.class_weight == "balanced"
        balanced = self.make_spec("gini", "balanced") if is_explicit else plain.balance_classes()
        return SearchSpace([plain, balanced], self.is_tuned)

    def apply_threshold(self, evaluation: Evaluation, dataset: Dataset) -> Evaluation:
        """Decide by `threshold`, if it is set. It takes no part in tuning, and needs no fit."""
        self.check_threshold(dataset)
        return evaluation.apply_threshold(self.threshold, dataset.get_class_index(self.focus_class))

    def check_threshold(self, dataset: Dataset) -> None:
        if self.threshold is not None and len(dataset.classes) != 2:
            raise SplitlabError(
                f"threshold={self.threshold} is invalid: it needs two classes, and "
                f"“{dataset.target}” has {len(dataset.classes)}. Omit it, or set class_weight."
            )

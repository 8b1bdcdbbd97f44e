"""The scikit-learn pipeline from raw rows to real class rates and the user's class labels."""

import copy
from collections.abc import Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from ..utils.arrays import AnyArray, FloatArray, IntArray
from ..utils.validation import SplitlabError
from .dataset import Dataset
from .preprocessor import FORMAT_VERSION, make_preprocessor, pop_format_version, publish_class
from .target import key_weights_by_label, needs_label_codes
from .weights import compute_leaf_rates, predict_with_priors, predict_with_threshold

_TREE_MODELS = (DecisionTreeClassifier, RandomForestClassifier, ExtraTreesClassifier)


class DecisionPipeline(Pipeline):  # type: ignore[misc]
    """A Pipeline with real class rates and a decision rule: the type of `Verdict.pipeline`.

    If the last step is a tree or forest with a `class_weight`, `predict_proba` gives the unweighted
    class frequencies of its leaves, while `predict` still follows the weights.

    Parameters
    ----------
    steps, transform_input, memory, verbose
        As in `sklearn.pipeline.Pipeline`. The last step is a classifier.
    prior_corrected : bool, default False
        Whether to predict argmax(probability / class prior).
    threshold : float, optional
        With two classes, predict `classes_[focus_index]` where its probability is at least this.
        It overrides the weights and `prior_corrected`.
    focus_index : {0, 1}, default 1
        The index in `classes_` of the class that `threshold` applies to.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels. The last step has the same, except that it gets fractions and dates,
        which scikit-learn rejects as labels, as their indices.

    Examples
    --------
    >>> import splitlab
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> steps = [("model", DecisionTreeClassifier(class_weight={"no": 1, "yes": 9}))]
    >>> pipeline = splitlab.DecisionPipeline(steps).fit([[0]] * 4, ["no", "no", "no", "yes"])
    >>> pipeline.predict_proba([[0]]).tolist(), pipeline.predict([[0]]).tolist()
    ([[0.75, 0.25]], ['yes'])
    """

    def __init__(
        self,
        steps: Any,
        *,
        prior_corrected: bool = False,
        threshold: float | None = None,
        focus_index: int = 1,
        transform_input: Any = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.prior_corrected = prior_corrected
        self.threshold = threshold
        self.focus_index = focus_index

    @property
    def classes_(self) -> Any:
        return self[-1].classes_ if self.labels_ is None else self.labels_

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the steps, count the class priors and any leaf rates, and return self."""
        y, labels = column_or_1d(y, warn=True), None
        if needs_label_codes(y):
            labels, y = np.unique(y, return_inverse=True)
        super().fit(X, y, **params)
        name, model = self.steps[-1]
        weights = params.get(f"{name}__sample_weight", params.get("sample_weight"))
        codes, n_classes = pd.Index(model.classes_).get_indexer(pd.Index(y)), len(model.classes_)
        class_sizes = np.bincount(codes, weights)
        self.labels_: AnyArray | None = labels
        self.priors_ = class_sizes / class_sizes.sum()
        self.leaf_rates_ = []
        if isinstance(model, _TREE_MODELS) and model.class_weight:
            self.leaf_rates_ = [
                compute_leaf_rates(leaves, codes, n_classes, weights)
                for leaves in self._find_leaves(X)
            ]
        self._check_threshold()
        return self

    def predict_proba(self, X: Any, **params: Any) -> FloatArray:
        """Return the real rate of each of `classes_`, of shape (n_rows, n_classes)."""
        check_is_fitted(self)
        if not self.leaf_rates_:
            return np.asarray(super().predict_proba(X, **params))
        pairs = zip(self.leaf_rates_, self._find_leaves(X), strict=True)
        return np.asarray(sum(rates[leaves] for rates, leaves in pairs) / len(self.leaf_rates_))

    def predict_log_proba(self, X: Any, **params: Any) -> FloatArray:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X, **params))

    def predict(self, X: Any, **params: Any) -> Any:
        """Return each row's label, by `threshold`, by the priors, or as the last step does."""
        check_is_fitted(self)
        self._check_threshold()
        if self.threshold is not None and len(self.classes_) == 2:
            rates = self.predict_proba(X, **params)
            return self.classes_[predict_with_threshold(rates, self.threshold, self.focus_index)]
        if self.prior_corrected:
            return self.classes_[predict_with_priors(self.predict_proba(X, **params), self.priors_)]
        predictions = super().predict(X, **params)
        return predictions if self.labels_ is None else self.labels_[predictions]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`."""
        is_correct = self.predict(X) == column_or_1d(y)
        return float(np.average(is_correct, weights=sample_weight))

    def _check_threshold(self) -> None:
        threshold: Any = self.threshold
        if threshold is None:
            return
        is_in_range = isinstance(self.threshold, Real) and 0 <= threshold <= 1
        if not is_in_range or self.focus_index not in (0, 1) or len(self.classes_) > 2:
            raise SplitlabError(
                f"threshold={threshold!r} with focus_index={self.focus_index!r} is invalid for "
                f"{len(self.classes_)} classes: use a number from 0 to 1, the index 0 or 1, and "
                "two classes."
            )

    def _find_leaves(self, X: Any) -> Iterator[IntArray]:
        """Yield each tree's leaf indices, one tree at a time to save memory."""
        model, features = self[-1], self[:-1].transform(X) if len(self) > 1 else X
        if isinstance(model, DecisionTreeClassifier):
            yield model.apply(features)
            return
        features = check_array(
            features, "csr", dtype=np.float32, ensure_all_finite=False, force_writeable=True
        )
        yield from (tree.apply(features) for tree in model.estimators_)

    def __getitem__(self, index: Any) -> Any:
        """Return a step, or a slice: with the decision rule if it has the last step."""
        if not isinstance(index, slice):
            return super().__getitem__(index)
        part = Pipeline(self.steps, memory=self.memory, verbose=self.verbose)[index]
        if not part.steps or part.steps[-1] is not self.steps[-1]:
            return part
        tail = copy.copy(self)
        tail.steps = part.steps
        return tail

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        pop_format_version(state := dict(state), "DecisionPipeline")
        super().__setstate__(state)


publish_class(DecisionPipeline)


def fit_pipeline(dataset: Dataset, estimator: Any, **decision_rule: Any) -> DecisionPipeline:
    """Fit a clone of a classifier on all rows, and put the fitted Preprocessor before it.

    A `class_weight` dictionary has one weight for each class, in their order.
    """
    model = clone(estimator)
    if isinstance(weights := getattr(model, "class_weight", None), dict):
        model.class_weight = key_weights_by_label(dataset.labels, list(weights.values()))
    pipeline = DecisionPipeline([("model", model)], **decision_rule)
    pipeline.fit(dataset.X, dataset.labels[dataset.y])
    pipeline.steps.insert(0, ("prepare", make_preprocessor(dataset.feature_schema)))
    return pipeline

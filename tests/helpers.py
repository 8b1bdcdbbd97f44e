"""Generated tables, reference results from plain scikit-learn, and polling."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

ROOT = Path(__file__).parents[1]
DATA_DIRECTORY = ROOT / "data"
HOSTILE_STRINGS = [
    "![x](http://127.0.0.1:9/image.png)",
    "[click](http://127.0.0.1:9/link)",
    "<img src=http://127.0.0.1:9/tag.png onerror=alert(1)>",
    "=HYPERLINK(1)",
    "'); print('ran') # \"\"\"",
    "<a href='//x'>%{y}</a>",
    "</script><i>$x$",
]


def make_mixed_frame(seed=0, row_count=150, n_classes=3, missing_fraction=0.1):
    """Generate numeric and categorical features with missing values, and an imbalanced `y`."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=row_count).round(2)
    colour = rng.choice(["red", "green", "blue", "grey"], row_count)
    latent = size + (colour == "red") + rng.normal(scale=0.8, size=row_count)
    frame = pd.DataFrame(
        {"size": size, "colour": colour, "count": rng.integers(0, 6, row_count).astype(float)}
    )
    frame = frame.mask(rng.random(frame.shape) < missing_fraction)
    edges = np.quantile(latent, np.sqrt(np.arange(1, n_classes) / n_classes))
    return frame.assign(y=np.array(list("edcba"))[np.searchsorted(edges, latent)])


def make_hostile_frame(row_count=120):
    """Generate a frame whose column names, categories and classes all need escaping."""
    rng, strings = np.random.default_rng(0), HOSTILE_STRINGS
    frame = pd.DataFrame({name: rng.normal(size=row_count).round(2) for name in strings[:4]})
    frame[strings[4]] = rng.choice(strings, row_count)
    frame[strings[5]] = "<b>constant</b>"
    latent = frame[strings[0]] + frame[strings[2]] + rng.normal(size=row_count)
    frame[strings[6]] = np.array(strings[:4])[np.searchsorted([-1, 0, 1], latent)]
    return frame


def make_dataset(frame, target="y", **options):
    from splitlab.core.diagnostics.audit import build_dataset
    from splitlab.core.io.read import read_table
    from splitlab.core.preprocessing.options import DatasetOptions

    return build_dataset(read_table(frame), target, DatasetOptions(**options))


def encode_reference(frame):
    """One-hot encode `frame` with pandas, with the columns sorted by name."""
    blocks = [
        frame[name]
        if frame[name].dtype.kind in "if"
        else pd.get_dummies(frame[name], dummy_na=frame[name].hasnans)
        for name in sorted(frame.columns)
    ]
    return pd.concat(blocks, axis=1).to_numpy(dtype=float)


def compute_reference_score(metric, y_true, probabilities, focus_class=None, y_pred=None):
    """Compute `metric` with `sklearn.metrics`."""
    classes = np.unique(y_true)
    y_pred = classes[probabilities.argmax(axis=1)] if y_pred is None else y_pred
    if metric == "roc_auc":
        y_score = probabilities[:, 1] if len(classes) == 2 else probabilities
        return metrics.roc_auc_score(y_true, y_score, multi_class="ovr")
    if metric == "average_precision":
        if len(classes) == 2:
            y_score = probabilities[:, [*classes].index(focus_class)]
            return metrics.average_precision_score(y_true == focus_class, y_score)
        return metrics.average_precision_score(pd.get_dummies(y_true), probabilities)
    if metric in ("brier", "log_loss"):
        function = metrics.log_loss if metric == "log_loss" else metrics.brier_score_loss
        return function(y_true, probabilities, labels=classes)
    single_class = {"labels": [focus_class], "average": "macro", "zero_division": 0}
    function, options = {
        "accuracy": (metrics.accuracy_score, {}),
        "balanced_accuracy": (metrics.balanced_accuracy_score, {}),
        "macro_f1": (metrics.f1_score, {"average": "macro"}),
        "mcc": (metrics.matthews_corrcoef, {}),
        "recall": (metrics.recall_score, single_class),
        "f1": (metrics.f1_score, single_class),
    }[metric]
    return function(y_true, y_pred, **options)


def _prepare_reference(frame, n_splits, seed, groups, estimator_class, params):
    from splitlab.core.model_selection.folds import make_grouped_folds

    X, y = encode_reference(frame.drop(columns="y")), frame["y"].to_numpy()
    cv = list(StratifiedKFold(n_splits, shuffle=True, random_state=seed).split(X, y))
    if groups is not None:
        cv = make_grouped_folds(y, pd.factorize(groups)[0], n_splits, seed)
    estimator = estimator_class(random_state=seed, **params)
    classes, codes = np.unique(y, return_inverse=True)
    if isinstance(costs := params.get("class_weight"), dict):
        estimator.class_weight = {code: costs[name] for code, name in enumerate(classes)}
    return estimator, X, codes, cv


def predict_out_of_fold(
    frame, n_splits, seed, groups=None, estimator_class=DecisionTreeClassifier, **params
):
    """Return the probabilities of `cross_val_predict` for the target `y`."""
    estimator, X, y, cv = _prepare_reference(frame, n_splits, seed, groups, estimator_class, params)
    return cross_val_predict(estimator, X, y, cv=cv, method="predict_proba")


def predict_rates(estimator, X_train, y_train, X, n_classes):
    """Return the unweighted class frequencies of the training rows in each row's leaves."""
    trees, rates = getattr(estimator, "estimators_", [estimator]), np.zeros((len(X), n_classes))
    for tree in trees:
        same_leaf = tree.apply(X)[:, None] == tree.apply(X_train)
        rates += same_leaf @ np.eye(n_classes)[y_train] / same_leaf.sum(axis=1, keepdims=True)
    return rates / len(trees)


def cross_validate_reference(
    frame,
    n_splits,
    seed,
    groups=None,
    estimator_class=DecisionTreeClassifier,
    use_priors=False,
    **params,
):
    """Return scikit-learn's out-of-fold labels, and the real rates under any class weights."""
    estimator, X, y, cv = _prepare_reference(frame, n_splits, seed, groups, estimator_class, params)
    y_pred, rates = np.zeros_like(y), np.zeros((len(y), y.max() + 1))
    for train, test in cv:
        y_pred[test] = estimator.fit(X[train], y[train]).predict(X[test])
        if params.get("class_weight"):
            rates[test] = predict_rates(estimator, X[train], y[train], X[test], y.max() + 1)
            continue
        rates[np.ix_(test, estimator.classes_)] = y_proba = estimator.predict_proba(X[test])
        if use_priors:
            priors = np.unique(y[train], return_counts=True)[1] / len(train)
            y_pred[test] = estimator.classes_[(y_proba / priors).argmax(axis=1)]
    return np.unique(frame["y"])[y_pred], rates


def to_csv_bytes(frame):
    return frame.to_csv(index=False).encode()


def wait_until(condition, timeout=60):
    """Poll `condition()` until it is truthy and return its value. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} is still false after {timeout} seconds."
        time.sleep(0.02)
    return value

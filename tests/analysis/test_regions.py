import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.analysis import regions as regions_module
from splitlab.core.analysis.regions import NO_PREDICTION, compute_regions
from tests.helpers import encode_reference, make_mixed_frame

CV_OPTIONS = {"folds": 3, "repeats": 1}


def get_row_labels(regions, criterion):
    """Return the label of the cell in which each row is drawn."""
    rows, rng = np.arange(regions.dataset.row_count), np.random.default_rng(0)
    x, y = (
        np.abs(centers[:, None] - axis.get_positions(rows, rng)).argmin(axis=0)
        for axis, centers in zip(regions.axes, regions.centers, strict=True)
    )
    return regions.labels[criterion][y, x]


@pytest.mark.parametrize("columns", [("count", "colour"), ("colour", "count")])
@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ("argmax", {"class_weight": "balanced"}),
        ("threshold", {"class_weight": None, "threshold": 0.2}),
        ("prior_corrected", {"model": "forest", "n_estimators": 5}),
    ],
)
def test_regions_match_scikit_learn_on_the_two_columns(columns, rule, options):
    frame = make_mixed_frame(row_count=300, n_classes=2)
    verdict = splitlab.compare(frame, "y", max_depth=4, **CV_OPTIONS, **options)
    assert verdict.decision_rule == rule
    regions, X = compute_regions(verdict, *columns), encode_reference(frame[list(columns)])
    y = np.unique(frame["y"], return_inverse=True)[1]
    priors = np.bincount(y) / len(y)
    for criterion in ("gini", "entropy"):
        estimator = DecisionTreeClassifier(class_weight=verdict.class_weight)
        if rule == "prior_corrected":
            estimator = RandomForestClassifier(5)
        estimator.set_params(criterion=criterion, max_depth=4, random_state=0)
        scores = estimator.fit(X, y).predict_proba(X)
        if rule == "threshold":
            scores[:, priors.argmax()] = 0.2 - 1e-12
        expected = (scores / priors if rule == "prior_corrected" else scores).argmax(axis=1)
        assert (get_row_labels(regions, criterion) == expected).all()


def test_regions_sample_rows_and_leave_infrequent_categories_blank(monkeypatch):
    monkeypatch.setattr(regions_module, "MAX_TRAINING_ROWS", 100)
    towns = pd.Series(np.random.default_rng(0).integers(0, 20, 400)).map("town {}".format)
    verdict = splitlab.compare(
        make_mixed_frame(row_count=400).assign(town=towns), "y", **CV_OPTIONS
    )
    regions = compute_regions(verdict, "town", "size")
    assert 100 <= regions.training_row_count <= 140 and regions.axes[0].labels[-1] == "other (9)"
    is_named = towns.isin(regions.axes[0].labels)
    assert ((get_row_labels(regions, "gini") != NO_PREDICTION) == is_named).all()

import numpy as np
import pytest

from splitlab.core.estimators.predictions import Predictions, Probabilities
from splitlab.core.metrics.registry import METRICS
from tests.helpers import compute_reference_score


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_influence_equals_leave_one_out(name, n_classes):
    rng = np.random.default_rng(n_classes)
    y, leaves = rng.integers(n_classes, size=40), rng.integers(9, size=40)
    by_leaf = rng.dirichlet(np.ones(n_classes), 9)
    by_leaf[1] = by_leaf[0]
    score = compute_reference_score(name, y, by_leaf[leaves], 1)
    expected = [
        score - compute_reference_score(name, np.delete(y, row), by_leaf[np.delete(leaves, row)], 1)
        for row in range(40)
    ]
    metric = METRICS[name].bind_classes("abcd"[:n_classes], 1)
    predictions = Predictions(
        np.arange(40), y, Probabilities(by_leaf, leaves, by_leaf.argmax(axis=1))
    )
    assert metric.compute_influence(predictions) == pytest.approx(expected, abs=1e-12)

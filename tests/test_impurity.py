import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from splitlab.core.impurity import (
    CRITERIA,
    compute_expected_loss,
    compute_impurity,
    compute_max_impurity,
)
from tests.tree.helpers import compute_reference_impurity


@given(st.lists(st.integers(0, 5), min_size=1, max_size=60), st.sampled_from(CRITERIA))
def test_impurity_matches_its_definition(labels, criterion):
    counts = np.bincount(labels)
    actual = compute_impurity(counts, criterion)
    assert actual == pytest.approx(compute_reference_impurity(labels, criterion), abs=1e-12)
    assert actual <= compute_max_impurity(len(counts), criterion) + 1e-12


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_gini_is_the_minimum_brier_score_and_entropy_the_minimum_log_loss(n_classes):
    rng = np.random.default_rng(n_classes)
    counts = rng.integers(1, 30, n_classes)
    y_true = np.repeat(np.arange(n_classes), counts)

    def compute_reference_loss(probabilities, criterion):
        y_proba = np.tile(probabilities, (len(y_true), 1))
        if criterion == "gini":
            return metrics.brier_score_loss(y_true, y_proba, scale_by_half=False)
        return metrics.log_loss(y_true, y_proba) / np.log(2)

    for criterion in CRITERIA:
        impurity = compute_impurity(counts, criterion)
        min_loss = compute_reference_loss(counts / counts.sum(), criterion)
        assert impurity == pytest.approx(min_loss, abs=1e-9)
        for probabilities in rng.dirichlet(np.ones(n_classes), 5):
            expected = compute_reference_loss(probabilities, criterion)
            actual = compute_expected_loss(counts, probabilities, criterion)
            assert actual == pytest.approx(expected, abs=1e-9)
            assert expected > impurity

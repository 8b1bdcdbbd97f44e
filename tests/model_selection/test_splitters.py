import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.model_selection.folds import make_forward_folds, make_grouped_folds
from splitlab.core.model_selection.splits import CVOptions, make_cv
from tests.generators import make_grouped_rows, make_random_walks
from tests.helpers import make_dataset, make_mixed_frame


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), n_splits=st.integers(2, 10), n_classes=st.integers(2, 6))
def test_grouped_folds_keep_groups_whole_and_stratify(seed, n_splits, n_classes):
    rng = np.random.default_rng(seed)
    group_classes = rng.integers(n_classes, size=rng.integers(n_splits, 80))
    sizes = rng.geometric(0.3, len(group_classes))
    groups = rng.permutation(np.repeat(np.arange(len(group_classes)), sizes))
    folds = make_grouped_folds(group_classes[groups], groups * 3, n_splits, seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(groups)))
    for train, test in folds:
        assert 0 < len(test) == len(groups) - len(train)
        assert not set(groups[train]) & set(groups[test])
    counts = [
        np.bincount(group_classes[np.unique(groups[test])], minlength=n_classes)
        for _, test in folds
    ]
    assert np.ptp(counts, axis=0).max() <= 1


def test_rare_class_in_mixed_groups_reaches_every_fold():
    groups, y = np.arange(1000) // 10, (np.arange(1000) % 200 == 0) * 1
    for seed in range(5):
        assert [y[test].sum() for _, test in make_grouped_folds(y, groups, 5, seed)] == [1] * 5


@settings(max_examples=40)
@given(times=st.lists(st.integers(-1, 30), min_size=1, max_size=80), n_splits=st.integers(2, 8))
def test_forward_folds_train_on_exactly_the_past(times, n_splits):
    times = np.array([*times, 0])
    folds = make_forward_folds(times, n_splits, seed=0)
    assert len(folds) <= n_splits
    for train, test in folds:
        assert 0 <= times[train].min() <= times[train].max() < times[test].min()
        is_in_gap = (times > times[train].max()) & (times < times[test].min())
        assert is_in_gap.sum() <= len(test) / 2
        assert len(train) == ((times >= 0) & (times <= times[train].max())).sum()
    if folds:
        tested = np.concatenate([test for _, test in folds])
        assert sorted(tested) == np.flatnonzero(times >= times[tested].min()).tolist()


@pytest.mark.parametrize(
    ("frame", "kind"),
    [
        (make_mixed_frame(), "stratified"),
        (make_grouped_rows(0, signal=True)[0], "grouped"),
        (make_random_walks(0, signal=True)[0], "forward"),
    ],
)
def test_splitter_works_as_cv_in_scikit_learn(frame, kind):
    options = {"max_depth": 3, "class_weight": None, "metric": "accuracy", "repeats": 1}
    verdict = splitlab.compare(frame, "y", **options)
    dataset, results = verdict.dataset, verdict.details.results
    splitter, tree = results.cv.splitter, DecisionTreeClassifier(max_depth=3, random_state=0)
    expected = cross_val_score(tree, dataset.X, dataset.y, groups=dataset.groups, cv=splitter)
    assert splitter.kind == kind
    assert splitter.get_n_splits(dataset.X, dataset.y, dataset.groups) == len(expected)
    actual = results.evaluator.score_folds(results.evaluations["gini"], verdict.metric)
    assert actual.tolist() == expected.tolist()


def test_time_series_units_are_time_blocks():
    cv = make_cv(make_dataset(make_random_walks(0, signal=True)[0]), CVOptions())
    assert (cv.splitter.kind, cv.n_splits, cv.n_repeats) == ("forward", 5, 3)
    assert [split.train_mask.sum() for split in cv.splits[:5]] == [50, 150, 250, 350, 450]
    assert [split.train_mask.sum() for split in cv.splits[10:]] == [50, 100, 150, 250, 350]
    units = cv.units[100:]
    assert (np.diff(units) >= 0).all()
    assert set(np.bincount(units)) == {16, 17}


def test_sample_of_common_classes_equals_pandas_sample():
    frame = make_mixed_frame(row_count=3000)
    expected = frame.groupby("y").sample(frac=0.2, random_state=0).index.sort_values()
    assert make_dataset(frame, sample=600).frame.index.tolist() == expected.tolist()


def test_sample_keeps_up_to_50_rows_of_a_rare_class():
    frame = make_mixed_frame(row_count=20_000, n_classes=2)
    frame.loc[:29, "y"], frame.loc[30:129, "y"] = "rarest", "rare"
    sample = make_dataset(frame, sample=1000)
    assert (sample.class_counts["rarest"], sample.class_counts["rare"]) == (30, 50)
    assert sample.row_count == pytest.approx(1000, abs=1)
    assert sample.full.class_counts["rare"] == 100


def test_sample_takes_whole_groups_unless_they_are_too_large():
    frame = make_grouped_rows(0, signal=True, n_groups=400)[0]
    sample = make_dataset(frame, sample=500)
    sizes = sample.frame["patient_id"].value_counts()
    assert sizes.equals(frame["patient_id"].value_counts()[sizes.index])
    assert 500 <= sample.row_count <= 530
    frame = make_grouped_rows(0, signal=True, n_groups=20, mean_group_size=500)[0]
    sample = make_dataset(frame, sample=500)
    assert sample.row_count == pytest.approx(500, abs=1)
    assert len(set(sample.groups)) == sample.frame["patient_id"].nunique() >= 10


def test_sample_keeps_the_splitter_of_the_full_table():
    frame = make_random_walks(0, signal=False, row_count=6000, autocorrelation=0.9)[0]
    frame = frame.drop(columns=["x3", "x4"])
    sample = make_dataset(frame, sample=100)
    assert make_dataset(frame.loc[sample.frame.index]).splitter.kind == "stratified"
    dates = pd.Series(sample.frame["date"].to_numpy())
    for split in make_cv(sample, CVOptions()).splits:
        assert dates[split.train_mask].max() < dates[split.test_indices].min()


def test_class_in_only_the_earliest_rows_is_reported():
    frame = make_random_walks(1, signal=True, row_count=240)[0]
    frame.loc[:14, "y"] = "old"
    assert "No test fold has a row of “old”" in splitlab.compare(frame, "y", repeats=1).notes[-1]
    with pytest.raises(splitlab.SplitlabError, match="“old” cannot be measured"):
        splitlab.compare(frame, "y", metric="recall")
    with pytest.raises(splitlab.SplitlabError, match="one class is left"):
        splitlab.compare(frame.replace({"y": {"yes": "no"}}), "y", time="date")

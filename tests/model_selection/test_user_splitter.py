"""`cv=` and `groups=`, checked against scikit-learn."""

import json
import re

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    LeaveOneOut,
    LeavePGroupsOut,
    PredefinedSplit,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    TimeSeriesSplit,
    check_cv,
)
from sklearn.tree import DecisionTreeClassifier

import splitlab
from tests.generators import make_grouped_rows, make_random_walks

FRAME = make_grouped_rows(0, signal=True, n_groups=40, mean_group_size=4)[0]
X, Y, GROUPS = FRAME.filter(like="x"), FRAME["y"], FRAME["patient_id"]
ROW_COUNT = len(FRAME)
FOREST = {"model": "forest", "n_estimators": 2, "class_weight": None, "metric": "accuracy"}
TREE = {"max_depth": 3, "class_weight": None, "metric": "accuracy"}


def score_repeats(estimator, X, y, pairs, n_splits):
    """Average over the repeats the accuracy of the pooled predictions of `n_splits` splits."""
    scores = []
    for repeat_index in range(len(pairs) // n_splits):
        estimator.set_params(random_state=repeat_index)
        hits = [
            estimator.fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test]) == y.iloc[test]
            for train, test in pairs[repeat_index * n_splits :][:n_splits]
        ]
        scores.append(np.concatenate(hits).mean())
    return np.mean(scores)


@pytest.mark.parametrize(
    ("cv", "groups", "n_splits", "n_units"),
    [
        (3, None, 3, ROW_COUNT),
        (KFold(3), None, 3, 30),
        (GroupKFold(3), GROUPS, 3, 40),
        (StratifiedGroupKFold(3), GROUPS.astype(str).tolist(), 3, 40),
        (TimeSeriesSplit(3, gap=5, max_train_size=60), None, 3, 30),
        (RepeatedStratifiedKFold(n_splits=2, n_repeats=3, random_state=0), None, 2, ROW_COUNT),
        (ShuffleSplit(3, test_size=0.3, random_state=0), None, 1, None),
        (GroupShuffleSplit(3, test_size=0.3, random_state=0), GROUPS, 1, None),
        (LeavePGroupsOut(2), GROUPS % 4, 1, 4),
        (PredefinedSplit(np.arange(ROW_COUNT) % 3 - 1), None, 2, None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scores_repeats_and_units_follow_the_splitter(cv, groups, n_splits, n_units):
    # A forest depends on the order of its training rows, which ShuffleSplit permutes.
    verdict = splitlab.compare(X, Y, cv=cv, groups=groups, **FOREST)
    pairs = list(check_cv(cv, Y, classifier=True).split(X, Y, groups))
    for criterion, score in verdict.scores.items():
        forest = RandomForestClassifier(2, criterion=criterion)
        assert score == pytest.approx(score_repeats(forest, X, Y, pairs, n_splits))
    settings = json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["settings"]
    assert (settings["folds"], settings["repeats"]) == (n_splits, len(pairs) // n_splits)
    keys = np.arange(ROW_COUNT) if groups is None else np.asarray(groups)
    tested_count = len(set(keys[np.concatenate([test for _, test in pairs])]))
    advantage = verdict.details.advantage
    assert advantage.n_units == (n_units or tested_count) and advantage.is_cross_validated
    assert verdict.corrected_t is not None


@pytest.mark.parametrize("options", [TREE, {"estimator": DecisionTreeClassifier(max_depth=3)}])
def test_groups_without_cv_act_as_a_group_column(options):
    options = options | {"folds": 3, "repeats": 1, "metric": "accuracy"}
    expected = splitlab.compare(X.assign(code=GROUPS), Y, group="code", repeats=1, folds=3, **TREE)
    verdict = splitlab.compare(X.to_numpy(), Y, groups=GROUPS.tolist(), **options)
    assert (verdict.scores, verdict.interval) == (expected.scores, expected.interval)
    assert verdict.details.advantage.n_units == 40
    predictions = verdict.predict(X.to_numpy())["prediction"]
    assert predictions.tolist() == verdict.pipeline.predict(X.to_numpy()).tolist()


def test_groups_that_are_a_column_of_a_table_keep_its_file():
    table = splitlab.read_table(FRAME.to_csv(index=False).encode())
    verdict = splitlab.compare(table, "y", groups=table.frame["patient_id"], repeats=1, **TREE)
    assert verdict.dataset.table is table and verdict.dataset.group_column == "patient_id"


def test_repeating_a_split_does_not_narrow_the_interval():
    pair = next(ShuffleSplit(test_size=0.4, random_state=0).split(X))
    tree = DecisionTreeClassifier(random_state=0)
    once, often = (splitlab.compare(X, Y, estimator=tree, cv=[pair] * count) for count in (1, 9))
    assert often.difference == pytest.approx(once.difference)
    assert often.details.advantage.half_width >= once.details.advantage.half_width


def test_pairs_and_groups_refer_to_the_given_rows_when_targets_are_missing():
    y = Y.mask(np.arange(ROW_COUNT) % 5 == 0).set_axis(np.arange(ROW_COUNT)[::-1])
    is_kept, tree = y.notna().to_numpy(), DecisionTreeClassifier(max_depth=3)
    pairs = list(GroupKFold(3).split(X, groups=GROUPS))
    kept_pairs = [(train[is_kept[train]], test[is_kept[test]]) for train, test in pairs]
    masks = [tuple(np.isin(np.arange(ROW_COUNT), rows) for rows in pair) for pair in pairs]
    for cv in (iter(pairs), masks):
        verdict = splitlab.compare(X, y, cv=cv, groups=GROUPS, **TREE)
        assert verdict.scores["gini"] == pytest.approx(score_repeats(tree, X, y, kept_pairs, 3))
    verdict = splitlab.compare(X, y, cv=GroupKFold(3), groups=GROUPS, **TREE)
    pairs = list(GroupKFold(3).split(X[is_kept], groups=GROUPS[is_kept]))
    expected = score_repeats(tree, X[is_kept], y[is_kept], pairs, 3)
    assert verdict.scores["gini"] == pytest.approx(expected)


def test_unseeded_splitter_gets_the_seed_and_is_not_modified():
    cv = KFold(3, shuffle=True)
    actual = splitlab.compare(X, Y, cv=cv, seed=4, **TREE)
    expected = splitlab.compare(X, Y, cv=KFold(3, shuffle=True, random_state=4), seed=4, **TREE)
    assert actual.to_dict() == expected.to_dict() and cv.random_state is None


def test_pairs_that_follow_a_column_get_its_units():
    pairs = list(GroupKFold(3).split(X, groups=GROUPS))
    assert splitlab.compare(FRAME, "y", cv=pairs, **TREE).details.advantage.n_units == 40
    walks = make_random_walks(0, signal=True, row_count=300)[0].sample(frac=1, random_state=0)
    order = np.argsort(walks["date"].to_numpy())
    pairs = [(order[train], order[test]) for train, test in TimeSeriesSplit(3).split(order)]
    assert splitlab.compare(walks, "y", cv=pairs, **TREE).details.advantage.n_units == 30


def test_audit_reports_leaking_folds_and_changes_nothing():
    frame = make_grouped_rows(0, signal=False, n_groups=40, naming="label")[0]
    cv = KFold(5, shuffle=True, random_state=0)
    verdict = splitlab.compare(frame, "y", cv=cv, **TREE)
    assert verdict.findings[0].kind == "subjects" and "“source”" in verdict.findings[0].text
    assert "source" in verdict.dataset.features and verdict.to_dict()["left_out"] == {}
    assert not splitlab.compare(
        frame, "y", cv=GroupKFold(5), groups=frame["source"], **TREE
    ).findings


def test_audit_reports_shuffled_folds_on_ordered_rows():
    frame = make_random_walks(0, signal=False)[0].drop(columns="date")
    shuffled = splitlab.compare(frame, "y", cv=KFold(5, shuffle=True), **TREE)
    assert [finding.kind for finding in shuffled.findings] == ["file_order"]
    assert not splitlab.compare(frame, "y", cv=KFold(5), **TREE).findings


def test_probes_have_a_split_although_few_rows_are_tested():
    X = np.random.default_rng(0).normal(size=(12_000, 3))
    verdict = splitlab.compare(X, X[:, 0] > 0, cv=[(np.arange(100), np.arange(100, 106))], **TREE)
    assert verdict.details.advantage.n_units == 6


def test_note_says_when_the_splitter_ignores_groups():
    notes = splitlab.compare(X, Y, cv=3, groups=GROUPS, **TREE).notes
    assert any("both training and test" in note for note in notes)
    assert not splitlab.compare(X, Y, cv=GroupKFold(3), groups=GROUPS, **TREE).notes


def test_leak_is_found_under_leave_one_out():
    frame = FRAME[:60].drop(columns="patient_id")
    frame["answer"] = (frame["y"] == "yes") + frame["x0"] / 100
    verdict = splitlab.compare(frame, "y", cv=LeaveOneOut(), **TREE)
    assert {"drop": ["answer"]} in [finding.remedy for finding in verdict.findings]


@pytest.mark.parametrize("name", ["levers", "compare_trees", "imbalance", "depth_curves"])
def test_other_functions_take_cv(name):
    cv = GroupShuffleSplit(2, test_size=0.3, random_state=0)
    result = getattr(splitlab, name)(X, Y, cv=cv, groups=GROUPS)
    assert json.dumps(result.to_dict(), allow_nan=False) and repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": GROUPS, "shuffle": True}, "shuffle=True cannot be combined with groups"),
        ({"groups": GROUPS[:9]}, "groups with shape (9,) is invalid"),
        ({"cv": GroupKFold(3)}, "cv=GroupKFold(...) failed in split. ValueError"),
        ({"cv": GroupKFold(3), "groups": GROUPS[:9]}, "groups with shape (9,) is invalid"),
        ({"cv": GroupKFold(3), "groups": "patient_id"}, "groups with shape () is invalid"),
        ({"cv": 3, "folds": 4}, "folds=4 cannot be combined with cv=3"),
        ({"cv": KFold(3), "group": "x0"}, "group='x0' cannot be combined with cv=KFold(...)"),
        ({"cv": 1}, "cv=1 is invalid"),
        ({"cv": "kfold"}, "cv='kfold' is invalid"),
        ({"cv": KFold}, "is invalid: use a number of folds"),
        ({"cv": []}, "cv is invalid"),
        ({"cv": [1, 2]}, "cv failed in split"),
        ({"cv": [([0, 1], [9_999])]}, "cv failed in split. IndexError"),
        ({"cv": [([0, 1], [])]}, "split 0 has no training rows or no test rows"),
        ({"cv": [([0, 1], [1, 2])]}, "trains on a test row"),
        (
            {"cv": LeavePGroupsOut(2), "groups": GROUPS % 2 + 2 * (Y == "no"), "metric": "roc_auc"},
            "tests only one class",
        ),
    ],
)
def test_invalid_cv_is_rejected(options, message):
    with pytest.raises(splitlab.SplitlabError, match=re.escape(message)):
        splitlab.compare(X, Y, **options)

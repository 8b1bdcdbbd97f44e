"""`estimator=`: the user's own classifier, checked against `cross_val_predict`."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from distributed import LocalCluster
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, get_scorer, log_loss
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import splitlab
from splitlab.core.metrics.registry import SCORER_NAMES
from splitlab.core.utils.progress import Cancelled, Progress, track_progress
from tests.helpers import make_mixed_frame

MIXED = make_mixed_frame()
NUMBERS = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 4)), columns=list("dcba"))
NUMBERS["d"] += MIXED["y"].map({"c": 2, "d": 1, "e": 0})
Y = MIXED["y"]
CV = KFold(3, shuffle=True, random_state=1)


def make_tree(**params):
    return DecisionTreeClassifier(**{"max_depth": 4, "random_state": 0} | params)


def make_encoding_pipeline():
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, ["colour"]), remainder="passthrough")
    return make_pipeline(columns, make_tree())


def set_criterion(estimator, criterion):
    [name] = [name for name, value in estimator.get_params().items() if str(value) == "gini"]
    return clone(estimator).set_params(**{name: criterion})


def assert_scores_match(verdict, estimator, X, y, cv=CV):
    for criterion, score in verdict.scores.items():
        y_pred = cross_val_predict(set_criterion(estimator, criterion), X, y, cv=cv)
        assert score == pytest.approx(balanced_accuracy_score(y, y_pred), abs=1e-12)


@pytest.mark.parametrize(
    "estimator",
    [
        make_tree(max_features=2, class_weight={"c": 9, "d": 1, "e": 2}),
        RandomForestClassifier(4, max_samples=0.5, random_state=7),
        BaggingClassifier(make_tree(), n_estimators=3, random_state=1),
        AdaBoostClassifier(make_tree(max_depth=2), n_estimators=3, random_state=1),
        GridSearchCV(make_tree(), {"max_depth": [2, 5]}, cv=2),
        make_sampling_pipeline(SMOTE(random_state=3), make_tree()),
        make_pipeline(SelectFromModel(LogisticRegression()), make_tree()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scores_and_pipeline_equal_scikit_learn(estimator):
    before = repr(estimator)
    verdict = splitlab.compare(NUMBERS, Y, estimator=estimator, cv=CV)
    assert_scores_match(verdict, estimator, NUMBERS, Y)
    recommended = set_criterion(estimator, verdict.recommendation)
    # For probabilities, cross_val_predict renumbers the labels, which breaks class_weight.
    y_proba = np.zeros((len(Y), 3))
    for train, test in CV.split(NUMBERS):
        y_proba[test] = recommended.fit(NUMBERS.iloc[train], Y[train]).predict_proba(
            NUMBERS.iloc[test]
        )
    actual = verdict.metrics["log_loss"][verdict.recommendation]
    assert actual == pytest.approx(log_loss(Y, y_proba))
    pipeline = pickle.loads(pickle.dumps(verdict.pipeline))
    assert type(pipeline) is type(estimator)
    expected = recommended.fit(NUMBERS, Y).predict_proba(NUMBERS)
    assert np.array_equal(pipeline.predict_proba(NUMBERS), expected)
    assert repr(estimator) == before and not hasattr(estimator, "classes_")


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype({"a": "float32"}).set_axis(np.arange(150)[::-1]),
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
        pl.from_pandas,
    ],
)
def test_estimator_gets_the_given_type(convert):
    X, received = convert(NUMBERS), set()

    def describe_rows(rows):
        return type(rows), str(getattr(rows, "dtypes", None))

    def record_rows(rows):
        received.add(describe_rows(rows))
        return np.asarray(rows)

    estimator = make_pipeline(FunctionTransformer(record_rows), make_tree())
    verdict = splitlab.compare(X, Y.to_numpy(), estimator=estimator, cv=CV)
    predictions = verdict.predict(X)
    assert received == {describe_rows(X)}
    assert list(predictions["prediction"]) == list(verdict.pipeline.predict(X))
    assert_scores_match(verdict, estimator, X, Y)


@pytest.mark.parametrize(
    "labels", [[10, 2, 33], ["10", "2", "02"], ["Yes", "yes", "NA"], [True, False, False]]
)
def test_estimator_gets_the_given_labels(labels):
    y = Y.map(dict(zip("cde", labels, strict=True)))
    # scikit-learn looks up the weight of a string of digits under its integer.
    estimator = make_tree(class_weight={10 if labels[0] == "10" else labels[0]: 8})
    verdict = splitlab.compare(NUMBERS, y, estimator=estimator, cv=CV)
    assert_scores_match(verdict, estimator, NUMBERS, y)
    predictions, pipeline = verdict.predict(NUMBERS), verdict.pipeline
    assert predictions["prediction"].tolist() == pipeline.predict(NUMBERS).tolist()
    for label, expected in zip(pipeline.classes_, pipeline.predict_proba(NUMBERS).T, strict=True):
        assert np.array_equal(predictions[f"probability_{label}"], expected)


def test_rows_with_missing_target_are_dropped_and_all_columns_are_passed():
    frame = MIXED.assign(row_id=np.arange(150), y=Y.mask(np.arange(150) % 7 == 0))
    frame.iloc[14] = np.nan
    verdict = splitlab.compare(frame, "y", estimator=make_encoding_pipeline(), cv=CV)
    kept = frame.dropna(subset="y")
    assert_scores_match(verdict, make_encoding_pipeline(), kept.drop(columns="y"), kept["y"])
    assert verdict.to_dict()["left_out"] == {}
    assert any("“row_id”" in note for note in verdict.notes)
    verdict = splitlab.compare(frame, "y", estimator=make_encoding_pipeline(), cv=CV, drop="row_id")
    assert list(verdict.pipeline.feature_names_in_) == ["size", "colour", "count"]


def test_text_goes_to_a_vectorizer():
    texts = pd.Series(
        [f"note {index} says that it is {label * 2}" for index, label in enumerate(Y)]
    )
    estimator = make_pipeline(CountVectorizer(), make_tree())
    verdict = splitlab.compare(texts, Y, estimator=estimator, cv=CV)
    assert verdict.scores == {"gini": 1, "entropy": 1} and not verdict.findings
    assert verdict.predict(texts[:3])["prediction"].tolist() == Y[:3].tolist()


def test_bare_estimator_gets_our_preprocessing_only_if_it_needs_it():
    options = {"folds": 3, "repeats": 2}
    verdict = splitlab.compare(MIXED, "y", estimator=make_tree(random_state=None), **options)
    expected = splitlab.compare(MIXED, "y", max_depth=4, class_weight=None, **options)
    assert (verdict.scores, verdict.interval) == (expected.scores, expected.interval)
    assert list(verdict.pipeline.named_steps) == ["prepare", "model"]
    pd.testing.assert_frame_equal(verdict.predict(MIXED), expected.predict(MIXED))
    assert np.array_equal(verdict.pipeline.predict(MIXED), expected.pipeline.predict(MIXED))


def test_unset_seeds_are_paired_at_any_depth_and_set_seeds_are_kept():
    def make_search(seed):
        forest = RandomForestClassifier(2, random_state=seed)
        selector = SelectFromModel(DecisionTreeRegressor(max_features=1, random_state=99))
        pipeline = Pipeline([("select", selector), ("sample", "passthrough"), ("model", forest)])
        folds = KFold(2, shuffle=True, random_state=seed)
        return GridSearchCV(pipeline, {"model__max_depth": [1, 2]}, cv=folds)

    y = Y.map({"c": 0, "d": 1, "e": 2})
    verdict = splitlab.compare(NUMBERS, y, estimator=make_search(None), cv=CV, seed=5)
    assert_scores_match(verdict, make_search(5), NUMBERS, y)
    assert verdict.pipeline.cv.random_state == 5


def test_predictions_come_from_predict_not_from_the_probabilities():
    y = Y == "c"
    estimator = FixedThresholdClassifier(make_tree(min_samples_leaf=9), threshold=0.1)
    assert_scores_match(
        splitlab.compare(NUMBERS, y, estimator=estimator, cv=CV), estimator, NUMBERS, y
    )


def test_threshold_holds_in_scores_pipeline_and_predictions():
    y, tree = Y.where(Y == "c", "other"), make_tree(min_samples_leaf=9)
    verdict = splitlab.compare(NUMBERS, y, estimator=tree, cv=CV, threshold=0.1)
    assert_scores_match(
        verdict, FixedThresholdClassifier(tree, threshold=0.1, pos_label="c"), NUMBERS, y
    )
    predictions = verdict.predict(NUMBERS)
    assert (predictions["prediction"] == "c").equals(predictions["probability_c"] >= 0.1)
    assert predictions["prediction"].tolist() == verdict.pipeline.predict(NUMBERS).tolist()


HARD_VOTING = VotingClassifier([("tree", make_tree()), ("linear", LogisticRegression())])


def test_without_predict_proba_only_label_metrics_are_reported():
    verdict = splitlab.compare(NUMBERS, Y, estimator=HARD_VOTING, cv=CV)
    assert_scores_match(verdict, HARD_VOTING, NUMBERS, Y)
    assert list(verdict.metrics) == ["balanced_accuracy", "accuracy", "macro_f1", "mcc"]
    assert list(verdict.predict(NUMBERS)) == ["row", "prediction"]
    assert "Calibration for" not in splitlab.report(verdict)


def test_test_set_reaches_the_estimator_in_the_training_column_order():
    train, test = MIXED[:100], MIXED[100:].iloc[:, ::-1].assign(extra=1)
    test.loc[120, "y"] = None
    verdict = splitlab.compare(train, "y", estimator=make_encoding_pipeline(), cv=3, test=test)
    scored = test.dropna(subset="y")
    for criterion, score in verdict.scores.items():
        model = set_criterion(make_encoding_pipeline(), criterion)
        model.fit(train.drop(columns="y"), train["y"])
        assert score == pytest.approx(balanced_accuracy_score(scored["y"], model.predict(scored)))
    with pytest.raises(splitlab.SplitlabError, match="lack “colour”"):
        verdict.predict(test.drop(columns="colour"))


def test_verdict_displays_and_serializes():
    groups = np.arange(150) // 3 + 70_000
    verdict = splitlab.compare(MIXED, "y", estimator=make_encoding_pipeline(), cv=CV, groups=groups)
    values = json.loads(json.dumps(verdict.to_dict(), allow_nan=False))
    assert (values["model"], values["folding"]) == ("custom", "custom")
    report = splitlab.report(verdict)
    for text in (repr(verdict), verdict._repr_html_(), report):
        assert "your estimator" in text and "decisiontreeclassifier__criterion" in text
    assert (
        "cv=cv, groups=groups, estimator=estimator)" in report and "70000" not in report[-50_000:]
    )


def test_configuration_of_the_caller_reaches_the_workers():
    by_name = make_column_transformer(("passthrough", ["d", "a"]))
    estimator = make_pipeline(StandardScaler(), by_name, make_tree())
    with sklearn.config_context(transform_output="pandas"):
        verdict = splitlab.compare(NUMBERS, Y, estimator=estimator, cv=CV)
        assert_scores_match(verdict, estimator, NUMBERS, Y)


def test_cancel_stops_the_remaining_fits():
    progress, calls = Progress(), []

    def cancel(rows):
        calls.append(progress.total)
        progress.cancelled = True
        return rows

    estimator = make_pipeline(FunctionTransformer(cancel), make_tree())
    with track_progress(progress), pytest.raises(Cancelled):
        splitlab.compare(NUMBERS, Y, estimator=estimator, cv=KFold(150))
    assert set(calls) == {300} and len(calls) < 300


def test_dask_gives_the_same_verdict_and_errors():
    estimator = make_pipeline(FunctionTransformer(lambda X: X[["d", "a"]]), make_tree())
    expected = splitlab.compare(NUMBERS, Y, estimator=estimator, cv=CV).to_dict()
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with (
        LocalCluster(n_workers=1, processes=False, **options) as dask,
        splitlab.cluster(dask.scheduler_address),
    ):
        assert splitlab.compare(NUMBERS, Y, estimator=estimator, cv=CV).to_dict() == expected
        assert dask.scheduler.n_tasks >= 6
        with pytest.raises(splitlab.SplitlabError, match="failed in fit") as raised:
            splitlab.compare(NUMBERS[["b"]], Y, estimator=estimator, cv=CV)
        assert isinstance(raised.value.__cause__, KeyError)


@pytest.mark.parametrize("name", SCORER_NAMES)
def test_scorer_name_selects_the_same_metric(name):
    y, pair = Y == "e", (np.arange(100), np.arange(100, 150))
    verdict = splitlab.compare(NUMBERS, y, estimator=make_tree(), cv=[pair], metric=name)
    expected = get_scorer(name)(make_tree().fit(NUMBERS[:100], y[:100]), NUMBERS[100:], y[100:])
    assert verdict.metric.direction * verdict.scores["gini"] == pytest.approx(expected)


TWO_TREES = VotingClassifier([("a", make_tree()), ("b", make_tree())])
PIPELINE = Pipeline([("model", make_tree())])


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (LogisticRegression(), {}, "estimator=LogisticRegression(...) is invalid: it has no"),
        (DecisionTreeRegressor(), {}, "no parameter criterion"),
        (DecisionTreeClassifier, {}, "use an instance"),
        ("tree", {}, "estimator='tree' is invalid"),
        (TWO_TREES, {}, "2 parameters criterion (a__criterion, b__criterion)"),
        (GridSearchCV(make_tree(), {"criterion": ["gini"]}), {}, "'criterion' of param_grid"),
        (GridSearchCV(PIPELINE, [{"model": [make_tree()]}]), {}, "'model' of param_grid"),
        (
            make_pipeline(GridSearchCV(PIPELINE, {"model__criterion": ["gini"]})),
            {},
            "'model__criterion' of gridsearchcv__param_grid",
        ),
        (make_tree(), {"max_depth": None}, "max_depth=None cannot be combined with estimator="),
        (make_tree(), {"model": "forest"}, "model='forest' cannot be combined"),
        (make_tree(), {"keep": ["a"]}, "keep=['a'] has no effect"),
        (HARD_VOTING, {"metric": "roc_auc"}, "metric='roc_auc' needs predict_proba"),
        (HARD_VOTING, {"threshold": 0.2}, "threshold=0.2 needs predict_proba"),
    ],
)
def test_invalid_estimator_is_rejected(estimator, options, message):
    with pytest.raises(splitlab.SplitlabError, match=re.escape(message)):
        splitlab.compare(NUMBERS, Y, estimator=estimator, **options)


def test_error_in_fit_names_the_parameter_and_keeps_the_cause():
    estimator = make_pipeline(StandardScaler(), make_tree())
    with pytest.raises(
        splitlab.SplitlabError, match=r"estimator=Pipeline.* failed in fit"
    ) as raised:
        splitlab.compare(MIXED, "y", estimator=estimator, cv=StratifiedKFold(3))
    assert "could not convert" in str(raised.value.__cause__)


def test_error_in_a_worker_process_keeps_the_cause():
    estimator = make_pipeline(StandardScaler(), RandomForestClassifier(2))
    with pytest.raises(splitlab.SplitlabError, match="failed in fit") as raised:
        splitlab.compare(MIXED, "y", estimator=estimator, cv=CV)
    assert "could not convert" in str(raised.value.__cause__)


@pytest.mark.parametrize("empty_count", [0, 50_000])
def test_estimator_gets_a_sparse_matrix(empty_count):
    blocks = [sparse.coo_array((150, empty_count)), sparse.coo_array(NUMBERS.clip(0))]
    X = sparse.hstack(blocks, format="coo")
    verdict = splitlab.compare(X, Y, estimator=make_tree(), cv=CV)
    assert_scores_match(verdict, make_tree(), X, Y)
    assert verdict.predict(X)["prediction"].tolist() == verdict.pipeline.predict(X).tolist()
    assert any("random projection" in note for note in verdict.notes) == bool(empty_count)


def test_audit_finds_duplicates_in_a_wide_sparse_matrix():
    X = sparse.random(150, 2_000, density=0.02, format="csr", random_state=0)
    options = {"estimator": make_tree(), "folds": 3, "repeats": 1}
    assert splitlab.compare(X, Y, **options).to_dict()["folding"] == "stratified"
    indices = np.random.default_rng(0).integers(50, size=150)
    assert splitlab.compare(X[indices], Y[indices], **options).to_dict()["folding"] == "grouped"


def test_sparse_input_needs_an_estimator_and_only_compare_takes_that():
    for options in ({}, {"estimator": make_tree(), "drop": ["0"]}):
        with pytest.raises(splitlab.SplitlabError, match="sparse csr_matrix needs estimator"):
            splitlab.compare(sparse.csr_matrix(NUMBERS), Y, **options)
    for name in ("levers", "compare_trees", "imbalance", "timing", "depth_curves"):
        with pytest.raises(splitlab.SplitlabError, match=r"estimator=.*only compare takes it"):
            getattr(splitlab, name)(NUMBERS, Y, estimator=make_tree())

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.analysis import levers
from splitlab.core.analysis.cv_results import run_search
from splitlab.core.estimators.tree import TreeSpec
from splitlab.core.reporting.levers import build_levers_section, format_levers_headline
from tests.helpers import make_mixed_frame

QUICK = {"folds": 3, "repeats": 1}


@pytest.fixture(scope="module")
def frame():
    rows = make_mixed_frame(row_count=900, n_classes=2)
    return rows[(rows["y"] == "e") | (rows.index < 300)]


@pytest.mark.parametrize("metric", ["balanced_accuracy", "brier"])
def test_each_gain_is_the_difference_between_two_verdicts(frame, metric):
    options, sign = QUICK | {"metric": metric}, -1 if metric == "brier" else 1
    result, verdict = (
        splitlab.levers(frame, "y", **options),
        splitlab.compare(frame, "y", **options),
    )

    def compute_corrected_score(**overrides):
        """Return the signed score, less the optimism of tuning one criterion alone."""
        other = splitlab.compare(frame, "y", **options | overrides)
        results = other.details.results
        space = replace(other.settings.make_search_space(other.dataset), criteria=[criterion])
        search = run_search(results.evaluator, other.settings, space, other.metric)
        alone = search.evaluations[criterion]
        return sign * other.scores[criterion] - alone.optimism

    criterion, same = verdict.recommendation, {"class_weight": verdict.class_weight}
    tree, unlimited = (
        sign * verdict.expected_scores[criterion],
        compute_corrected_score(**same, max_depth=None),
    )
    gains = {lever["name"]: lever["gain"] for lever in result.to_dict()["levers"]}
    assert gains == pytest.approx(
        {
            "criterion": abs(verdict.difference),
            "depth": tree - unlimited,
            "class_weight": verdict.weights_gain.value,
            "pruning": compute_corrected_score(**same, model="pruned_tree") - unlimited,
            "forest": compute_corrected_score(model="forest") - tree,
        }
    )
    assert gains["depth"] > 0
    assert list(gains.values()) == sorted(gains.values(), key=abs, reverse=True)


@pytest.mark.parametrize(
    ("initial", "n_informative"),
    [
        ({"max_depth": None, "class_weight": None}, 2),
        ({"model": "forest", "n_estimators": 10}, 2),
        ({"model": "forest", "n_estimators": 10, "max_depth": 1, "class_weight": None}, 4),
    ],
)
def test_each_offered_change_delivers_its_gain(initial, n_informative):
    shape = {"n_features": n_informative + 2, "n_informative": n_informative}
    X, y = make_classification(1500, **shape, weights=[0.9], flip_y=0.05, random_state=1)
    frame = pd.DataFrame(X.round(3)).assign(y=y)
    result = splitlab.levers(frame, "y", **QUICK, **initial)
    criterion = result.verdict.recommendation
    before = result.verdict.expected_scores[criterion]
    offers = [lever for lever in result.levers if lever.change]
    assert len(offers) >= 2
    for lever in offers:
        options = QUICK | initial | lever.change
        if options.get("model") != "forest":
            options.pop("n_estimators", None)
        after = splitlab.compare(frame, "y", **options)
        assert after.expected_scores[after.recommendation] > before
        assert after.expected_scores[criterion] == pytest.approx(
            before + lever.change_gain.value, abs=0.02
        )


def test_depth_lever_of_a_forest_measures_the_forest(frame):
    options = QUICK | {"model": "forest", "n_estimators": 10, "class_weight": "balanced"}
    result = splitlab.levers(frame, "y", **options)
    criterion, lever = result.verdict.recommendation, result["depth"]
    depth = splitlab.compare(frame, "y", **QUICK, class_weight="balanced").max_depth[criterion]
    limited = splitlab.compare(frame, "y", **options, max_depth=depth).scores[criterion]
    assert lever.gain.value == pytest.approx(limited - result.verdict.scores[criterion])
    assert lever.change == {"max_depth": depth} and not lever.in_force
    assert splitlab.levers(frame, "y", **options, max_depth=depth)["depth"].in_force


def test_forest_on_fewer_folds_keeps_the_training_size(monkeypatch):
    monkeypatch.setattr(levers, "_FOREST_MARGINS", (0.45, 0.3))
    X, y = make_classification(300, 6, n_informative=4, flip_y=0.1, random_state=0)
    result = splitlab.levers(X, y)
    # 5 / 0.3**2 requires 56 test rows.
    folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(X, y))[:2]

    def score_estimator(estimator):
        y_pred = [estimator.fit(X[train], y[train]).predict(X[test]) for train, test in folds]
        y_true = [y[test] for _, test in folds]
        return balanced_accuracy_score(np.concatenate(y_true), np.concatenate(y_pred))

    params = {"criterion": result.verdict.recommendation, "random_state": 0}
    tree = DecisionTreeClassifier(max_depth=result.verdict.max_depth[params["criterion"]], **params)
    expected = score_estimator(RandomForestClassifier(**params)) - score_estimator(tree)
    expected += result.verdict.scores["gini"] - result.verdict.expected_scores["gini"]
    assert expected and result["forest"].gain.value == pytest.approx(expected)
    assert result.forest_rows == 300 and "sample" not in repr(result)


def test_forest_stops_after_one_fold_if_its_gain_is_settled(monkeypatch):
    monkeypatch.setattr(levers, "_FOREST_MARGINS", (0.2, 0.1))
    X, y = make_classification(1500, 10, n_informative=10, n_redundant=0, random_state=0)
    train, test = next(StratifiedKFold(10, shuffle=True, random_state=0).split(X, y))
    # A stump is so far behind that 150 test rows settle the gain.
    monkeypatch.setattr(TreeSpec, "make_grid", lambda *_: (1,))
    monkeypatch.setattr(levers, "_SETTLED_GAIN_RATIO", 1)
    result = splitlab.levers(X, y)
    params = {"criterion": result.verdict.recommendation, "random_state": 0}
    forest, tree = (
        balanced_accuracy_score(y[test], estimator.fit(X[train], y[train]).predict(X[test]))
        for estimator in (
            RandomForestClassifier(**params),
            DecisionTreeClassifier(max_depth=1, **params),
        )
    )
    assert result["forest"].gain.value == pytest.approx(forest - tree)


def test_every_text_on_a_sampled_forest_names_the_sample(monkeypatch):
    monkeypatch.setattr(levers, "MAX_FOREST_ROWS", 400)
    X, y = make_classification(600, 12, n_informative=10, random_state=0)
    result = splitlab.levers(X, y, **QUICK)
    names = {lever.name for lever in result.levers}
    assert names == {"criterion", "depth", "class_weight", "pruning", "forest"}
    assert 400 <= result.forest_rows <= 401
    headline, _, caption, buttons = build_levers_section(result)
    for text in (headline.text, caption.text, buttons.items[0][0]):
        assert "forest" in text and f"on a sample of {result.forest_rows} rows" in text


def test_forest_headline_omits_levers_of_a_single_tree(frame):
    result = splitlab.levers(frame, "y", model="forest", n_estimators=5, metric="log_loss", **QUICK)
    assert result.levers[0].name == "pruning" and "single tree" in repr(result)
    assert "pruning" not in format_levers_headline(result)


def test_terminal_text_omits_chart_legends(frame):
    result = splitlab.levers(frame, "y", folds=3, repeats=2)
    assert "shaded" not in (repr(result) + repr(result.verdict)).lower()
    assert "shaded band" in result._repr_html_()


def test_gain_within_the_noise_gets_no_button():
    X, y = make_classification(120, 8, n_informative=5, flip_y=0.2, random_state=1)
    result = splitlab.levers(X, y, **QUICK)
    assert result["forest"].gain.value > 0.01
    assert [lever.change for lever in result.levers] == [None] * 5


def test_a_depth_limit_that_tuning_rejects_is_not_in_force_and_gains_nothing():
    x = np.tile(np.arange(64), 6)
    frame = pd.DataFrame({"x": x + np.arange(len(x)) / 1000, "y": x % 2})
    verdict = splitlab.compare(frame, "y", shuffle=True, **QUICK)
    assert verdict.max_depth[verdict.recommendation] is None
    lever = levers.measure_tree_levers(verdict)["depth"]
    assert (lever.in_force, lever.gain.value, lever.change) == (False, 0, None)

"""The verdict's sentences must agree with its numbers."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, confusion_matrix, precision_score, recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.analysis.class_metrics import (
    get_effective_threshold,
    is_fit_time_distinct,
    make_class_table,
)
from splitlab.core.analysis.levers import Lever, Levers
from splitlab.core.analysis.test_set import apply_threshold
from splitlab.core.metrics.registry import METRICS
from splitlab.core.model_selection.intervals import Estimate
from splitlab.core.reporting.charts.verdict import render_confusion_matrix
from splitlab.core.reporting.levers import build_levers_section
from splitlab.core.reporting.script import format_constructor
from splitlab.core.reporting.verdict import (
    build_detail_blocks,
    describe_class_weight,
    describe_cost,
    describe_limitation,
    format_verdict_headline,
    list_warnings,
)
from splitlab.core.reporting.verdict_tables import (
    build_comparison_table,
    build_threshold_table,
)
from tests.helpers import DATA_DIRECTORY, make_mixed_frame

QUICK = {"folds": 3, "repeats": 1}


@pytest.fixture(scope="module")
def binary_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4)).round(2)
    return X, np.where(X[:, :2].sum(axis=1) + rng.normal(size=600) > 1.7, "rare", "common")


def parse_rows(table):
    return {row.title: [parse_number(text) for text in row.values] for row in table.rows}


def parse_number(text):
    match = re.fullmatch(r"[−+]?[\d,.]+", text)
    return match and float(text.replace("−", "-").replace(",", ""))


def parse_decimals(text):
    return [float(match.replace("−", "-")) for match in re.findall(r"−?\d+\.\d+", text)]


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    row_count=st.sampled_from([40, 150, 1500]),
    n_classes=st.integers(2, 4),
    options=st.fixed_dictionaries(
        {
            "metric": st.sampled_from(list(METRICS)),
            "model": st.sampled_from(["tree", "pruned_tree"]),
            "max_depth": st.sampled_from(["auto", 1, 2, None]),
            "class_weight": st.sampled_from(["auto", None, "balanced"]),
            "margin": st.sampled_from([0, 0.01, 0.05]),
        }
    ),
)
def test_sentences_match_the_scores_and_intervals(seed, row_count, n_classes, options):
    frame = make_mixed_frame(seed, row_count, n_classes)
    verdict = splitlab.compare(frame, "y", folds=3, repeats=1, **options)
    headline, table = format_verdict_headline(verdict), build_comparison_table(verdict)
    scale, sign, margin = verdict.metric.unit.scale, verdict.metric.direction, options["margin"]
    low, high = sorted(sign * bound for bound in verdict.interval)
    tolerance = 0.00051 * scale
    rows = list(parse_rows(table).values())
    for gini, entropy, difference in (row for row in rows if None not in row):
        assert difference == pytest.approx(entropy - gini)
    expected_scores = [scale * score for score in verdict.expected_scores.values()]
    assert rows[0][:2] == pytest.approx(expected_scores, abs=tolerance)
    assert headline.lower().startswith(f"use {verdict.recommendation} for a")
    assert ("is better" in headline) == (verdict.outcome in ("gini", "entropy"))
    costs = parse_decimals(describe_cost(verdict))
    if "is better" in headline:
        assert (low > 0) if "entropy" in headline else (high < 0)
        assert parse_decimals(headline) == pytest.approx([abs(rows[0][2])])
        assert costs == pytest.approx([scale * min(abs(low), abs(high))], abs=tolerance)
    else:
        assert ("Use entropy" in headline) == (sign * verdict.difference > margin)
        worst_cost = max(-low if "Use entropy" in headline else high, verdict.expected_cost)
        expected = [scale * verdict.expected_cost, scale * worst_cost]
        assert costs == pytest.approx(expected, abs=tolerance)
    if "will do" in headline:
        assert max(-low, high) <= 3 * margin and not describe_limitation(verdict)
    assert ("Both models use" in (describe_class_weight(verdict) or "")) == bool(
        verdict.class_weight
    )


@pytest.mark.parametrize("threshold", [None, 0.1, 0.6])
def test_tables_match_scikit_learn(binary_data, threshold):
    X, y = binary_data
    verdict = splitlab.compare(X, y, max_depth=4, class_weight=None, threshold=threshold, **QUICK)
    rows = parse_rows(build_comparison_table(verdict)) | parse_rows(
        build_threshold_table(verdict.details.results)
    )
    for index, criterion in enumerate(("gini", "entropy")):
        tree = DecisionTreeClassifier(criterion=criterion, max_depth=4, random_state=0)
        cv = StratifiedKFold(3, shuffle=True, random_state=0)
        rates = cross_val_predict(tree, X, y, cv=cv, method="predict_proba")[:, 1]
        pair = y == "rare", rates >= threshold if threshold else rates > 0.5
        _, false_positives, missed, caught = confusion_matrix(*pair).ravel()
        expected = {
            "Accuracy": 100 * accuracy_score(*pair),
            "Precision of “rare”": 100 * precision_score(*pair),
            "Recall of “rare”": 100 * recall_score(*pair),
            "Flagged (predicted positives)": caught + false_positives,
            "Caught (true positives)": caught,
            "Missed (false negatives)": missed,
        }
        actual = {title: rows[title][index] for title in expected}
        assert actual == pytest.approx(expected, abs=0.051)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"rare": 3.3}])
def test_effective_threshold_reproduces_the_default_predictions(binary_data, class_weight):
    verdict = splitlab.compare(*binary_data, max_depth=2, class_weight=class_weight, **QUICK)
    # argmax gives a tie to the first class, and `threshold` to the focus class.
    assert (
        apply_threshold(verdict, get_effective_threshold(verdict.details.results) + 1e-9).scores
        == verdict.scores
    )


def test_fit_time_ratio_needs_equal_depths_and_disjoint_ranges(binary_data):
    assert is_fit_time_distinct([3, 4, 3, 3, 3], [1, 2, 1, 1, 1])
    assert not is_fit_time_distinct([3, 4, 3, 3, 3], [1, 9, 1, 1, 1])
    assert not is_fit_time_distinct([3], [1])
    verdict = splitlab.compare(*binary_data, max_depth=2, **QUICK)
    for depth, expected in ((2, "within noise"), (5, "depths differ")):
        table = build_comparison_table(replace(verdict, max_depth={"gini": 2, "entropy": depth}))
        [row] = (row for row in table.rows if row.title == "Fit time")
        assert (row.values[2], row.remarks[2]) == ("", expected)


def test_few_groups_are_named_as_the_cause():
    verdict = splitlab.compare(DATA_DIRECTORY / "penguins.csv", "species", group="sex")
    assert "cannot compare" in format_verdict_headline(verdict)
    assert re.search(r"only \d groups", describe_limitation(verdict))


def test_lever_sentence_names_the_first_button_and_no_insignificant_gain(binary_data):
    verdict = splitlab.compare(*binary_data, model="forest", n_estimators=10, **QUICK)
    assert verdict.outcome == "undecided" and verdict.decision_rule == "prior_corrected"
    assert "no class weights" in describe_class_weight(verdict)
    small, large = (Estimate(gain, 1e-4, 0, 600, True) for gain in (0.02, 0.05))
    offers = (
        Lever("pruning", large, False, {"model": "pruned_tree"}, small),
        Lever("class_weight", small, False, {"class_weight": "auto"}, large),
    )
    headline, plot, _, buttons = build_levers_section(Levers(verdict, offers, 600))
    assert headline.text == f"The criterion makes no clear difference. {buttons.items[0][0]}."
    assert "prior-corrected" in headline.text and "Prior-corrected" in plot.rows[1].title
    no_offers = (Lever("pruning", large, False),)
    headline, *_, buttons = build_levers_section(Levers(verdict, no_offers, 600))
    assert "No change" in headline.text and not buttons.items


def test_terminal_and_notebook_show_the_table_and_the_constructor(binary_data):
    verdict = splitlab.compare(*binary_data, metric="mcc", **QUICK)
    for text in (repr(verdict), html.unescape(verdict._repr_html_())):
        assert text.index("Entropy − Gini") < text.index(format_constructor(verdict))
        assert f"{verdict.expected_scores['gini']:.3f}" in text and "t-test" not in text


def test_bins_are_listed_in_ascending_order():
    frame = make_mixed_frame().assign(y=np.linspace(0, 150, 150))
    verdict = splitlab.compare(frame, "y", bins=[9, 20, 100], **QUICK)
    expected, matrix = list(verdict.dataset.class_counts), render_confusion_matrix(verdict, "gini")
    assert make_class_table(verdict)["class"].tolist() == expected != sorted(expected)
    assert sorted(expected, key=html.unescape(matrix).index) == expected


def test_class_and_target_names_are_escaped():
    frame = make_mixed_frame(n_classes=2)
    frame["<img>"] = frame.pop("y").map("<img src={}>".format)
    markup = splitlab.compare(frame, "<img>", threshold=0.5, **QUICK)._repr_html_()
    assert "<img" not in markup and "Recall of “&lt;img" in markup


def test_zero_recall_under_both_criteria_gives_a_warning():
    y = np.where(np.arange(3000) % 10, "common", "rare")
    frame = make_mixed_frame(row_count=3000).assign(y=y)
    verdict = splitlab.compare(
        frame, "y", metric="recall", max_depth=1, class_weight=None, repeats=1
    )
    assert verdict.outcome == "equivalent"
    assert "Both models have zero recall for “rare”." in list_warnings(verdict)


@pytest.mark.parametrize(("metric", "expected"), [("brier", "gini"), ("log_loss", "entropy")])
def test_lower_score_wins_under_a_loss_metric(metric, expected):
    # At depth 1, Gini isolates one of these classes and entropy halves them.
    y = np.random.default_rng(0).choice(5, 20_000, p=[0.4, 0.15, 0.15, 0.15, 0.15])
    frame = make_mixed_frame(row_count=20_000)[[]].assign(first=y == 0, half=y < 2, y=y)
    verdict = splitlab.compare(
        frame, "y", metric=metric, max_depth=1, class_weight=None, margin=0, repeats=1
    )
    assert verdict.difference == pytest.approx(verdict.scores["entropy"] - verdict.scores["gini"])
    assert verdict.outcome == min(verdict.scores, key=verdict.scores.get) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "2 of the 10 repeats, so they can differ"), (QUICK, "all folds that were run.")],
)
def test_validation_curves_name_their_folds(options, expected):
    verdict = splitlab.compare(make_mixed_frame(row_count=60), "y", **options)
    [curves], _ = build_detail_blocks(verdict)[2].sides
    assert curves.caption.startswith(f"Validation curves from {expected}")

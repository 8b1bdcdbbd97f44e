from dataclasses import replace

import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import splitlab
from splitlab.core.analysis.effects import DifferenceSummary, Effect
from splitlab.core.analysis.evidence import VARIANTS, load_measurements, measure_table
from splitlab.core.diagnostics.audit import build_dataset
from splitlab.core.io.bundled import load_catalog
from splitlab.core.reporting.evidence import (
    build_effect_cards,
    format_evidence_headline,
    tabulate_cases,
    tabulate_effects,
    tabulate_models,
)
from tests.helpers import ROOT, make_mixed_frame

DIFFERENCES = st.lists(st.integers(-80, 80), min_size=6, max_size=30, unique=True).map(
    lambda integers: [integer / 1000 for integer in integers]
)
# The stored results are from scikit-learn 1.9, and 1.8 grows different weighted trees.
HAS_DIFFERENT_WEIGHTED_TREES = sklearn.__version__.startswith("1.8.")


def make_measurements(**means):
    """Make 11 measurements whose mean difference is 0, except for the variants in `means`."""
    template = replace(load_measurements()["zoo"], n_classes=2, row_count=100, imbalance_ratio=1.0)
    estimate = template.differences["tree"]
    return tuple(
        replace(
            template,
            differences={
                variant: replace(estimate, value=0.001 * step + means.get(variant, 0))
                for variant in VARIANTS
            },
        )
        for step in range(-5, 6)
    )


def test_stored_measurement_is_reproducible():
    entry = load_catalog()["zoo"]
    dataset = build_dataset(splitlab.bundled_table("zoo"), entry.target)
    measured = measure_table(entry.title, dataset).to_record()
    stored = load_measurements()["zoo"].to_record()
    for name in measured.keys() - {"key", "creators", "source", "time_ratio"}:
        if HAS_DIFFERENT_WEIGHTED_TREES and name.startswith("weighted_tree."):
            continue
        actual, expected = measured[name], stored[name]
        assert actual == (
            pytest.approx(expected, rel=1e-5) if type(actual) is float else expected
        ), name


@pytest.mark.parametrize(
    ("key", "variant", "options"),
    [
        ("cars", "tree", {"class_weight": None}),
        pytest.param(
            *("page_blocks", "weighted_tree", {"class_weight": "balanced"}),
            marks=pytest.mark.skipif(HAS_DIFFERENT_WEIGHTED_TREES, reason="needs scikit-learn 1.9"),
        ),
        ("yeast", "pruned_tree", {"class_weight": None, "model": "pruned_tree"}),
    ],
)
def test_stored_interval_matches_compare(key, variant, options):
    table, target = splitlab.bundled_table(key), load_catalog()[key].target
    verdict = splitlab.compare(table, target, sample=2000, **options)
    expected = load_measurements()[key].differences[variant].interval
    assert verdict.interval == pytest.approx(expected, abs=1e-6)


def test_docs_contain_the_stored_results():
    page, evidence = (ROOT / "docs/evidence.md").read_text("utf-8"), splitlab.evidence()
    for frame in (tabulate_models(evidence), tabulate_effects(evidence, list(VARIANTS))):
        assert all(f"| {' | '.join(row)} |" in page for row in frame.to_numpy())


@settings(max_examples=25)
@given(DIFFERENCES, DIFFERENCES)
def test_effects_match_scipy_t_tests(first, second):
    for actual, expected in (
        (Effect.from_differences(first), stats.ttest_1samp(first, 0)),
        (Effect.from_differences(first, second), stats.ttest_ind(first, second, equal_var=False)),
    ):
        assert actual.interval == pytest.approx(tuple(expected.confidence_interval()))
        assert actual.p_value == pytest.approx(expected.pvalue)


def test_summary_excludes_ties_from_wins_and_from_the_signed_rank_test():
    differences = [0.01, 0.02, 0.03, -0.005, 0.04, 0.05, 0.06, 0.07]
    summary = DifferenceSummary.from_differences([*differences, 0.0])
    assert (summary.table_count, summary.entropy_ahead, summary.gini_ahead) == (9, 7, 1)
    assert (summary.p_value, summary.winner) == (stats.wilcoxon(differences).pvalue, "entropy")
    assert DifferenceSummary.from_differences(differences[:5]).winner is None
    assert DifferenceSummary.from_differences([0.0] * 9).winner is None


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        ({}, "neither criterion is clearly ahead in a tree, weighted tree, pruned tree or forest."),
        (
            {"tree": 0.02, "pruned_tree": 0.01, "forest": -0.03},
            "Gini leads on average by 3.0 points in a forest; entropy leads on average by 2.0 "
            "points in a tree and 1.0 points in a pruned tree; neither is clearly ahead in a "
            "weighted tree.",
        ),
    ],
)
def test_headline_names_the_winner_of_each_variant(means, expected):
    headline = format_evidence_headline(splitlab.Evidence(make_measurements(**means)))
    assert headline == f"Across 11 real tables, in balanced accuracy, {expected}"


def test_only_the_simulated_effect_is_detected():
    shifted = make_measurements(**dict.fromkeys(VARIANTS, 0.02))
    multiclass = (replace(measurement, n_classes=3) for measurement in shifted)
    evidence = splitlab.Evidence((*make_measurements(), *multiclass))
    cards = build_effect_cards(evidence, ["classes", "model", "size"])
    assert [value for _, value, _ in cards] == ["Yes", "No evidence", "Too few tables"]
    assert evidence.estimate_effect("classes").value == pytest.approx(0.02)
    evidence = splitlab.Evidence(make_measurements(forest=0.01))
    assert evidence.estimate_effect("model").value == pytest.approx(0.01)


def test_user_table_is_flagged_and_excluded_from_summaries():
    evidence = splitlab.evidence(make_mixed_frame(row_count=60), "y")
    actual, public_count = evidence.to_dict(), len(load_measurements())
    assert [row["is_yours"] for row in actual["tables"]] == [True] + [False] * public_count
    assert actual | {"tables": actual["tables"][1:]} == splitlab.evidence().to_dict()
    assert tabulate_cases(evidence)["Table"][0].startswith("Yours: ")
    assert "excluded from the means" in repr(evidence)


def test_tables_option_selects_public_tables():
    assert splitlab.evidence(tables=["Zoo", "iris", "zoo"]).overall.table_count == 2
    with pytest.raises(splitlab.SplitlabError, match=r"tables='zo' is invalid.*“zoo”"):
        splitlab.evidence(tables=["zo"])
    with pytest.raises(splitlab.SplitlabError, match=r"tables=\[\] is invalid"):
        splitlab.evidence(tables=[])

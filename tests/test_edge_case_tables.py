"""Any small table gives a result that can be rendered and serialized, or a SplitlabError."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import splitlab
from splitlab.core.analysis.regions import compute_regions
from splitlab.core.metrics.registry import METRICS
from splitlab.core.reporting.charts.scatter import SplitPlot, plot_regions
from splitlab.core.reporting.charts.verdict import plot_calibration, plot_tuning_curves
from splitlab.core.reporting.export import to_json
from splitlab.core.reporting.terminal import render_for_stdout
from splitlab.core.reporting.trees import format_rules
from splitlab.core.tree.threshold_scan import scan_thresholds

VALUE_POOLS = [
    [0.0, 1.0, 2.5, -3.0, np.nan],
    [np.inf, -np.inf, 1e308, -1e308, 5e-324, 0.0, np.nan],
    [1.0, 1 + 1e-9, 1 + 2e-9, 0.1 + 0.2, 0.3],
    [1e30, 2e29, 1e-30, 16_777_216.0, 16_777_217.0],
    ["a", "b", "missing", None],
    [True, False],
    [
        pd.Timestamp("1677-01-01"),
        pd.Timestamp("9999-12-31"),
        pd.Timestamp("2024-01-01 00:00:01"),
        None,
    ],
]


@st.composite
def draw_frame(draw):
    row_count = draw(st.integers(2, 25))
    pools = {name: st.sampled_from(draw(st.sampled_from(VALUE_POOLS))) for name in ("p", "q", "y")}
    size = {"min_size": row_count, "max_size": row_count}
    return pd.DataFrame({name: draw(st.lists(pool, **size)) for name, pool in pools.items()})


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60)
@given(
    frame=draw_frame(),
    options=st.fixed_dictionaries(
        {"metric": st.sampled_from(list(METRICS))},
        optional={
            "group": st.just("q"),
            "class_weight": st.just("balanced"),
            "min_samples_leaf": st.just(30),
            "bins": st.just(2),
            "model": st.just("pruned_tree"),
        },
    ),
)
def test_results_on_extreme_values_render_and_serialize(frame, options):
    try:
        comparison = splitlab.compare_trees(frame, "y", folds=3, repeats=2, **options)
    except splitlab.SplitlabError:
        reject()
    for name in ("metric", "model"):
        options.pop(name, None)
    ranking = splitlab.rank_features(frame, "y", chance=True, **options)
    for result in (comparison, comparison.verdict, ranking):
        assert json.loads(to_json(result))
        render_for_stdout(result)
    for tree in comparison.trees.values():
        assert "nan" not in format_rules(tree)
        for rule in tree.iter_rules():
            mask = np.ones(len(ranking.frame), dtype=bool)
            for condition, outcome in rule.path:
                mask &= condition.evaluate(ranking.frame) == outcome
            assert mask.sum() == rule.leaf.row_count
    assert plot_tuning_curves(comparison.verdict).data
    assert plot_calibration(comparison.verdict).data
    scan = scan_thresholds(ranking, "p")
    assert SplitPlot(ranking, "p").plot(scan, scan and scan.get_best_condition("gini")).data
    if len(features := comparison.verdict.dataset.features) == 2:
        assert plot_regions(compute_regions(comparison.verdict, *features), "gini").data

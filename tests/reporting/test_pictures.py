"""The scatter plots, tree diagrams, class colors and lessons, without a browser."""

import re

import numpy as np
import pandas as pd
import pytest

import splitlab
from splitlab.core.analysis.model_comparison import fit_models
from splitlab.core.reporting import lessons
from splitlab.core.reporting.charts.bars import make_class_palette, render_class_bar
from splitlab.core.reporting.charts.scatter import MAX_POINTS, SplitPlot
from splitlab.core.reporting.charts.splits import plot_impurity_curves, render_ranking
from splitlab.core.reporting.charts.trees import render_compared_tree
from tests.helpers import make_dataset, make_mixed_frame


def get_traces(ranking, column):
    """Return the point traces by class, and the split traces by name."""
    traces = SplitPlot(ranking, column).plot(None, None).data
    return (
        {trace.hovertext: trace for trace in traces if trace.mode == "markers"},
        {trace.name: trace for trace in traces if trace.mode == "lines"},
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("column", ["size", "count", "colour"])
def test_drawn_split_separates_the_points_as_it_does_the_rows(seed, column):
    ranking = splitlab.rank_features(make_mixed_frame(seed, missing_fraction=0)[[column, "y"]], "y")
    points, splits = get_traces(ranking, column)
    for best, split in zip(ranking.gains[column].values(), splits.values(), strict=True):
        low = min(split.x) if best.condition.operator == "is" else -np.inf
        actual = [((low < trace.x) & (trace.x < max(split.x))).sum() for trace in points.values()]
        assert dict(zip(points, actual, strict=True)) == dict(
            zip(ranking.dataset.classes, best.counts[:, 0], strict=True)
        )


def test_splits_on_different_columns_are_drawn_on_different_axes():
    ranking = lessons.make_divergence_example()
    _, splits = get_traces(splitlab.rank_features(ranking.frame, "class"), "v")
    gini, entropy = splits["Gini: is no"], splits["Entropy: is no"]
    assert np.ptp(gini.x) < 1 < np.ptp(gini.y) and np.ptp(entropy.y) < 1 < np.ptp(entropy.x)


def test_large_table_is_sampled_with_its_rare_class_and_outliers_are_clipped():
    values = np.append(np.random.default_rng(0).normal(size=19_999), 1e6)
    frame = pd.DataFrame({"x": values, "y": ["common"] * 19_990 + ["rare"] * 10})
    ranking = splitlab.rank_features(frame, "y", min_samples_leaf=50)
    points, _ = get_traces(ranking, "x")
    assert len(points["common"].x) <= MAX_POINTS and len(points["rare"].x) == 10
    assert points["rare"].x.max() < 10
    assert re.search(r"1,500 of the 20,000 rows.*outlier", SplitPlot(ranking, "x").caption)


def test_ranking_says_how_many_columns_it_omits():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 13))).assign(y=[*"ab"] * 15)
    assert "top 12 of 13 columns" in render_ranking(splitlab.rank_features(frame, "y"))
    assert "top" not in render_ranking(splitlab.rank_features(frame.iloc[:, 1:], "y"))


def test_every_node_of_a_deep_tree_can_be_opened_in_a_small_diagram():
    verdict = splitlab.compare(make_mixed_frame(), "y", max_depth=None, folds=2, repeats=1)
    models = fit_models(verdict)
    assert "first divergence" in render_compared_tree(models, "gini", models.first_nodes, False)
    nodes, leaf_count = [0], 0
    for node in nodes:
        html = render_compared_tree(models, "gini", {"gini": node, "entropy": 0}, True)
        levels = html.split('"sl-level"')[1:]
        assert len(levels) <= 7 and max(level.count('"sl-node') for level in levels) <= 4
        # Only the levels from the open node down are new.
        below = "".join(levels[min(len(models.trees["gini"].get_path(node)), 2) + 1 :])
        nodes += map(int, re.findall(r'data-view="(\d+)', below))
        leaf_count += below.count("sl-leaf")
    assert leaf_count == models.trees["gini"].n_leaves > 30


@pytest.mark.parametrize("is_binned", [True, False])
def test_ordered_classes_get_darker_in_their_order(is_binned):
    frame, names = pd.DataFrame({"x": range(120), "y": np.arange(120.0)}), ["low", "mid", "high"]
    if is_binned:
        dataset, names = make_dataset(frame, bins=(5, 20, 100)), ["5", "20", "100", "100"]
    else:
        dataset = make_dataset(frame.assign(y=pd.cut(frame["y"], 3, labels=names)))
    swatches = make_class_palette(dataset).swatches
    assert all(swatch.name.endswith(name) for swatch, name in zip(swatches, names, strict=True))
    lightness = [np.dot([*bytes.fromhex(swatch.color[1:])], [2, 7, 1]) for swatch in swatches]
    assert (np.diff(lightness) < 0).all()


def test_node_of_several_infrequent_classes_does_not_look_pure():
    labels = np.repeat([*"abcdefghijklmn"], range(20, 6, -1))
    palette = make_class_palette(make_dataset(pd.DataFrame({"x": 1, "y": labels})))
    html = render_class_bar(palette, np.array([0] * 10 + [2, 0, 3, 1]), 6)
    colors = re.findall(r"#\w{6}", html)
    assert len(colors) == 3 and colors[0] != colors[1] != colors[2] and 'title="m: 3"' in html


def test_impurity_curves_share_one_scale():
    curves = [trace for trace in plot_impurity_curves(np.ones(4)).data if trace.mode == "lines"]
    assert [curve.y.max() for curve in curves] == pytest.approx([100, 100])


def test_divergence_lesson_describes_its_example():
    ranking = lessons.make_divergence_example()
    assert ranking.choose_best_columns() == {"gini": "v", "entropy": "u"}
    assert ranking.gains["u"]["entropy"].counts.tolist() == [[13, 7], [20, 0]]
    assert ranking.gains["v"]["gini"].counts.tolist() == [[5, 15], [15, 5]]

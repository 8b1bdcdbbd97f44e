import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import splitlab
from splitlab.core.impurity import CRITERIA
from splitlab.core.tree import split_search
from splitlab.core.tree.multiway import grow_multiway_tree
from splitlab.core.tree.ranking import rank_columns
from splitlab.core.tree.threshold_scan import scan_thresholds
from tests.helpers import encode_reference, make_dataset, make_mixed_frame
from tests.tree.helpers import compute_reference_gain


@pytest.fixture(scope="module")
def cricket():
    table = splitlab.bundled_table("cricket")
    return splitlab.rank_features(table, "play", split="multiway", chance=True)


@pytest.mark.parametrize(
    ("column", "child_entropy", "entropy_gain", "gain_ratio", "gini_gain"),
    [
        ("outlook", 0.693536, 0.246750, 0.156428, 0.116327),
        ("humidity", 0.788450, 0.151836, 0.151836, 0.091837),
        ("wind", 0.892159, 0.048127, 0.048849, 0.030612),
        ("temp", 0.911063, 0.029223, 0.018773, 0.018707),
    ],
)
def test_gains_match_textbook_values(
    cricket, column, child_entropy, entropy_gain, gain_ratio, gini_gain
):
    best = cricket.gains[column]["entropy"]
    assert cricket.parent == pytest.approx({"gini": 0.459184, "entropy": 0.940286}, abs=1e-6)
    actual = best.child_impurity, best.gain, best.gain_ratio
    assert actual == pytest.approx((child_entropy, entropy_gain, gain_ratio), abs=1e-6)
    assert cricket.gains[column]["gini"].gain == pytest.approx(gini_gain, abs=1e-6)


def test_gains_within_a_branch_match_textbook_values(cricket):
    branches = {branch.name: branch for branch in cricket.get_branches("outlook", "gini")}
    path = (branches["outlook is Sunny"].path_step,)
    ranking = rank_columns(cricket.dataset, "multiway", path=path)
    actual = [ranking.gains[name]["entropy"].gain for name in ("humidity", "wind", "temp")]
    assert actual == pytest.approx([0.970951, 0.019973, 0.570951], abs=1e-6)


def test_identifier_has_the_maximum_gain_and_an_equal_chance_gain(cricket):
    assert next(iter(cricket.gains)) == "day"
    assert cricket.get_best_columns("entropy") == ["outlook"]
    for criterion, best in cricket.gains["day"].items():
        assert best.gain == pytest.approx(cricket.parent[criterion], abs=1e-6) == best.chance_gain


@pytest.mark.parametrize(
    ("table", "target", "column", "expected"),
    [
        ("zoo", "type", "milk", (0.97432, 1.0, 0.29300)),  # Orange
        ("zoo", "type", "hair", (0.79067, 0.80351, 0.23786)),
        ("votes", "party", "physician-fee-freeze", (0.740033, 0.657434)),  # Weka
        ("car_evaluation", "acceptability", "safety", (0.262184,)),
        ("car_evaluation", "acceptability", "persons", (0.219663,)),
        ("cars", "body_style", "fuel_type", (0.045756,)),
    ],
)
def test_gains_match_other_tools(table, target, column, expected):
    ranking = splitlab.rank_features(
        splitlab.bundled_table(table), target, split="multiway", shuffle=True
    )
    gains = ranking.gains[column]
    actual = gains["entropy"].gain, gains["entropy"].gain_ratio, gains["gini"].gain
    assert actual[: len(expected)] == pytest.approx(expected, abs=1e-5)


def test_invalid_split_type_is_rejected():
    with pytest.raises(splitlab.SplitlabError, match="split='ternary' is invalid: use 'binary' or"):
        splitlab.rank_features(make_mixed_frame(), "y", split="ternary")


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10_000),
    row_count=st.integers(12, 300),
    n_classes=st.integers(2, 5),
    missing_fraction=st.sampled_from([0, 0.3]),
    min_samples_leaf=st.sampled_from([1, 1, 5]),
    class_weight=st.sampled_from([None, "balanced"]),
)
def test_best_split_matches_a_scikit_learn_stump(
    seed, row_count, n_classes, missing_fraction, min_samples_leaf, class_weight
):
    frame = make_mixed_frame(seed, row_count, n_classes, missing_fraction)
    params = {"min_samples_leaf": min_samples_leaf, "class_weight": class_weight}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(split_search, "_BLOCK_CELL_COUNT", 1)  # Several blocks even on few rows.
        ranking = rank_columns(make_dataset(frame, shuffle=True), **params)
    for name, gains in ranking.gains.items():
        X = encode_reference(frame[[name]])
        for criterion, best in gains.items():
            stump = DecisionTreeClassifier(criterion=criterion, max_depth=1, **params)
            tree = stump.fit(X, frame["y"]).tree_
            costs = tree.impurity * tree.weighted_n_node_samples
            expected = (costs[0] - costs[1:].sum()) / row_count if tree.node_count > 1 else 0
            assert best.gain == pytest.approx(expected, abs=1e-9)
            if best.condition and class_weight is None:
                outcomes = best.condition.evaluate(ranking.frame)
                expected = compute_reference_gain(frame["y"], outcomes, criterion)
                assert best.gain == pytest.approx(expected, abs=1e-9)


def test_threshold_scan_matches_a_crosstab_at_every_threshold():
    frame = make_mixed_frame(3, missing_fraction=0.2)
    ranking = splitlab.rank_features(frame, "y", min_samples_leaf=12)
    scan = scan_thresholds(ranking, "size")
    for index in range(len(scan.thresholds)):
        missing_outcome = index % 2
        condition = scan.get_condition(index, bool(missing_outcome))
        outcomes = condition.evaluate(ranking.frame)
        counts = pd.crosstab(frame["y"], outcomes).iloc[:, ::-1].to_numpy()
        assert (counts == scan.get_child_counts(condition)).all()
        assert scan.is_allowed[missing_outcome, index] == (counts.sum(axis=0).min() >= 12)
        gain = scan.relative_gains["gini"][missing_outcome, index] * ranking.parent["gini"]
        assert gain == pytest.approx(compute_reference_gain(frame["y"], outcomes, "gini"), abs=1e-9)
    assert not scan.is_allowed.all()
    for criterion in CRITERIA:
        best = ranking.gains["size"][criterion]
        assert best.condition.value in scan.thresholds
        assert (scan.get_child_counts(scan.get_best_condition(criterion)) == best.counts).all()


def test_thresholds_of_a_skewed_column_are_evenly_spaced_by_value():
    frame = make_mixed_frame().assign(size=lambda frame: np.exp(2 * frame["size"]))
    steps = np.diff(scan_thresholds(splitlab.rank_features(frame, "y"), "size").thresholds)
    # Each criterion's best threshold divides one step in two.
    assert len(steps) > 50 and (~np.isclose(steps, steps.max())).sum() <= 4


@pytest.mark.parametrize(("n_categories", "expected"), [(64, False), (65, True)])
def test_split_on_a_category_without_a_feature_is_reported(n_categories, expected):
    towns = [f"town {index}" for index in range(n_categories - 1)] * 6 + ["rare"] * 5
    frame = pd.DataFrame({"town": towns, "y": ["ab"[town == "rare"] for town in towns]})
    text = " ".join(repr(splitlab.rank_features(frame, "y")).split())
    assert "town is rare" in text and ("cannot make the best split of “town”" in text) == expected


@pytest.mark.parametrize("seed", range(12))
def test_tie_count_matches_an_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "number": rng.permutation(8) / 2 + 0.25,
            "two": list("ppppqqqq"),
            "four": list("ppqqrrss"),
            "y": rng.permutation(list("aaaabbbb")),
        }
    )
    masks = {
        "number": [frame["number"] <= threshold for threshold in sorted(frame["number"])[:-1]],
        "two": [frame["two"] == "p"],
        "four": [frame["four"] == category for category in "pqrs"],
    }
    for name, best in splitlab.rank_features(frame, "y").gains.items():
        gains = np.array([compute_reference_gain(frame["y"], mask, "gini") for mask in masks[name]])
        assert best["gini"].tie_count == (gains > gains.max() - 1e-9).sum() - 1


def test_chance_gain_is_the_mean_gain_of_independent_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 300))).assign(y=rng.choice(["a", "b"], 100))
    gains = splitlab.rank_features(frame, "y", chance=True).to_frame()
    assert gains["entropy_chance"].mean() == pytest.approx(gains["entropy_gain"].mean(), rel=0.1)


def test_equal_gains_have_equal_ranks():
    frame = make_mixed_frame().assign(twice=lambda frame: 2 * frame["size"])
    ranking = splitlab.rank_features(frame, "y")
    assert ranking.get_best_columns("gini") == ["size", "twice"]
    assert ranking.is_tied("size", "gini") and not ranking.is_tied("count", "gini")


@pytest.mark.parametrize("criterion", CRITERIA)
def test_multiway_tree_matches_quinlans_tree(criterion):
    dataset = make_dataset(splitlab.bundled_table("cricket").frame, "play")
    tree = grow_multiway_tree(dataset, criterion)
    root = tree.nodes[0]
    columns = {label: tree.nodes[child].condition_text for label, child in root.children.items()}
    assert tree.is_complete and root.condition_text == "outlook"
    assert columns == {"Overcast": None, "Rain": "wind", "Sunny": "humidity"}
    assert [node.id for node in tree.get_nodes_after(1).values() if node.children] == [0]

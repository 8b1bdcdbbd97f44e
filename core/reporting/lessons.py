"""Examples and explanations for the Learn screen. Every number in them is computed."""

from functools import cache

import numpy as np
import pandas as pd

from ..diagnostics.audit import build_dataset
from ..impurity import (
    CRITERIA,
    Criterion,
    compute_expected_loss,
    compute_impurity,
    compute_max_impurity,
)
from ..io.bundled import bundled_table
from ..io.read import read_table
from ..preprocessing.dataset import Dataset
from ..tree.multiway import GrowthStep
from ..tree.ranking import Ranking, rank_columns
from .blocks import Card
from .formatting import format_percent
from .worked_example import format_impurity_formula

LOSS_TITLES = {"gini": "Brier score", "entropy": "Log loss, bits"}


@cache
def load_cricket_dataset() -> Dataset:
    return build_dataset(bundled_table("cricket"), "play")


@cache
def make_divergence_example() -> Ranking:
    """Rank two columns, of which only `u` makes a pure branch, and the criteria prefer one each."""
    columns = {
        "u": ["yes"] * 7 + ["no"] * 33,
        "v": ["yes"] * 15 + ["no"] * 20 + ["yes"] * 5,
        "class": ["A"] * 20 + ["B"] * 20,
    }
    table = read_table(pd.DataFrame(columns), kinds={"u": "category", "v": "category"})
    return rank_columns(build_dataset(table, "class"), "multiway")


def describe_divergence_example(ranking: Ranking) -> str:
    """State which of the two columns each criterion selects, with both gains."""
    gini, entropy = (
        {name: f"{gains[criterion].gain:.3f}" for name, gains in ranking.gains.items()}
        for criterion in CRITERIA
    )
    return (
        f"On these {len(ranking.frame)} rows entropy prefers u, which makes one small branch pure "
        f"(gain {entropy['u']} against {entropy['v']}). Gini prefers v, which makes two equal, "
        f"mixed branches ({gini['v']} against {gini['u']}). That is a tendency, not a rule: most "
        "often both choose the same split."
    )


def make_impurity_cards(counts: list[int]) -> list[Card]:
    """Make a card per criterion with the impurity of class `counts`, its maximum and formula."""
    cards = []
    for criterion, title in zip(CRITERIA, ("Gini impurity", "Entropy, bits"), strict=True):
        impurity = float(compute_impurity(counts, criterion))
        max_impurity = compute_max_impurity(len(counts), criterion)
        formula = format_impurity_formula(np.array(counts, dtype=float), criterion)
        cards.append((f"{title} (at most {max_impurity:.3f})", f"{impurity:.3f}", formula))
    return cards


def make_loss_cards(counts: list[int], probability: float) -> list[Card]:
    """Make a card per loss for a two-class leaf that predicts `probability` for the first class."""
    proportion = format_percent(counts[0] / sum(counts))
    return [
        (
            LOSS_TITLES[criterion],
            f"{compute_expected_loss(counts, [probability, 1 - probability], criterion):.3f}",
            f"minimum at {proportion}, where it is {compute_impurity(counts, criterion):.3f}: "
            f"the leaf's {name}",
        )
        for criterion, name in zip(CRITERIA, ("Gini impurity", "entropy"), strict=True)
    ]


def make_step_gains_table(step: GrowthStep, criterion: Criterion, limit: int = 8) -> pd.DataFrame:
    """Tabulate the gains of the `limit` best columns at `step`, including the selected column."""
    gains, ranks = step.ranking.gains, step.ranking.ranks[criterion]
    names = sorted(step.ranking.dataset.features, key=lambda name: (ranks[name], name))
    shown = names[:limit] if step.column in names[:limit] else [*names[: limit - 1], step.column]
    return pd.DataFrame(
        {
            "Column": name + " ◀\N{NO-BREAK SPACE}chosen" * (name == step.column),
            "Child impurity": f"{gains[name][criterion].child_impurity:.3f}",
            "Gain": f"{gains[name][criterion].gain:.3f}",
        }
        for name in shown
    )


def list_misconceptions() -> list[tuple[str, str]]:
    """List (title, correction) for common misconceptions, with examples from the cricket table."""
    cricket = load_cricket_dataset()
    gains = rank_columns(cricket, "multiway").gains
    temp_counts = cricket.frame["temp"].value_counts().to_numpy()
    temp_entropy = float(compute_impurity(temp_counts, "entropy"))
    outlook = gains["outlook"]["entropy"]
    max_gini = {n_classes: compute_max_impurity(n_classes, "gini") for n_classes in (2, 3, 10)}
    return [
        (
            "Gini impurity, Gini index, Gini coefficient",
            "For trees, the first two are one thing: the chance that two rows drawn at random, "
            "with replacement, differ in class. The coefficient is something else: a measure of "
            "inequality, and in credit scoring 2 × AUC − 1.",
        ),
        (
            "Entropy is not information gain",
            "Entropy describes one node; gain is how far a split lowers it. In the cricket table "
            f"outlook leaves an entropy of {outlook.child_impurity:.3f} and gains "
            f"{outlook.gain:.3f} bits.",
        ),
        (
            "A column's own entropy is not its gain",
            f"Gain is about the target. The values of temp have an entropy of {temp_entropy:.3f} "
            f"bits, yet temp gains only {gains['temp']['entropy'].gain:.3f}.",
        ),
        (
            "Gini does not stop at 0.5",
            f"Its maximum is 1 − 1/k for k classes: {max_gini[2]:.1f} for two, "
            f"{max_gini[3]:.3f} for three, {max_gini[10]:.1f} for ten. Entropy's is log₂ k.",
        ),
    ]

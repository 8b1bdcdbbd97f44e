"""Sentences and tables about the best splits of a node and their gains."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd

from ..impurity import CRITERIA, TOLERANCE, Criterion
from ..preprocessing.encoding import MAX_CATEGORIES, FeatureEncoding, OneHotColumn
from ..tree.conditions import format_path
from ..tree.multiway import MAX_BRANCHES, GrowthStep, compute_gain_terms, find_skipped_columns
from ..tree.ranking import Ranking
from ..utils.arrays import FloatArray, IntArray
from ..utils.text import format_count, format_list, quote_names
from .blocks import Block, build_answer_layout
from .formatting import CRITERION_NAMES, CRITERION_TITLES, capitalize_first, format_percent

_MAX_LISTED_NAMES = 3
_MAX_TABULATED_COLUMNS = 100


def _describe_ties(ranking: Ranking, column: str, criterion: Criterion, subject: str) -> str:
    """Return a sentence to append if other splits tie with the best of `column`, or else ""."""
    ranks = ranking.ranks[criterion]
    tied_columns = sorted(name for name, rank in ranks.items() if rank == ranks[column])
    split_count = sum(1 + ranking.gains[name][criterion].tie_count for name in tied_columns)
    if split_count == 1:
        return ""
    names = [f"“{name}”" for name in tied_columns]
    columns = "that column" if len(names) == 1 else format_list(names)
    return f" {subject} is one of {split_count:,} splits with equal gain, on {columns}."


def format_ranking_headline(ranking: Ranking) -> str:
    """State the best split under each criterion, preferring a column that is best under both."""
    if not (best_columns := ranking.choose_best_columns()):
        if ranking.parent["gini"]:
            return "No split of any feature lowers the impurity here."
        only_class = ranking.dataset.classes[int(ranking.node.class_sizes.argmax())]
        rows = format_count(len(ranking.frame), "row")
        return f"This branch is pure: {rows}, all of class “{only_class}”."

    splits, ties = {}, ""
    for criterion, column in best_columns.items():
        condition = ranking.gains[column][criterion].condition
        splits[criterion] = f"“{condition.describe() if condition else column}”"
        ties += _describe_ties(ranking, column, criterion, f"For {CRITERION_NAMES[criterion]} it")
    if splits["gini"] != splits["entropy"]:
        return f"Gini would split on {splits['gini']}, and entropy on {splits['entropy']}.{ties}"

    column = best_columns["gini"]
    gini_ties, entropy_ties = (
        _describe_ties(ranking, column, criterion, "It") for criterion in CRITERIA
    )
    gini_gain, entropy_gain = (
        format_percent(ranking.gains[column][criterion].relative_gain) for criterion in CRITERIA
    )
    return (
        f"Both criteria would split on {splits['gini']}, which removes {gini_gain} of the Gini "
        f"impurity and {entropy_gain} of the entropy."
        f"{gini_ties if gini_ties == entropy_ties else ties}"
    )


def describe_parent_node(ranking: Ranking) -> str:
    """State the split type, and the row count and impurities of the node being split."""
    return (
        f"{capitalize_first(ranking.split)} splits of {format_count(len(ranking.frame), 'row')} "
        f"with Gini impurity {ranking.parent['gini']:.4f} and entropy "
        f"{ranking.parent['entropy']:.4f} bits."
    )


def _describe_cardinality_bias(ranking: Ranking) -> str | None:
    """Warn about top-ranked columns whose multiway Gini gain is mostly expected by chance."""
    biased_columns = []
    for column, gains in islice(ranking.gains.items(), 5):
        best, chance_gain = gains["gini"], gains["gini"].chance_gain
        if not chance_gain or best.counts.shape[1] <= 2:
            continue
        if best.relative_gain > 0.3 and chance_gain > 0.7 * best.gain:
            adjusted_gain = max(best.gain - chance_gain, 0) / ranking.parent["gini"]
            biased_columns.append(
                f"“{column}” ({format_percent(best.relative_gain)} raw, "
                f"{format_percent(adjusted_gain)} after chance)"
            )
    if not biased_columns:
        return None
    return (
        "A high-cardinality column has a large gain by chance alone, which predicts nothing. "
        f"Under Gini: {', '.join(biased_columns)}."
    )


def describe_class_weights(classes: Sequence[str], class_weights: FloatArray) -> str:
    """State the weight of each class, or only the minimum and maximum if there are many."""
    order = np.argsort(-class_weights, kind="stable")
    weights = [f"{class_weights[index]:.3g} for “{classes[index]}”" for index in order]
    is_short = len(weights) <= _MAX_LISTED_NAMES
    summary = format_list(weights) if is_short else f"from {weights[-1]} to {weights[0]}"
    return f"class weights ({summary})"


def _describe_weighted_gains(ranking: Ranking) -> str | None:
    """State that the gains use class weights, if they do."""
    if not ranking.is_weighted:
        return None
    weights = describe_class_weights(ranking.dataset.classes, ranking.node.class_weights)
    return f"Impurities and gains use {weights}. Row counts are unweighted."


def _describe_unencoded_splits(ranking: Ranking) -> str | None:
    """Name the features whose best binary split is on a category without a one-hot feature."""
    dataset, names = ranking.dataset, []
    for name in dataset.features:
        conditions = (gain.condition for gain in ranking.gains[name].values() if gain.condition)
        values = {condition.value for condition in conditions if condition.operator == "is"}
        if values and len(dataset.frame[name].cat.categories) > MAX_CATEGORIES:
            [column] = FeatureEncoding.from_frame(dataset.frame, [name]).columns
            if isinstance(column, OneHotColumn) and not values <= set(column.categories):
                names.append(name)
    if not names:
        return None
    return (
        f"The models cannot make the best split of {quote_names(names)}: its category is not among "
        f"the {MAX_CATEGORIES} most frequent, and only those are one-hot encoded."
    )


def list_ranking_notes(ranking: Ranking) -> list[str]:
    """List the caveats on a ranking's gains."""
    describers = _describe_cardinality_bias, _describe_unencoded_splits, _describe_weighted_gains
    return [note for describe in describers if (note := describe(ranking))]


def describe_split_gains(ranking: Ranking, column: str, counts: IntArray) -> str:
    """State both gains of a split of `column`, given as `counts`, and any better split of it."""
    sentences = []
    for criterion, best in ranking.gains[column].items():
        gain = compute_gain_terms(counts, ranking.node.class_weights, criterion).gain
        comparison = f"; “{best.rule}” removes {format_percent(best.relative_gain)}"
        if gain > best.gain - TOLERANCE:
            ties = f" (tied with {best.tie_count:,} more)" * bool(best.tie_count)
            comparison = f", the most for this column{ties}" * bool(best.gain)
        relative_gain = format_percent(gain / ranking.parent[criterion])
        sentences.append(f"{CRITERION_TITLES[criterion]}: removes {relative_gain}{comparison}.")
    return " ".join(sentences)


def describe_small_leaf(ranking: Ranking, counts: IntArray) -> str | None:
    """Warn if a branch in `counts` (classes by branches) has under `min_samples_leaf` rows."""
    min_row_count, min_samples_leaf = int(counts.sum(axis=0).min()), ranking.node.min_samples_leaf
    if min_row_count >= min_samples_leaf:
        return None
    return (
        f"A tree cannot make this split: one branch has {format_count(min_row_count, 'row')}, and "
        f"min_samples_leaf is {min_samples_leaf:,}."
    )


def describe_step(step: GrowthStep, criterion: Criterion) -> str:
    """State the node, its impurity and the chosen split of one step in growing a multiway tree."""
    ranking = step.ranking
    path = format_path(ranking.path)
    location = f"Where {path}" if path else "At the root"
    measure = "a Gini impurity" if criterion == "gini" else "an entropy"
    gain = ranking.gains[step.column][criterion].gain
    return (
        f"{location}, {format_count(len(ranking.frame), 'row')} have {measure} of "
        f"{ranking.parent[criterion]:.3f}. Splitting on “{step.column}” gains {gain:.3f}."
        f"{_describe_ties(ranking, step.column, criterion, 'It')}"
    )


def describe_skipped_columns(ranking: Ranking, criterion: Criterion) -> list[str]:
    """Explain why the columns with a higher gain than a step's choice were skipped."""
    columns, sentences = find_skipped_columns(ranking, criterion), []
    for column in columns[:_MAX_LISTED_NAMES]:
        best = ranking.gains[column][criterion]
        exclusion_reason = ranking.dataset.excluded_columns.get(column)
        reason = (
            f"is excluded ({exclusion_reason})"
            if exclusion_reason
            else f"has {best.counts.shape[1]:,} values, and the limit here is {MAX_BRANCHES}"
        )
        sentences.append(f"“{column}” would gain {best.gain:.3f}, but {reason}.")
    if unlisted_columns := columns[_MAX_LISTED_NAMES:]:
        sentences.append(f"Also skipped: {format_count(len(unlisted_columns), 'column')}.")
    return sentences


def format_rank(ranking: Ranking, column: str, criterion: Criterion) -> str:
    """Format the rank of `column` as an ordinal: "1st", "tied 2nd", or "excluded"."""
    if column in ranking.dataset.excluded_columns:
        return "excluded"
    rank = ranking.ranks[criterion][column]
    suffixes = {} if rank % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{'tied ' * ranking.is_tied(column, criterion)}{rank:,}{suffixes.get(rank % 10, 'th')}"


def tabulate_gains(ranking: Ranking, limit: int | None = None) -> pd.DataFrame:
    """Tabulate the best splits of the top `limit` columns, one row per column and criterion."""
    rows = [
        (
            column if criterion == "gini" else "",
            CRITERION_TITLES[criterion],
            format_rank(ranking, column, criterion),
            best.rule
            + f" (ties with {best.tie_count:,} more)" * bool(best.tie_count and best.gain),
            f"{best.child_impurity:.4f}",
            f"{best.gain:.4f}",
            format_percent(best.relative_gain),
            f"{best.gain_ratio:.4f}",
            "" if best.chance_gain is None else f"{best.chance_gain:.4f}",
        )
        for column in list(ranking.gains)[:limit]
        for criterion, best in ranking.gains[column].items()
    ]
    titles = ["Column", "Criterion", "Rank", "Best split", "Child impurity", "Gain", "Removed"]
    return pd.DataFrame(rows, columns=[*titles, "Gain ratio", "Chance"])


def build_ranking_layout(ranking: Ranking) -> list[Block]:
    omitted_count = len(ranking.gains) - _MAX_TABULATED_COLUMNS
    return build_answer_layout(
        format_ranking_headline(ranking),
        describe_parent_node(ranking),
        tabulate_gains(ranking, _MAX_TABULATED_COLUMNS),
        f"The JSON and the frame list the other {omitted_count:,} columns."
        if omitted_count > 0
        else None,
        *list_ranking_notes(ranking),
        *ranking.dataset.table.shareable_notes,
        *ranking.dataset.row_notes,
    )

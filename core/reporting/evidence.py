"""Sentences and tables about the comparison of the criteria on many public tables."""

from collections.abc import Sequence

import pandas as pd

from ..analysis.effects import DifferenceSummary, Effect
from ..analysis.evidence import (
    FACTOR_THRESHOLDS,
    FACTOR_VARIANTS,
    MAX_MEASURED_ROWS,
    VARIANTS,
    Evidence,
    TableMeasurement,
)
from ..model_selection.intervals import Estimate
from ..utils.text import format_count
from .blocks import Block, Card, Cards, build_answer_layout
from .formatting import (
    CRITERION_NAMES,
    capitalize_first,
    format_interval,
    format_p_value,
    format_percent,
    format_points,
    format_score,
    format_signed,
)

MODEL_NAMES = {variant: variant.replace("_", " ") for variant in VARIANTS}
# Bonferroni correction: among this many tests, one would reach p < 0.05 by chance.
_CORRECTED_ALPHA = 0.05 / (len(FACTOR_VARIANTS) + len(FACTOR_THRESHOLDS) * len(VARIANTS))
_FACTOR_TEMPLATES = {
    "model": "The default forest vs a tree",
    "pruning": "Pruning vs a depth limit",
    "weights": "Balanced weights vs none",
    "classes": "{} or more classes vs two",
    "imbalance": "An imbalance ratio of {} or more vs less",
    "size": "{} or more rows vs fewer",
}


def _join_phrases(phrases: Sequence[str], conjunction: str) -> str:
    """Join phrases with commas, and with `conjunction` before the last."""
    return f" {conjunction} ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def _format_mean(mean: float | None, interval: tuple[float, float] | None) -> str:
    return format_signed(mean or 0) + (f" ({format_interval(interval)})" if interval else "")


def _format_factor(factor: str) -> str:
    """Name the two conditions that `factor` compares."""
    return _FACTOR_TEMPLATES[factor].format(*FACTOR_THRESHOLDS.get(factor, ())[1:])


def _summarize_models(evidence: Evidence) -> dict[str, DifferenceSummary]:
    return {name: evidence.summarize_variant(variant) for variant, name in MODEL_NAMES.items()}


def format_difference(difference: Estimate) -> str:
    """Format a score difference with the half-width of its 95% interval: "+1.2 ± 0.8"."""
    parts = [format_signed(difference.value), "±", format_score(difference.half_width)]
    return "\N{NO-BREAK SPACE}".join(parts)


def format_case_name(measurement: TableMeasurement) -> str:
    """Return the name of the measured table, with a prefix if it is the user's."""
    return f"Yours: {measurement.table}" if measurement.is_yours else measurement.table


def format_evidence_headline(evidence: Evidence) -> str:
    """State for which models each criterion is significantly better on average."""
    summaries, clauses = _summarize_models(evidence), []
    for criterion, criterion_name in CRITERION_NAMES.items():
        wins = [
            f"{format_points(summary.mean or 0)} in a {model}"
            for model, summary in summaries.items()
            if summary.winner == criterion
        ]
        if wins:
            clauses.append(f"{criterion_name} leads on average by {_join_phrases(wins, 'and')}")
    if tied_models := [model for model, summary in summaries.items() if not summary.winner]:
        subject = "neither" if clauses else "neither criterion"
        clauses.append(f"{subject} is clearly ahead in a {_join_phrases(tied_models, 'or')}")
    tables = format_count(len(evidence.public), "real table")
    return f"Across {tables}, in balanced accuracy, {'; '.join(clauses)}."


def describe_per_table_results(evidence: Evidence) -> str:
    """State the significant wins of each criterion, and how often tree and forest agree."""
    win_counts = evidence.count_significant_wins("tree")
    agreeing_count, untied_count = evidence.tree_forest_agreement
    return (
        f"For a tree, the 95% interval favours entropy on {win_counts['entropy']} and "
        f"Gini on {win_counts['gini']} of {format_count(len(evidence.public), 'table')}. The "
        f"criterion that is ahead in a tree is also ahead in a forest on {agreeing_count} of the "
        f"{untied_count} without a tie; chance would give half."
    )


def describe_user_table(evidence: Evidence) -> str | None:
    """State the differences measured on the user's table, if there is one."""
    if not (measurement := evidence.yours):
        return None
    differences = [
        f"{format_difference(measurement.differences[variant])} in a {name}"
        for variant, name in MODEL_NAMES.items()
    ]
    sample_count, full_count = measurement.row_count, measurement.full_row_count
    sample = f" ({sample_count:,} of its {full_count:,} rows)" * (sample_count < full_count)
    is_public = any(table.key == measurement.key for table in evidence.public if table.key)
    inclusion = "It is one of the public tables" if is_public else "It is excluded from the means"
    return (
        f"Entropy minus Gini on your table{sample}: {_join_phrases(differences, 'and')}. "
        f"{inclusion}. Decide by its verdict, which follows your settings."
    )


def describe_evidence_method() -> str:
    return (
        "A difference is entropy minus Gini in points of balanced accuracy. A larger table is "
        f"sampled to about {MAX_MEASURED_ROWS:,} rows. Trees have a tuned max_depth or ccp_alpha, "
        'and the weighted tree has class_weight="balanced". The forest is the default one: on '
        "imbalanced tables it uses prior correction where that scores better. The tables are "
        "mostly from the UCI and KEEL repositories, and are not a random sample of all tables."
    )


def tabulate_models(evidence: Evidence) -> pd.DataFrame:
    """Tabulate the differences across tables, one row per model."""
    return pd.DataFrame(
        {
            "Model": capitalize_first(model),
            "Mean difference": format_signed(summary.mean or 0),
            "95% interval": format_interval(summary.interval) if summary.interval else "",
            "Median": format_signed(summary.median or 0),
            "Entropy ahead": str(summary.entropy_ahead),
            "Gini ahead": str(summary.gini_ahead),
            "Signed-rank test": "" if summary.p_value is None else format_p_value(summary.p_value),
        }
        for model, summary in _summarize_models(evidence).items()
    )


def has_evidence(effect: Effect | None) -> bool:
    return effect is not None and effect.p_value < 0.05


def _format_significance(effect: Effect | None) -> str:
    if effect is None:
        return "Too few tables"
    if effect.p_value < _CORRECTED_ALPHA:
        return "Yes"
    return "Perhaps" if has_evidence(effect) else "No evidence"


def build_effect_cards(
    evidence: Evidence, factors: Sequence[str], variant: str = "tree"
) -> list[Card]:
    """Build one card per factor: whether the difference depends on it, and by how much."""
    cards = []
    for factor in factors:
        effect, explanation = evidence.estimate_effect(factor, variant), _format_factor(factor)
        if effect:
            explanation += f", in a {MODEL_NAMES[variant]}," * (factor in FACTOR_THRESHOLDS)
            explanation += (
                f" changes the difference by {_format_mean(effect.value, effect.interval)}"
            )
        title = f"Depends on {'the model' if factor == 'model' else factor}"
        cards.append((title, _format_significance(effect), f"{explanation}."))
    return cards


def tabulate_effects(evidence: Evidence, variants: Sequence[str]) -> pd.DataFrame:
    """Tabulate the effect of each factor (rows) for each model variant (columns)."""

    def format_cell(factor: str, variant: str) -> str:
        effect = evidence.estimate_effect(factor, variant)
        is_applicable = factor in FACTOR_THRESHOLDS or variant == "tree"
        return _format_mean(effect.value, effect.interval) if effect and is_applicable else ""

    return pd.DataFrame(
        {"Comparison": _format_factor(factor)}
        | {
            capitalize_first(MODEL_NAMES[variant]): format_cell(factor, variant)
            for variant in variants
        }
        for factor in FACTOR_VARIANTS | FACTOR_THRESHOLDS
    )


def _assess_imbalance_claim(evidence: Evidence) -> tuple[str, str]:
    """Return whether entropy wins on the imbalanced tables, and the supporting measurement."""
    unweighted = evidence.imbalanced
    if not unweighted.interval:
        return "Too few tables", "Too few of these tables are imbalanced."
    weighted = DifferenceSummary.from_differences(
        evidence.partition_differences("imbalance", "weighted_tree")[0]
    )
    conclusions = {"entropy": "Supported", "gini": "No, Gini does", None: "No evidence"}
    conclusion = conclusions[unweighted.winner]
    if unweighted.winner == "entropy" != weighted.winner:
        conclusion = "Only without weights"
    return conclusion, (
        f"On {unweighted.table_count} tables with an imbalance ratio of "
        f"{FACTOR_THRESHOLDS['imbalance'][1]} or more, a tree's mean difference is "
        f"{_format_mean(unweighted.mean, unweighted.interval)}, and with class weights "
        f"{_format_mean(weighted.mean, weighted.interval)}."
    )


def build_claim_cards(evidence: Evidence) -> list[Card]:
    """Build one card per common claim, with a conclusion and the supporting measurement."""
    min_ratio, median_ratio, max_ratio = evidence.get_min_median_max("time_ratio")
    min_rate, median_rate, max_rate = evidence.get_min_median_max("disagreement")
    return [
        ("“Entropy wins on imbalanced data”", *_assess_imbalance_claim(evidence)),
        (
            "“Entropy is much slower”",
            "Supported" if median_ratio >= 2 else "Only a little" if median_ratio > 1.1 else "No",
            f"With no depth limit, entropy takes {min_ratio:.2f} to {max_ratio:.2f} times as long "
            f"to fit as Gini; the median is {median_ratio:.2f}.",
        ),
        (
            "“They disagree in only 2% of cases”",
            "Supported" if median_rate <= 0.04 else "More often",
            f"Ties aside, they choose differently at {format_percent(min_rate)} to "
            f"{format_percent(max_rate)} of a full tree's splits; the median is "
            f"{format_percent(median_rate)}.",
        ),
    ]


def tabulate_cases(evidence: Evidence, sort_by: str = "tree") -> pd.DataFrame:
    """Tabulate each table: the user's first, then by descending difference in variant `sort_by`."""
    measurements = sorted(
        evidence.measurements,
        key=lambda measurement: (not measurement.is_yours, -measurement.differences[sort_by].value),
    )
    return pd.DataFrame(
        {
            "Table": format_case_name(measurement),
            "Rows used": f"{measurement.row_count:,}",
            "Classes": str(measurement.n_classes),
            "Imbalance ratio": f"{measurement.imbalance_ratio:,.1f}",
            **{
                capitalize_first(MODEL_NAMES[variant]): format_difference(difference)
                for variant, difference in measurement.differences.items()
            },
            "Fit time ratio": f"{measurement.time_ratio:.2f}",
            "Splits that differ": format_percent(measurement.disagreement),
        }
        for measurement in measurements
    )


def build_evidence_layout(evidence: Evidence) -> list[Block]:
    return build_answer_layout(
        format_evidence_headline(evidence),
        describe_user_table(evidence),
        tabulate_models(evidence),
        describe_per_table_results(evidence),
        Cards(build_effect_cards(evidence, [*FACTOR_VARIANTS, *FACTOR_THRESHOLDS])),
        Cards(build_claim_cards(evidence)),
        tabulate_cases(evidence),
        describe_evidence_method(),
    )

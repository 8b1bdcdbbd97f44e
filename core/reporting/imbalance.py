"""Sentences and tables about class imbalance and per-class scores."""

import pandas as pd

from ..analysis.class_metrics import (
    compute_imbalance_ratio,
    is_accuracy_misleading,
    make_class_table,
)
from ..analysis.imbalance import Imbalance, has_sweep_metric
from ..analysis.verdict import Verdict
from ..impurity import CRITERIA
from .blocks import Block, build_answer_layout
from .formatting import (
    CRITERION_NAMES,
    CRITERION_TITLES,
    capitalize_first,
    format_estimate,
    format_interval,
    format_percent,
    format_score,
    format_signed,
)
from .verdict import format_tuning_splits

# By the sign of the estimate, which is 0 if its interval contains zero.
_WEIGHT_EFFECTS = {1: "helps", 0: "makes no clear difference", -1: "hurts"}
_ENTROPY_EFFECTS = {1: "beats", 0: "does not clearly differ from", -1: "is worse than"}


def get_balancing_name(verdict: Verdict) -> str:
    """Name how the classes are balanced, which depends on the model."""
    variant = verdict.settings.make_weighting_space().variants[-1]
    return "prior correction" if variant.is_prior_corrected else "class weighting"


def format_imbalance_headline(sweep: Imbalance) -> str:
    """State the class's share of the whole table, and the verdict's gain from balancing."""
    verdict, gain, metric = sweep.verdict, sweep.weights_gain, sweep.verdict.metric
    full = verdict.dataset.full
    share = full.class_sizes[full.get_class_index(sweep.focus_class)] / full.row_count
    return (
        f"“{sweep.focus_class}” is {format_percent(share)} of the rows. On this table, "
        f"{get_balancing_name(verdict)} {_WEIGHT_EFFECTS[gain.sign]}: {metric.label} changes by "
        f"{format_estimate(gain.apply_sign(metric.direction), metric.unit)}"
        f"{' before the threshold is applied' * bool(verdict.threshold)}."
    )


def describe_rarer_class(sweep: Imbalance) -> str:
    """State the effect of balancing at the rare shares, then entropy's under the better variant."""
    name, balancing = f"“{sweep.focus_class}”", get_balancing_name(sweep.verdict)
    dataset, sample = sweep.verdict.dataset, ""
    # A sample keeps more than its share of a rare class.
    if dataset is not dataset.full:
        sample = f"In the sample in use, {name} is {format_percent(sweep.own_share)} of the rows. "
    if sweep.rare_shares == (sweep.own_share,):
        return f"{sample}{name} is too rare to undersample further. The charts show larger shares."
    is_balanced, own_gain = sweep.weight_effect.sign > 0, ""
    entropy_effect = sweep.weighted_entropy_effect if is_balanced else sweep.entropy_effect
    bounds = dict.fromkeys(map(format_percent, (min(sweep.rare_shares), max(sweep.rare_shares))))
    if not has_sweep_metric(sweep.verdict):
        point = next(point for point in sweep.points if point.share == sweep.own_share)
        own_gain = (
            f", against {format_signed(point.weights_gain.value)} without undersampling. That is "
            f"the balanced accuracy of {name} against all other rows, not the score above"
        )
    return (
        f"{sample}With {name} undersampled to {'–'.join(bounds)} of the training rows, {balancing} "
        f"{_WEIGHT_EFFECTS[sweep.weight_effect.sign]}: {format_estimate(sweep.weight_effect)}"
        f"{own_gain}. When it is that rare, {'with' if is_balanced else 'without'} {balancing}, "
        f"entropy {_ENTROPY_EFFECTS[entropy_effect.sign]} Gini: {format_estimate(entropy_effect)}."
    )


def describe_imbalance_method(sweep: Imbalance) -> str:
    options = sweep.verdict.settings
    tuning = ", tuned again at each share" if options.is_tuned else ""
    balancing = 'Class weighting is class_weight="balanced".'
    if get_balancing_name(sweep.verdict) == "prior correction":
        balancing = (
            "Prior correction uses no class weights: it predicts the class with the highest "
            "probability divided by its share of the training rows."
        )
    if splits := format_tuning_splits(sweep.verdict):
        balancing += (
            f" Like the verdict's tuning, the sweep uses {splits}, so the scores at the original "
            "share can differ from the verdict's."
        )
    return (
        f"Scores are one-vs-rest balanced accuracy of the {options.spec_class.label}{tuning}, with "
        "95% intervals. Only the training folds are undersampled, so every point is scored on the "
        f"same rows. {balancing}"
    )


def describe_class_balance(verdict: Verdict) -> str:
    """State the whole table's imbalance ratio, and warn if it makes accuracy misleading."""
    ratio = compute_imbalance_ratio(verdict.dataset.full)
    text = f"The imbalance ratio (largest class to smallest) is {ratio:,.1f} to 1."
    if not is_accuracy_misleading(verdict):
        return text
    accuracy, criterion = verdict.metrics["accuracy"], verdict.recommendation
    return (
        f"{text} Accuracy is misleading here: {CRITERION_NAMES[criterion]} gets "
        f"{format_percent(accuracy[criterion])}, the majority-class baseline gets "
        f"{format_percent(accuracy['baseline'])}, and the mean recall over the classes is only "
        f"{format_percent(verdict.metrics['balanced_accuracy'][criterion])}."
    )


def tabulate_classes(verdict: Verdict) -> pd.DataFrame:
    """Tabulate each class's size in the whole table, and its recall, precision and F1."""
    frame, full = make_class_table(verdict), verdict.dataset.full
    sizes = frame["class"].map(full.class_counts)
    return pd.DataFrame(
        {
            "Class": frame["class"],
            "Rows": sizes.map("{:,}".format),
            "Share": (sizes / full.row_count).map(format_percent),
        }
        | {
            f"{capitalize_first(metric)}, {name}": frame[f"{criterion}_{metric}"].map(format_score)
            for metric in ("recall", "precision", "f1")
            for criterion, name in CRITERION_NAMES.items()
        }
    )


def tabulate_sweep(sweep: Imbalance) -> pd.DataFrame:
    """Tabulate the scores by descending fraction of the focus class in the training rows."""
    return pd.DataFrame(
        {
            "Share in training": format_percent(point.share)
            + " (original)" * (point.share == sweep.own_share),
            capitalize_first(get_balancing_name(sweep.verdict)): "yes"
            if point.class_weight
            else "no",
            "Class rows": f"{point.focus_row_count:,.0f}",
            "Other rows": f"{point.other_row_count:,.0f}",
            **{CRITERION_TITLES[name]: format_score(point.scores[name]) for name in CRITERIA},
            "Entropy − Gini": format_signed(point.difference.value),
            "95% interval": format_interval(point.difference.interval),
            "Gain from balancing": format_estimate(point.weights_gain) * bool(point.class_weight),
        }
        for point in sorted(sweep.points, key=lambda point: -point.share)
    )


def build_imbalance_layout(sweep: Imbalance) -> list[Block]:
    return build_answer_layout(
        format_imbalance_headline(sweep),
        describe_rarer_class(sweep),
        describe_imbalance_method(sweep),
        tabulate_sweep(sweep),
        describe_class_balance(sweep.verdict),
        tabulate_classes(sweep.verdict),
    )

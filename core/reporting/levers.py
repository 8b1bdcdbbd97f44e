"""Sentences and layout of the levers: the gain from each modelling choice."""

from typing import Any

from ..analysis.levers import Lever, Levers
from ..impurity import CRITERIA
from .blocks import Actions, Block, Interval, IntervalPlot, Text
from .formatting import capitalize_first, format_points, format_score
from .imbalance import get_balancing_name
from .verdict_tables import get_rounded_difference

_TITLES = {
    "depth": "Depth limit vs none",
    "class_weight": "Class weights vs none",
    "pruning": "Pruning vs none",
    "forest": "Forest vs depth-tuned tree",
}
_MODEL_NAMES = {"tree": "depth-tuned tree", "pruned_tree": "pruned tree", "forest": "random forest"}


def _format_sample_suffix(result: Levers, lever: Lever) -> str:
    """Return " on a sample of N rows" if `lever` was measured on a sample, or else ""."""
    is_sampled = lever.name == "forest" and result.forest_rows < result.verdict.dataset.row_count
    return f" on a sample of {result.forest_rows:,} rows" * is_sampled


def _format_action(result: Levers, change: dict[str, Any]) -> str:
    """Return the imperative for the options in `change`."""
    match change:
        case {"model": model}:
            return f"use a {_MODEL_NAMES[model]}"
        case {"max_depth": max_depth}:
            return f"set max_depth={max_depth}"
        case {"class_weight": "auto"}:
            return "use the prior-corrected decision"
        case {"class_weight": None} if result.verdict.decision_rule == "prior_corrected":
            return "predict the most probable class"
    return "use class weights" if change["class_weight"] else "use no class weights"


def _list_offers(result: Levers) -> list[tuple[str, dict[str, Any]]]:
    """List the text and options of each offered change, by descending gain."""
    unit, offers = result.verdict.metric.unit, []
    for lever in result.levers:
        if lever.change and lever.change_gain:
            gain = lever.change_gain.value
            size = format_points(gain, unit) + _format_sample_suffix(result, lever)
            text = f"{_format_action(result, lever.change)} to gain about {size}"
            offers.append((gain, capitalize_first(text), lever.change))
    return [(text, change) for _, text, change in sorted(offers, key=lambda offer: -offer[0])]


def format_levers_headline(result: Levers) -> str:
    """State the criterion's effect, then the first of the offers that the buttons show."""
    verdict, unit = result.verdict, result.verdict.metric.unit
    effect = "makes no clear difference"
    if verdict.outcome in CRITERIA:
        effect = f"is worth {format_points(get_rounded_difference(verdict), unit)}"
    elif verdict.outcome == "equivalent":
        effect = f"is worth at most {format_points(max(map(abs, verdict.interval)), unit)}"
    offers = _list_offers(result)
    advice = offers[0][0] if offers else "No change to the current model shows a likely gain"
    return f"The criterion {effect}. {advice}."


def _make_plot_row(result: Levers, lever: Lever) -> Interval:
    verdict, gain = result.verdict, lever.gain
    if lever.name == "criterion":
        title = "Entropy vs Gini" if verdict.details.advantage.value >= 0 else "Gini vs entropy"
        return Interval(title, abs(get_rounded_difference(verdict)), gain.interval, is_main=True)
    title, remark = _TITLES[lever.name], "in use" * lever.in_force
    if lever.name == "class_weight" and get_balancing_name(verdict) == "prior correction":
        title = "Prior-corrected decision vs argmax"
    if lever.name == "pruning" and verdict.settings.spec_class.is_ensemble:
        remark = "single tree"
    return Interval(title, gain.value, gain.interval, remark)


def _build_caption(result: Levers) -> Text:
    metric, seed_effect = result.verdict.metric, result.verdict.yardsticks["seed"]
    prefix = "Gain in" if metric.direction > 0 else "Reduction in"
    unit_note = f", in{metric.unit.suffix}" * bool(metric.unit.suffix)
    text = f"{prefix} {metric.label}{unit_note}, with 95% intervals."
    if result.verdict.details.test_rows is not None:
        text += " All but the criterion are cross-validated on the training file."
    if sample := "".join(_format_sample_suffix(result, lever) for lever in result.levers):
        text += f" The forest is measured{sample}; on all rows its gain may differ."
    if seed_effect:
        text += f" The random seed alone moves a score by {format_score(seed_effect, metric.unit)}."
    return Text(text, "note", legend="That is the shaded band." * bool(seed_effect))


def build_partial_lever_blocks(result: Levers) -> list[Block]:
    """Lay out the gains without offers, since the pending forest may exceed them all."""
    rows = [_make_plot_row(result, lever) for lever in result.levers]
    seed_effect = result.verdict.yardsticks["seed"] or 0.0
    return [IntervalPlot(rows, result.verdict.metric.unit, seed_effect), _build_caption(result)]


def build_lever_blocks(result: Levers) -> list[Block]:
    """Lay out the gains and the buttons that apply the offered changes."""
    return [*build_partial_lever_blocks(result), Actions(_list_offers(result))]


def build_levers_section(result: Levers) -> list[Block]:
    """Lay out the levers as a section within the verdict's layout."""
    return [Text(format_levers_headline(result), "lead"), *build_lever_blocks(result)]

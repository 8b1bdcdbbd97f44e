"""Sentences and layout of a verdict."""

from collections.abc import Sequence

from ..analysis.class_metrics import get_focus_class
from ..analysis.cv_results import CVResults
from ..analysis.verdict import Verdict, get_cv_verdict
from ..diagnostics.probe import MIN_CLASS_SIZE
from ..impurity import CRITERIA
from ..metrics.registry import BALANCED_ACCURACY, METRICS
from ..utils.text import format_count, quote, quote_names
from .blocks import Block, Bullets, Chart, Code, Details, Heading, SideBySide, Text
from .charts.verdict import plot_calibration, plot_tuning_curves, render_confusion_matrix
from .formatting import (
    CRITERION_NAMES,
    capitalize_first,
    format_estimate,
    format_points,
)
from .script import format_constructor
from .verdict_tables import (
    build_comparison_table,
    build_threshold_table,
    get_rounded_difference,
    tabulate_metrics,
)

_MAX_EXCLUDED_COLUMNS = 30


def format_verdict_headline(verdict: Verdict) -> str:
    """State which criterion to use. Only a significant difference is called better."""
    details, label = verdict.details, verdict.settings.spec_class.label
    leader = "entropy" if details.advantage.value > 0 else "gini"
    if verdict.outcome in CRITERIA:
        gain = format_points(get_rounded_difference(verdict), verdict.metric.unit)
        reason = f"it is better by {gain}"
    elif verdict.either_is_sound:
        reason = "either criterion will do"
    elif details.is_uninformative:
        reason = f"this {_get_source_name(verdict)} cannot compare the criteria"
    elif details.wins_only_shuffled:
        reason = f"{CRITERION_NAMES[leader]} leads clearly only on shuffled folds"
    elif abs(details.advantage.value) > verdict.settings.margin:
        reason = "it leads, but is not proven better"
    else:
        reason = "it is the default, and neither is proven better"
    article = "your" if verdict.model == "custom" else "an" if label[0] in "aeiou" else "a"
    return f"Use {CRITERION_NAMES[verdict.recommendation]} for {article} {label}: {reason}."


def _get_source_name(verdict: Verdict) -> str:
    if verdict.details.test_rows is not None:
        return "test set"
    return "sample" if verdict.dataset.is_provisional else "table"


def describe_cost(verdict: Verdict) -> str:
    """State the expected and the worst-case cost of the recommendation, or its minimum gain."""
    metric = verdict.metric
    if verdict.outcome in CRITERIA:
        min_gain = format_points(max(min(map(abs, verdict.interval)), 1e-4), metric.unit)
        return f"At the low end of the 95% interval it gains {min_gain} of {metric.label}."
    expected, worst = (
        format_points(max(cost, verdict.expected_cost, 1e-4), metric.unit)
        for cost in (verdict.expected_cost, verdict.most_cost)
    )
    return (
        f"Expected loss against the better criterion: {expected} of {metric.label}. "
        f"Worst case in the 95% interval: {worst}."
    )


def describe_limitation(verdict: Verdict) -> str:
    """State what leaves the outcome open and how much more would settle it, or return ""."""
    details = verdict.details
    if verdict.outcome != "undecided" or verdict.either_is_sound:
        return ""
    cause = f"The {_get_source_name(verdict)} has {details.limitation}"
    if details.is_uninformative:
        return f"{cause}, so the interval spans much of the metric's range."
    if not verdict.rows_needed:
        return ""
    # A ratio also holds for groups or a class's rows, where more rows of another type do not help.
    test_indices = details.results.cv.splits[0].test_indices
    row_count = verdict.dataset.row_count if details.test_rows is None else len(test_indices)
    ratio = max(float(f"{verdict.rows_needed / row_count:.2g}"), 1.1)
    return f"{cause}; about {ratio:,g} times as many would be conclusive, at this difference."


def list_warnings(verdict: Verdict) -> list[str]:
    """Warn if neither model beats the baseline, or if both have zero recall for a class."""
    dataset, metric, sentences = verdict.dataset, verdict.metric, []
    if not verdict.beats_guessing:
        label = (BALANCED_ACCURACY if metric.is_single_class else metric).label
        sentences.append(f"Neither model clearly beats the majority-class baseline in {label}.")
    focus_class = get_focus_class(verdict.details.results) if metric.is_single_class else None
    missed_classes = [
        name
        for name in verdict.details.results.find_missed_classes()
        if dataset.full.class_counts[name] >= MIN_CLASS_SIZE or name == focus_class
    ]
    if missed_classes:
        sentences.append(f"Both models have zero recall for {quote_names(missed_classes)}.")
    return sentences


def describe_class_weight(verdict: Verdict) -> str | None:
    """State how the classes are balanced, and the gain of that if it was tried."""
    is_prior_corrected = verdict.details.results.specs["gini"].is_prior_corrected
    if is_prior_corrected and verdict.threshold:
        return None
    if is_prior_corrected:
        text = (
            "Both models use no class weights, and predict the class with the highest probability "
            "divided by its prior (its fraction of the training rows). That rule changes"
        )
    elif verdict.weights_gain is None:
        source = "balanced" if verdict.class_weight == "balanced" else "your"
        return f"Both models use {source} class weights." if verdict.class_weight else None
    elif verdict.class_weight:
        text = "Both models use balanced class weights, which change"
    else:
        text = "Neither model balances the classes. Balancing would change"
    gain, metric = verdict.weights_gain, verdict.metric
    assert gain is not None
    change, splits = gain.apply_sign(metric.direction), format_tuning_splits(verdict)
    return (
        f"{text} {metric.label} by {format_estimate(change, metric.unit)}"
        f"{f' on {splits}' * bool(splits)}"
        f"{' before the threshold is applied' * bool(verdict.threshold)}."
    )


def describe_threshold(results: CVResults) -> str:
    """State when a two-class model predicts the focus class."""
    name = quote(get_focus_class(results))
    if threshold := results.options.threshold:
        return f"Both models predict {name} where its probability is at least {threshold:g}."
    return f"No threshold is set: these are the models' own predictions of {name}."


def format_tuning_splits(verdict: Verdict) -> str | None:
    """Name the splits that tuning used, or return None if it used all that the scores use."""
    results = get_cv_verdict(verdict).details.results
    tuning_cv, cv = results.search.tuning_cv, results.cv
    if len(tuning_cv.splits) == len(cv.splits):
        return None
    if tuning_cv.n_splits == cv.n_splits:
        return f"{tuning_cv.n_repeats} of the {cv.n_repeats} repeats"
    repeat = " of the first repeat" * (cv.n_repeats > 1)
    return f"{tuning_cv.n_splits} of the {cv.n_planned_splits} folds{repeat}"


def format_cv_summary(verdict: Verdict) -> str:
    """State the cross-validation scheme and the size of the dataset in one line."""
    dataset, cv = verdict.dataset, get_cv_verdict(verdict).details.results.cv
    prefix = "" if verdict.details.test_rows is None else "tuned by "
    fold_count, excluded_count = len(cv.splits) // cv.n_repeats, len(verdict.excluded_columns)
    column_count = len(dataset.features) + len(dataset.excluded_columns) - excluded_count
    return capitalize_first(
        f"{prefix}{cv.splitter.label} cross-validation: "
        f"{f'{fold_count} of ' * (fold_count < cv.n_planned_splits)}"
        f"{format_count(cv.n_planned_splits, 'fold')} × "
        f"{format_count(cv.n_repeats, 'repeat')}, {format_count(dataset.row_count, 'row')}, "
        f"{format_count(column_count, 'column')} used"
        f"{f' ({excluded_count:,} excluded)' * bool(excluded_count)}, "
        f"{len(dataset.classes)} {'bins' if dataset.edges else 'classes'} of “{dataset.target}”"
    )


def _list_method_notes(verdict: Verdict) -> list[str]:
    dataset, unit = verdict.dataset, verdict.metric.unit
    notes = [
        "The criteria are equivalent if the 95% interval of the difference lies within "
        f"±{format_points(verdict.settings.margin, unit)} (margin)."
        f"{' A point is 0.01 of the score.' * bool(unit.suffix)}",
    ]
    # The summary line already names the splitter.
    if verdict.held_out.lower() != f"{dataset.splitter.label} cross-validation.".lower():
        notes.insert(0, verdict.held_out)
    if dataset.edges:
        notes.append(
            f"Gini and entropy need classes, so “{dataset.target}” is binned. To predict the "
            "number itself, use a regressor."
        )
    reasons = list(verdict.excluded_columns.items())
    notes += [f"“{name}” is excluded ({why})." for name, why in reasons[:_MAX_EXCLUDED_COLUMNS]]
    if omitted_count := len(reasons[_MAX_EXCLUDED_COLUMNS:]):
        notes.append(f"Other excluded columns: {omitted_count:,}.")
    return [*notes, *verdict.notes]


def _describe_validation_curves(verdict: Verdict) -> str:
    source = "all folds that were run"
    if splits := format_tuning_splits(verdict):
        source = f"{splits}, so they can differ from the scores above"
    elif verdict.details.test_rows is not None:
        source = "the folds of the training file"
    threshold = " They ignore the threshold." * bool(verdict.threshold)
    return f"Validation curves from {source}.{threshold} Large markers: the setting in use."


def _describe_calibration(verdict: Verdict) -> str:
    is_binary = len(verdict.dataset.classes) == 2
    subject = (
        quote(get_focus_class(verdict.details.results)) if is_binary else "the predicted class"
    )
    correction = " Probabilities are corrected for the class weights." * bool(verdict.class_weight)
    return (
        f"Calibration for {subject}: on the dotted line, the predicted probability equals the "
        f"observed rate. Larger markers hold more rows.{correction}"
    )


def build_summary_blocks(verdict: Verdict) -> list[Block]:
    """Lay out the decision and the comparison, then all that qualifies them."""
    return [
        Text(format_verdict_headline(verdict), "answer"),
        Text(f"{describe_cost(verdict)} {describe_limitation(verdict)}".rstrip()),
        build_comparison_table(verdict),
        *(Text(warning, "note", badge="Check") for warning in list_warnings(verdict)),
        *verdict.findings,
        Details(format_cv_summary(verdict), [Bullets(_list_method_notes(verdict))]),
    ]


def build_model_blocks(verdict: Verdict) -> list[Block]:
    """Lay out the recommended constructor and how its model decides."""
    sentences = [describe_class_weight(verdict)]
    if verdict.decision_rule != "argmax":
        rule = "threshold" if verdict.threshold else "prior correction"
        sentences.append(
            f"The script and verdict.pipeline apply the {rule}; the estimator alone does not."
        )
    text = " ".join(filter(None, sentences))
    notes = [Text(text, "note")] if text else []
    return [Heading("Recommended model"), Code(format_constructor(verdict)), *notes]


def build_detail_blocks(verdict: Verdict) -> list[Block]:
    """Lay out the other metrics, the validation and calibration curves and confusion matrices."""
    descriptions = " ".join(
        f"{capitalize_first(METRICS[name].label)}: {METRICS[name].description}."
        for name in verdict.metrics
    )
    curves = Chart(plot_tuning_curves, (verdict,), caption=_describe_validation_curves(verdict))
    calibration = Chart(plot_calibration, (verdict,), caption=_describe_calibration(verdict))
    charts: list[Block] = [calibration] if verdict.settings.has_probabilities else []
    return [
        Heading("All metrics", descriptions),
        tabulate_metrics(verdict),
        *([SideBySide(([curves], charts))] if verdict.details.curves.by_criterion else charts),
        SideBySide(
            tuple([Chart(render_confusion_matrix, (verdict, name), name)] for name in CRITERIA)
        ),
    ]


def build_verdict_layout(verdict: Verdict, lever_blocks: Sequence[Block] = ()) -> list[Block]:
    """Lay out a verdict for the report, a notebook or the terminal."""
    blocks, results = build_summary_blocks(verdict), verdict.details.results
    if verdict.threshold:
        blocks += [Text(describe_threshold(results)), build_threshold_table(results)]
    return [
        *blocks,
        *lever_blocks,
        *build_model_blocks(verdict),
        *build_detail_blocks(verdict),
    ]

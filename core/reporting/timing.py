"""Sentences and tables about the fit and predict times of both criteria."""

import pandas as pd

from ..analysis.timing import TimeRatio, Timing
from .blocks import Block, Chart, Text, build_answer_layout
from .charts.experiments import plot_fit_times
from .formatting import CRITERION_TITLES, format_duration

_MEASURE_TITLES = {
    "fit_seconds": "Fit time",
    "predict_seconds": "Predict time",
    "nodes": "Nodes",
    "depth": "Depth",
}
# Fit times within this factor of each other count as about the same.
_MAX_EQUIVALENT_RATIO = 1.1


def _compare_fit_times(ratio: TimeRatio) -> str:
    if 1 / _MAX_EQUIVALENT_RATIO <= ratio.value <= _MAX_EQUIVALENT_RATIO:
        outcome = "both criteria take about the same time"
    elif ratio.low <= 1 <= ratio.high:
        outcome = "neither criterion is clearly faster"
    else:
        outcome = f"entropy is {'slower' if ratio.value > 1 else 'faster'}"
    return (
        f"{outcome}: entropy's fit takes {ratio.value:.2f} times as long as Gini's "
        f"({ratio.low:.2f} to {ratio.high:.2f})."
    )


def format_timing_headline(timing: Timing) -> str:
    """Compare the fit times at equal `max_depth`."""
    max_depth = timing.models["gini"].max_depth
    setting = f"At equal max_depth={max_depth}" if max_depth else "With no depth limit"
    return f"{setting}, {_compare_fit_times(timing.get_ratio())}"


def describe_unconstrained_timing(timing: Timing) -> str | None:
    """Compare the fit times of unconstrained trees, if they were timed separately."""
    if timing.unlimited is None:
        return None
    return f"With no depth limit or pruning, {_compare_fit_times(timing.unlimited.get_ratio())}"


def describe_timing_method(timing: Timing) -> str:
    spec = timing.models["gini"]
    trees = f" ({getattr(spec, spec.tuned_parameter)} trees)" if spec.is_ensemble else ""
    weights = " with class weights" if spec.class_weight else ""
    return (
        f"CPU time of the {spec.label}{trees}{weights} on {timing.row_count:,} rows: "
        f"geometric means of {timing.n_rounds} rounds, with 95% intervals. Both criteria get the "
        "recommended model's max_depth, because a deeper tree takes longer under either."
    )


def _format_measure(measure: str, value: float) -> str:
    return format_duration(value) if measure.endswith("_seconds") else f"{value:,.0f}"


def tabulate_timing(timing: Timing) -> pd.DataFrame:
    """Tabulate each measure for both criteria, with their ratio and its confidence interval."""
    return pd.DataFrame(
        {
            "Measure": _MEASURE_TITLES[row["measure"]],
            **{
                title: _format_measure(row["measure"], row[criterion])
                for criterion, title in CRITERION_TITLES.items()
            },
            "Entropy ÷ Gini": f"{row['ratio']:.2f}",
            "95% interval": f"{row['low']:.2f} to {row['high']:.2f}",
        }
        for row in timing.to_frame().to_dict("records")
        if row["measure"] in _MEASURE_TITLES
    )


def build_timing_layout(timing: Timing) -> list[Block]:
    return build_answer_layout(
        format_timing_headline(timing),
        describe_unconstrained_timing(timing),
        tabulate_timing(timing),
        Chart(plot_fit_times, (timing,)),
        Text(describe_timing_method(timing), "note"),
    )

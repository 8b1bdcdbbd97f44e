"""The layout of each result type, and the text of the two small ones: tables and depth curves."""

import pandas as pd

from ..analysis.curves import DepthCurves
from ..analysis.evidence import Evidence
from ..analysis.imbalance import Imbalance
from ..analysis.levers import Levers
from ..analysis.model_comparison import Comparison
from ..analysis.timing import Timing
from ..analysis.verdict import Verdict
from ..impurity import CRITERIA
from ..io.table import Table
from ..preprocessing.dataset import Dataset
from ..tree.ranking import Ranking
from ..utils.result import Result
from ..utils.text import format_count
from .blocks import Block, build_answer_layout
from .evidence import build_evidence_layout
from .formatting import (
    CRITERION_TITLES,
    PARTITION_LABELS,
    format_depth,
    format_score,
)
from .imbalance import build_imbalance_layout
from .levers import build_lever_blocks, format_levers_headline
from .splits import build_ranking_layout
from .timing import build_timing_layout
from .trees import build_comparison_layout
from .verdict import build_verdict_layout


def build_layout(result: Result) -> list[Block]:
    """Lay out any result for the terminal or a notebook, starting with its headline."""
    match result:
        case Table():
            columns = result.to_frame().set_axis(["Column", "Type", "Missing", "Unique"], axis=1)
            return build_answer_layout(format_table_headline(result), columns, *result.notes)
        case Ranking():
            return build_ranking_layout(result)
        case Verdict():
            return build_verdict_layout(result)
        case Levers():
            return build_answer_layout(format_levers_headline(result), *build_lever_blocks(result))
        case DepthCurves():
            return build_answer_layout(format_depth_headline(result), tabulate_depth_curves(result))
        case Comparison():
            return build_comparison_layout(result)
        case Imbalance():
            return build_imbalance_layout(result)
        case Timing():
            return build_timing_layout(result)
        case Evidence():
            return build_evidence_layout(result)
    return [result.to_frame()]


def format_table_headline(table: Table) -> str:
    row_count, column_count = table.frame.shape
    rows, columns = format_count(row_count, "row"), format_count(column_count, "column")
    return f"“{table.name}” has {rows} and {columns}."


def tabulate_columns(dataset: Dataset) -> pd.DataFrame:
    """Extend the table's column summary with `use` (is a feature) and `remark` (why not)."""
    frame = dataset.table.to_frame()
    remarks = {name: reason.partition(":")[0] for name, reason in dataset.excluded_columns.items()}
    remarks[dataset.target] = "the target"
    return frame.assign(
        use=frame["name"].isin(dataset.features), remark=frame["name"].map(remarks).fillna("")
    )


def format_depth_headline(result: DepthCurves) -> str:
    """State the best `max_depth` of each criterion."""
    curves = result.curves
    gini, entropy = (format_depth(curves.get_best_value(criterion)) for criterion in CRITERIA)
    return (
        f"Cross-validated {curves.metric.label} is best at depth {gini} for Gini and {entropy} for "
        f"entropy{', with class weights' if result.class_weight else ''}."
    )


def tabulate_depth_curves(result: DepthCurves) -> pd.DataFrame:
    """Tabulate the test and training scores of both criteria, one row per depth."""
    curves = result.curves
    columns = {"Depth": list(map(format_depth, curves.grid))}
    for partition in ("test", "train"):
        for criterion, curve in curves.by_criterion.items():
            scores = [format_score(score, curves.metric.unit) for score in curve.scores[partition]]
            columns[f"{CRITERION_TITLES[criterion]}, {PARTITION_LABELS[partition]}"] = scores
    return pd.DataFrame(columns)

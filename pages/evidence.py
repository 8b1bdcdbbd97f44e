"""The Evidence page: the difference between the criteria across many real tables."""

from dataclasses import replace
from functools import partial

import streamlit as st

from core.analysis.evidence import (
    FACTOR_THRESHOLDS,
    FACTOR_VARIANTS,
    Evidence,
    TableMeasurement,
    find_public_key,
    get_public_measurements,
    load_measurements,
    measure_table,
)
from core.preprocessing.dataset import Dataset
from core.reporting import evidence as reporting
from core.reporting.charts.experiments import plot_differences_by_factor, plot_differences_by_model
from core.reporting.formatting import capitalize_first
from pages.common.controls import draw_segmented_control
from pages.common.display import (
    draw_answer,
    draw_cards,
    draw_chart,
    draw_csv_download,
    draw_heading,
    draw_note,
    draw_table,
    draw_text,
)
from pages.common.results import poll_secondary_result
from pages.common.workspace import get_workspace

MODEL_LABELS = {variant: capitalize_first(name) for variant, name in reporting.MODEL_NAMES.items()}


def poll_user_measurement(dataset: Dataset) -> TableMeasurement | None:
    """Return the stored measurement of an unmodified bundled table, or measure the dataset."""
    if key := find_public_key(dataset):
        return replace(load_measurements()[key], is_yours=True)
    measure = partial(measure_table, is_yours=True)
    return poll_secondary_result("Your table", measure, dataset.table.name, dataset)


def draw_page() -> None:
    workspace, summary, status = get_workspace(), st.container(), st.container()
    with status:
        measurement = poll_user_measurement(workspace.dataset)
        evidence = workspace.jobs.get_or_compute(
            "evidence", measurement, lambda: Evidence(get_public_measurements(), measurement)
        )
        draw_text(reporting.describe_user_table(evidence) or "Your table is not in the charts yet.")
    with summary:
        draw_answer(reporting.format_evidence_headline(evidence))
        draw_chart(plot_differences_by_model, evidence)
        draw_note(
            "Each mark is a table: a blue circle where Gini is ahead, an orange diamond where "
            "entropy is. It is large where the table's 95% interval excludes zero."
        )
    draw_table(reporting.tabulate_models(evidence))
    draw_text(reporting.describe_per_table_results(evidence))
    draw_note(reporting.describe_evidence_method())

    draw_heading(
        "What does the difference depend on?",
        "Positive values favour entropy, with 95% intervals in brackets. “Yes” holds after a "
        "Bonferroni correction, and “Perhaps” only without one.",
    )
    draw_cards(reporting.build_effect_cards(evidence, list(FACTOR_VARIANTS)))
    variant = draw_segmented_control(
        "Model for the comparisons below", MODEL_LABELS, show_label=True
    )
    for factor, column in zip(FACTOR_THRESHOLDS, st.columns(len(FACTOR_THRESHOLDS)), strict=True):
        with column:
            draw_cards(reporting.build_effect_cards(evidence, [factor], variant))
            has_evidence = reporting.has_evidence(evidence.estimate_effect(factor, variant))
            with st.container() if has_evidence else st.expander("Plot"):
                draw_chart(plot_differences_by_factor, evidence, factor, variant, key=factor)

    draw_heading("Common claims")
    draw_cards(reporting.build_claim_cards(evidence))

    draw_heading(
        "Every table",
        "Entropy minus Gini, with 95% intervals. The imbalance ratio is that of the rows "
        "used. The CSV adds each table's source.",
    )
    draw_table(reporting.tabulate_cases(evidence, variant))
    draw_csv_download("evidence", evidence.to_frame)


draw_page()

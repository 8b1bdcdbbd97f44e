"""The forms for the model, evaluation and read options."""

from typing import Any

import streamlit as st

from core.analysis import options as limits
from core.analysis.options import MODELS, ModelOptions
from core.io.formats.delimited import SEPARATOR_NAMES
from core.io.table import Reading, get_column_type
from core.metrics.registry import METRICS
from core.preprocessing.dataset import Dataset
from core.preprocessing.options import FILE_ORDER, NEAR_DUPLICATES
from core.reporting.formatting import capitalize_first

from .controls import WidgetKwargs, bind_option, bind_value
from .state import State

_DATE_ORDERS = {True: "day first", False: "month first"}
_DECIMAL_MARKS = {".": "point", ",": "comma"}
_ENCODINGS = ["utf-8", "cp1252", "cp1250", "cp1251", "utf-16", "shift_jis", "gb18030"]


def draw_model_options(dataset: Dataset, options: ModelOptions) -> None:
    st.selectbox(
        "Model",
        format_func=lambda name: capitalize_first(MODELS[name].label),
        help="`DecisionTreeClassifier` with a tuned `max_depth` or `ccp_alpha`, "
        "`RandomForestClassifier` or `ExtraTreesClassifier`. The answer depends on the model, so "
        "choose the one that you will train.",
        **bind_option("model", options=MODELS),
    )
    with st.expander("Settings"):
        _draw_tree_options(options)
        _draw_metric_options(dataset, options)
        _draw_cross_validation_options(dataset)


def _draw_tree_options(options: ModelOptions) -> None:
    if options.spec_class.is_ensemble:
        st.number_input(
            "Trees (`n_estimators`)",
            1,
            limits.MAX_ESTIMATORS,
            step=25,
            **bind_option("n_estimators"),
        )
    auto_label = (
        "Tuned for each criterion"
        if options.spec_class.tuned_parameter == "max_depth"
        else "Automatic: no limit"
    )
    depths = {auto_label: "auto", "Unlimited": None} | {str(depth): depth for depth in range(1, 31)}
    if options.max_depth not in depths.values():
        depths[str(options.max_depth)] = options.max_depth
    st.selectbox(
        "Maximum depth (`max_depth`)",
        **bind_value(
            "depth",
            next(label for label, depth in depths.items() if depth == options.max_depth),
            lambda label: {"options": {"max_depth": depths[label]}},
            options=depths,
        ),
    )
    st.number_input(
        "Minimum samples per leaf (`min_samples_leaf`)",
        1,
        limits.MAX_SAMPLES_LEAF,
        **bind_option("min_samples_leaf"),
    )
    st.selectbox(
        "Class weights (`class_weight`)",
        accept_new_options=True,
        help="“balanced” weights each class as if all were equally common. “auto” tries that on "
        "imbalanced classes, and keeps it if it scores better; for a forest it tries prior "
        "correction instead. Or type weights: yes=5, no=1",
        **bind_value(
            "class weight",
            str(options.class_weight or "none"),
            lambda text: {"options": {"class_weight": text}},
            options=("auto", "none", "balanced"),
        ),
    )


def _draw_metric_options(dataset: Dataset, options: ModelOptions) -> None:
    labels = {
        name: capitalize_first(METRICS[name].label)
        + (" of the focus class" if options.get_metric(dataset, name).is_single_class else "")
        for name in METRICS
    }
    st.selectbox(
        "Metric (`scoring`)",
        format_func=labels.__getitem__,
        help="Balanced accuracy is the mean of the classes' recalls, so a rare class counts fully.",
        **bind_option("metric", options=METRICS),
    )
    default_class = dataset.classes[dataset.get_class_index(None)]
    st.selectbox(
        "Focus class (`pos_label`)",
        help="The class of precision, recall, F1 and the threshold. By default the rarest.",
        **bind_value(
            "focus class",
            options.focus_class or default_class,
            lambda name: {"options": {"focus_class": None if name == default_class else name}},
            options=dataset.class_counts,
        ),
    )
    metric = options.get_metric(dataset)
    # The widget shows the margin in the metric's display unit; the option is a fraction.
    scale = float(metric.unit.scale)
    st.number_input(
        f"Margin,{metric.unit.suffix}".removesuffix(","),
        0.0,
        0.999 * scale,
        step=0.005 * scale,
        format="%g",
        help="The smallest difference in score that matters to you.",
        **bind_value(
            "margin",
            round(scale * options.margin, 8),
            lambda margin: {"options": {"margin": round(margin / scale, 8)}},
        ),
    )


def _draw_cross_validation_options(dataset: Dataset) -> None:
    columns = dataset.frame.columns.drop(dataset.target)
    time_columns = [name for name in columns if get_column_type(dataset.frame[name]) != "category"]
    changes: dict[str, dict[str, Any]] = {
        "Automatic": {},
        "Stratified": {"shuffle": True},
        **{f"Grouped by {name}": {"group": name} for name in (*columns, NEAR_DUPLICATES)},
        **{f"Time series by {name}": {"time": name} for name in (FILE_ORDER, *time_columns)},
    }
    defaults = {"group": None, "time": None, "shuffle": False}
    current = dataset.splitter.options if dataset.splitter.is_user_choice else {}
    st.selectbox(
        "Cross-validation (`cv`)",
        help="Automatic checks for duplicate rows, groups and time order. Stratified is a shuffled "
        "`StratifiedKFold`. Grouped keeps the rows of one value in one fold, like "
        "`StratifiedGroupKFold`. Time series tests on later rows, like `TimeSeriesSplit`.",
        **bind_value(
            "splitter",
            next(label for label, change in changes.items() if change == current),
            lambda label: {"options": defaults | changes[label]},
            options=changes,
        ),
    )
    hint = "automatic"
    st.number_input(
        "Folds (`n_splits`)", 2, limits.MAX_FOLDS, placeholder=hint, **bind_option("folds")
    )
    st.number_input(
        "Repeats (`n_repeats`)", 1, limits.MAX_REPEATS, placeholder=hint, **bind_option("repeats")
    )
    st.number_input("Seed (`random_state`)", 0, limits.MAX_SEED, **bind_option("seed"))
    st.number_input("Sample size (rows)", 10, placeholder="all rows", **bind_option("sample"))


def draw_read_options(state: State, reading: Reading | None, key_prefix: str) -> None:
    """Draw the controls that re-read `state.file` with other options.

    `reading` holds what the reader detected, which is the placeholder of each empty field.
    """
    is_unread, reading = reading is None, reading or Reading()

    def to_change(name: str, value: object) -> dict[str, Any]:
        # A header row applies to one sheet only.
        cleared = (name, "header_row") if name == "sheet" else (name,)
        kept = {key: option for key, option in state.read_options.items() if key not in cleared}
        return {"file": state.file, "read_options": kept | ({} if value is None else {name: value})}

    def bind_read_option(name: str, options: list[Any] | None = None) -> WidgetKwargs:
        return bind_value(
            f"{key_prefix} {name}",
            state.read_options.get(name),
            lambda value: to_change(name, value),
            options=options,
            nullable=True,
        )

    def draw_selectbox(
        label: str, name: str, options: list[Any], detected: object, **kwargs: Any
    ) -> None:
        kwargs = {"width": 150, **kwargs, **bind_read_option(name, options)}
        st.selectbox(label, placeholder=str(detected or "automatic"), **kwargs)

    with st.container(horizontal=True):
        if len(reading.sheets) > 1 or is_unread:
            sheets = list(reading.sheets)
            draw_selectbox(
                "Sheet", "sheet", sheets, reading.sheet, width=200, accept_new_options=is_unread
            )
        if reading.format == "text":
            names, detected = (
                [*SEPARATOR_NAMES.values()],
                SEPARATOR_NAMES.get(reading.separator or ""),
            )
            draw_selectbox("Separator", "separator", names, detected, accept_new_options=True)
        if reading.format not in ("workbook", "parquet", "feather"):
            draw_selectbox(
                "Encoding", "encoding", _ENCODINGS, reading.encoding, accept_new_options=True
            )
        if reading.format in ("text", "workbook"):
            st.number_input(
                "Header row (0: none)",
                min_value=0,
                placeholder="automatic" if reading.header_row is None else str(reading.header_row),
                width=160,
                **bind_read_option("header_row"),
            )
        draw_selectbox(
            "Decimal mark", "decimal", list(_DECIMAL_MARKS), None, format_func=_DECIMAL_MARKS.get
        )
        draw_selectbox("Dates", "day_first", [True, False], None, format_func=_DATE_ORDERS.get)
    st.checkbox(
        "Tidy up: total rows, a saved index, “?” as missing, and labels that differ only in case",
        **bind_value(
            f"{key_prefix} tidy",
            state.read_options.get("tidy", True),
            lambda is_checked: to_change("tidy", None if is_checked else False),
        ),
    )

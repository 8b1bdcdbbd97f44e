"""Uploads, options and links, in AppTest."""

import gc
import io
import json
import weakref
import zipfile

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from app import PAGE_NAMES
from core.api import compare
from core.reporting.verdict import format_verdict_headline
from pages.common.jobs import JobRegistry
from pages.common.results import get_evaluator_factory
from pages.common.state import SourceFile, State
from pages.common.transitions import load_state, update_state
from tests.helpers import DATA_DIRECTORY, make_mixed_frame, to_csv_bytes
from tests.io.writers import WRITERS


def compute_headline(frame, **options):
    return format_verdict_headline(compare(frame, "y", **options))


def make_zip(train_content, test_content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("train.csv", train_content)
        archive.writestr("test.csv", test_content)
    return buffer.getvalue()


def make_workbook(**frames_by_sheet):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as workbook:
        for sheet, frame in frames_by_sheet.items():
            frame.to_excel(workbook, sheet_name=sheet, index=False)
    return buffer.getvalue()


def download_predictions(client):
    content = client.download_file("Predictions for 102 rows")
    return pd.read_csv(io.BytesIO(content))["prediction"].tolist()


def test_sessions_share_the_evaluator_of_a_bundled_table_but_not_of_an_upload(open_app):
    def has_shared_evaluator():
        evaluators = [get_evaluator_factory(client.workspace)() for client in clients]
        return evaluators[0] is evaluators[1]

    clients = open_app(table="cricket"), open_app(table="cricket")
    assert has_shared_evaluator()
    clients[1].select_option("Target", "wind")
    assert not has_shared_evaluator()
    for client in clients:
        client.open_page("data").upload_file(make_mixed_frame(row_count=40))
    assert not has_shared_evaluator()
    for client, row_count in zip(clients, (50, 60), strict=True):
        client.open_page("verdict").upload_file(make_mixed_frame(row_count=row_count))
        assert f"{row_count} rows" in client.find_html("sl-details")


def test_uploader_accepts_every_format(open_app):
    client = open_app(table="cricket").open_page("data")
    assert not client.app.file_uploader[0].proto.type
    for row_count, (suffix, write) in enumerate(WRITERS.items(), start=40):
        client.upload_file(write(make_mixed_frame(row_count=row_count)), f"mine.{suffix}")
        assert f"mine.{suffix} · target: y" in client.text
        assert f"{row_count} rows" in client.find_html("sl-answer")
        assert 'class="sl-alert"' not in client.text


def test_edited_file_with_the_same_name_is_recomputed(open_app):
    client = open_app(table="cricket")
    for seed in (1, 2):
        frame = make_mixed_frame(seed)
        assert compute_headline(frame) in client.upload_file(frame).text
    client.select_option("Metric", "mcc").set_value("number_input", "Seed", 4).open_page("data")
    assert compute_headline(frame, metric="mcc", seed=4) in client.open_page("verdict").text
    assert list(client.app.query_params) == ["upload"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "The file is empty"),
        (b"x,y\n" + b"1,a\n" * 9, "only one value"),
        (b"x,y\n1,a\n", "only one row"),
        (b"%PDF-1.7 ...", "PDF"),
        (
            b"id,y\n" + b"".join(b"%d,c%d\n" % (row, row % 2) for row in range(20)),
            "No usable column",
        ),
    ],
    ids=["empty", "constant_target", "one_row", "pdf", "no_features"],
)
def test_invalid_upload_keeps_the_previous_file(open_app, content, cause):
    frame = make_mixed_frame()
    client = open_app(table="cricket").upload_file(frame).upload_file(content, "bad.csv")
    assert cause in client.text
    assert client.workspace.state.file.name == "t.csv"
    assert compute_headline(frame) in client.text


def test_invalid_target_is_reverted(open_app):
    client = open_app(table="cricket").upload_file(make_mixed_frame().assign(same=1))
    assert "only one value" in client.select_option("Target", "same").text
    assert client.find_widget("selectbox", "Target").value == "y"


def test_class_costs_refer_only_to_existing_classes(open_app):
    client = open_app(table="zoo", class_weight="FISH=5, bird=2", repeats="1").open_page("data")
    assert "class_weight: fish=5, bird=2" in client.text
    client.set_value("multiselect", "Excluded classes", ["fish"])
    assert "class_weight: bird=2" in client.text
    assert "class_weight" not in client.select_option("Target", "legs").text
    assert "no class “whale”" in open_app(table="cricket", class_weight="whale=5").text


def test_numeric_target_can_be_rebinned(open_app):
    client = open_app(table="cars", target="price", repeats="1").set_value(
        "number_input", "Number of bins", 4
    )
    assert len(client.workspace.dataset.classes) == 4
    client.select_option("Classes", "Bins with custom edges").set_value(
        "text_input", "Edges", "9000"
    )
    assert list(client.workspace.dataset.class_counts) == ["up to 9000", "over 9000"]
    for text in ("x", "auto", "", "1e9"):
        alert = client.set_value("text_input", "Edges", text).find_html("sl-alert")
        assert f"The edges “{text}” are invalid: type numbers from 5118" in alert


@pytest.mark.parametrize(
    ("change", "undo"),
    [
        ({"use_by_column": {"x": False}}, {"use_by_column": {"x": True}}),
        ({"use_by_column": {"same": True}}, {"use_by_column": {"same": False}}),
        ({"kinds": {"x": "category"}}, {"kinds": {"x": "number"}}),
        ({"options": {"bins": 4}}, {"options": {"bins": 3}}),
        ({"rare_class": "over 19.5"}, {"rare_class": "9.5 to 19.5"}),
    ],
)
def test_setting_that_is_undone_is_no_override(change, undo):
    frame = pd.DataFrame({"x": [1, 2, 4] * 20, "z": [1, 2] * 30, "same": 1})
    content = to_csv_bytes(frame.assign(y=[index // 2 + 0.5 for index in range(60)]))
    changed = update_state(load_state(State(SourceFile("t.csv", content)), None), **change)
    assert changed.state.overrides
    assert not update_state(changed, **undo).state.overrides


@pytest.mark.parametrize(
    ("query_params", "expected"),
    [
        ({}, "Automatic"),
        ({"shuffle": "true"}, "Stratified"),
        ({"group": "ISLAND"}, "Grouped by island"),
        ({"time": "year"}, "Time series by year"),
        ({"time": "file order"}, "Time series by file order"),
    ],
)
def test_splitter_selectbox_shows_the_requested_option(open_app, query_params, expected):
    client = open_app(table="penguins", repeats="1", **query_params)
    assert client.find_widget("selectbox", "Cross-validation").value == expected
    assert client.workspace.rejection is None


def test_query_params_restore_the_target_and_options(open_app):
    client = open_app(table="cars", target="fuel_type").click_button("Exclude them")
    client.select_option("Maximum depth", "Unlimited").select_option("Class weights", "balanced")
    restored = open_app(**client.app.query_params)
    assert restored.workspace.model_options == client.workspace.model_options
    assert "fuel_system" in restored.workspace.dataset.excluded_columns
    assert restored.text == restored.run_until_idle().text


@pytest.mark.parametrize(
    "query_params", [{"folds": "many"}, {"threshold": "0.2"}, {"shuffle": "x"}, {"kinds": "x"}]
)
def test_invalid_link_names_the_parameter_and_opens_its_table(open_app, query_params):
    client = open_app(table="cricket", target="outlook", **query_params)
    assert f"defaults are used. {next(iter(query_params))}=" in client.find_html("sl-alert")
    assert "cricket.csv · target: play · default settings" in client.text


def test_foreign_query_params_are_ignored_and_kept_until_the_state_changes(open_app):
    client = open_app(table="cricket", repeats="1", utm_source="mail")
    dataset = client.workspace.dataset
    assert "repeats: 1" in client.text and client.workspace.rejection is None
    assert "utm_source" in client.app.query_params
    client.workspace.request_change(query_params={"table": "cricket", "repeats": "1", "view": "0"})
    assert client.run_until_idle().workspace.dataset is dataset
    assert "utm_source" not in client.set_value("number_input", "Seed", 1).app.query_params


@pytest.mark.parametrize("has_test_set", [False, True])
def test_threshold_needs_no_fit_and_is_forgotten_with_its_target(
    open_app, monkeypatch, has_test_set
):
    frame, test = (make_mixed_frame(seed, n_classes=2) for seed in (0, 1))
    expected = compare(frame, "y", threshold=0.2, test=test if has_test_set else None).to_dict()
    client = open_app(table="cricket").upload_file(frame)
    if has_test_set:
        client.upload_file(test, "test.csv", is_test_file=True)
    with monkeypatch.context() as patch:
        patch.setattr(DecisionTreeClassifier, "fit", None)
        patch.setattr(JobRegistry, "discard_job", None)
        client.app.slider[0].set_value(0.2)
        # The slider's fragment runs first, and its timer then reruns the page.
        assert "probability is at least 0.2" in client.run_once().text
        assert not client.run_once().app.get("progress")
        assert json.loads(client.download_file("JSON"))["scores"] == expected["scores"]
    assert "threshold: 0.2" in client.text
    assert client.select_option("Target", "colour").workspace.model_options.threshold is None


@pytest.mark.parametrize("is_bundled", [False, True])
def test_back_after_removing_the_second_file_keeps_the_table(open_app, is_bundled):
    frame = pd.read_csv(DATA_DIRECTORY / "cricket.csv")
    client = open_app(table="cricket").open_page("data")
    if not is_bundled:
        client.upload_file(frame)
    client.set_value("number_input", "Seed", 3).upload_file(frame, "new.csv", is_test_file=True)
    query_params = client.workspace.query_params
    client.app.sidebar.button[-1].click()
    client.run_until_idle().workspace.request_change(query_params=query_params)
    assert "14 rows" in client.run_until_idle().find_html("sl-answer")
    assert "seed: 3" in client.text and "new.csv" not in client.text


def test_upload_keeps_its_options_while_another_table_is_selected(open_app):
    client = open_app(table="cricket").upload_file(make_mixed_frame())
    client.select_option("Target", "colour").open_page("data")
    client.set_value("multiselect", "Excluded classes", ["red"])
    client.select_option("Separator", "comma")
    client.select_option("Table in use", "Zoo (101 rows)").select_option("Table in use", "t.csv")
    assert client.workspace.dataset.classes == ("blue", "green", "grey")


def test_options_are_restored_per_sheet_and_column_layout(open_app):
    def make_sheet(unit):
        target = [unit * index / 7 for index in range(60)]
        return pd.DataFrame({"x": [1, 2, 3] * 20, "y": target, "same": 1, "zero": 0})

    workbook = make_workbook(Cents=make_sheet(100), Euros=make_sheet(1))
    client = open_app(table="cricket").open_page("data").upload_file(workbook, "b.xlsx")
    client.select_option("Classes", "Bins with custom edges")
    assert "bins: 200, 400" in client.set_value("text_input", "Edges", "200, 400").text
    assert "included: same" in client.click_button("Include").text
    assert "header_row: 2" in client.set_value("number_input", "Header row (0: none)", 2).text
    client.set_value("number_input", "Header row (0: none)", 1)
    assert "header_row: 1 · bins: 200, 400 · included: same" in client.text
    assert ">b.xlsx · target: y · sheet: Euros<" in client.select_option("Sheet", "Euros").text


def test_rejected_workbook_offers_its_other_sheets(open_app):
    comments = pd.DataFrame({name: [f"{name} {row}" for row in range(900)] for name in "pq"})
    workbook = make_workbook(Comments=comments, Cases=make_mixed_frame())
    client = open_app(table="cricket").upload_file(workbook, "b.xlsx")
    assert client.select_option("Sheet", "Cases").workspace.dataset.row_count == 150


def test_change_sent_with_an_upload_does_not_apply_to_the_new_table(open_app):
    client = open_app(table="cricket").open_page("data")
    client.find_widget("selectbox", "Target").set_value("outlook")
    client.find_widget("number_input", "Seed").set_value(9)
    client.upload_file(make_mixed_frame())
    assert "t.csv · target: y · default settings" in client.text
    assert 'sl-alert"' not in client.text


def test_removed_table_is_garbage_collected(open_app):
    """Streamlit keeps every function passed to a widget: see `Workspace.register_callback`."""
    client = open_app(table="cricket").upload_file(make_mixed_frame())
    for name in PAGE_NAMES:
        client.open_page(name)
    table_reference = weakref.ref(client.workspace.dataset.table)
    client.click_button(":material/close:")
    gc.collect()
    assert table_reference() is None


def test_second_file_is_predicted_and_is_the_test_set_if_it_has_the_target(
    open_app, car_frames, car_verdict
):
    train, test = car_frames
    expected = car_verdict.pipeline.predict(test).tolist()
    client = open_app(table="cricket").open_page("data").upload_file(train, "train.csv")
    client.select_option("Target", "price")
    client.upload_file(test.drop(columns="width"), "short.csv", is_test_file=True)
    assert "“width”" in client.find_html("sl-alert")
    client.upload_file(test.drop(columns="price"), "new.csv", is_test_file=True)
    assert "so the scores come from the first file" in client.open_page("verdict").text
    assert download_predictions(client) == expected

    client.app.sidebar.button[-1].click()
    assert "new.csv" not in client.run_until_idle().text
    assert "rows of “test.csv”" in client.upload_file(test, "test.csv", is_test_file=True).text
    assert f">{format_verdict_headline(car_verdict)}<" in client.find_html("sl-answer")
    assert download_predictions(client) == expected


def test_second_file_shows_its_warnings_and_keeps_its_keys(open_app):
    train = make_mixed_frame().assign(id=range(150))
    number = train.select_dtypes(float).columns[0]
    new = (
        train[:3].drop(columns="y").assign(id=["NEW-0", "00300", "=1"], **{number: ["2 lbs", 1, 2]})
    )
    client = open_app(table="cricket").open_page("data").upload_file(train, "train.csv")
    client.select_option("Target", "y").upload_file(new, "new.csv", is_test_file=True)
    assert f"“{number}” (1 cell, in row 1)" in client.open_page("verdict").text
    written = pd.read_parquet(io.BytesIO(client.download_file("Parquet")))
    assert list(written["id"]) == list(new["id"])


def test_zip_provides_both_training_and_test_set(open_app, car_frames, car_verdict):
    client = open_app(table="cricket").open_page("data")
    client.upload_file(make_zip(*map(to_csv_bytes, car_frames)), "cars.zip")
    assert "test.csv in cars.zip" in client.text
    client.select_option("Target", "price").open_page("verdict")
    assert f">{format_verdict_headline(car_verdict)}<" in client.find_html("sl-answer")
    assert download_predictions(client) == car_verdict.pipeline.predict(car_frames[1]).tolist()


def test_zip_with_an_invalid_test_file_loads_its_training_file(open_app):
    content = make_zip(to_csv_bytes(make_mixed_frame()), "%PDF-1.7")
    workspace = open_app(table="cricket").open_page("data").upload_file(content, "k.zip").workspace
    assert workspace.dataset.row_count == 150
    assert workspace.state.test_file is None

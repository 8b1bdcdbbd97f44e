"""The report, CSV exports and notebook display."""

import csv
import io

import pandas as pd
import pytest

import splitlab
from splitlab.core.reporting.export import to_csv_bytes
from tests.helpers import HOSTILE_STRINGS, make_hostile_frame, make_mixed_frame

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


def test_report_has_escaped_provenance_and_reproduction_command():
    content = make_hostile_frame().to_csv(index=False).encode()
    table = splitlab.read_table(content, name="<i>file</i>.csv")
    page = splitlab.report(splitlab.compare(table, HOSTILE_STRINGS[6], folds=2, repeats=1, seed=77))
    body = page.partition("<body>")[2]
    for expected in (table.digest, "scikit-learn 1.", "constant", "--seed=77", "&lt;i&gt;file"):
        assert expected in body
    # The only images are the edges of the tree diagrams.
    assert body.count("<img") == body.count('<img alt="" src="data:image/svg+xml,')
    assert "<i>" not in body and "<script src" not in body


def test_only_non_ascii_csv_has_a_byte_order_mark():
    assert to_csv_bytes(pd.DataFrame({"id": ["a"]})).startswith(b'"id"')
    assert to_csv_bytes(pd.DataFrame({"id": ["ä"]})).startswith(b'\xef\xbb\xbf"id"')


@pytest.mark.parametrize(
    ("cells", "prefix"),
    [
        (["+", "-", "--", "+/-", "=", "@", "-1", "+1.5e-3", "-5%", "-5 to -3", "+44 20 79"], ""),
        (["-1+1", "-1 +A1", "-2+3+cmd|' /C calc'!A0", '=""', "\t=A1", "+\nA1", "-1 x(1)"], "'"),
    ],
)
def test_csv_escapes_only_what_a_spreadsheet_evaluates(cells, prefix):
    written = pd.read_csv(io.BytesIO(to_csv_bytes(pd.DataFrame({"x": cells}))), dtype=str)
    assert list(written["x"]) == [prefix + cell for cell in cells]


def test_csv_escapes_formulas():
    frame = pd.DataFrame({"=a": ["=1+1", " @x", "+y", "-z", "ok"], "n": [-1.5] * 5})
    frame["c"] = frame["=a"].astype("category")
    rows = list(csv.reader(io.StringIO(to_csv_bytes(frame).decode("utf-8-sig"))))
    assert rows[0] == ["'=a", "n", "c"]
    assert [row[0] for row in rows[1:]] == ["'=1+1", "' @x", "'+y", "'-z", "ok"]
    assert all(row[1] == "-1.5" and row[2] == row[0] for row in rows[1:])


@pytest.mark.parametrize(
    "analyze",
    [splitlab.compare, splitlab.rank_features, splitlab.depth_curves, splitlab.compare_trees],
)
def test_results_render_as_escaped_html_and_as_text(analyze):
    options = {} if analyze is splitlab.rank_features else {"folds": 3, "repeats": 1}
    result = analyze(make_hostile_frame(), HOSTILE_STRINGS[6], **options)
    html = result._repr_html_()
    assert "<table" in html and "<img" not in html
    assert repr(result).partition("\n")[0].endswith(".")


def test_every_renderer_shows_the_findings():
    frame = make_mixed_frame(row_count=300)
    verdict = splitlab.compare(frame.assign(answer=frame["y"]), "y", folds=2, repeats=1)
    for output in (repr(verdict), verdict._repr_html_(), splitlab.report(verdict)):
        assert verdict.findings[0].text in output

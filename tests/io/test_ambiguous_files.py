"""Files that a naive reader would parse incorrectly without raising an error."""

import io

import pandas as pd
import pytest

from splitlab import read_table

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")
HEADER = "heat,hours,clay,result\n"
CLAYS, RESULTS = ["red", "grey", "white"], ["whole", "cracked"]
BODY = "".join(
    f"{900 + 7 * index},{4 + index / 4},{CLAYS[index % 3]},{RESULTS[index % 2]}\n"
    for index in range(24)
)
LABELS = "".join(line.split(",", 2)[2] for line in BODY.splitlines(keepends=True))


def assert_same_frame(table, text=HEADER + BODY):
    pd.testing.assert_frame_equal(table.frame, read_table(text.encode()).frame)


@pytest.mark.parametrize(
    "rows",
    [
        "c,c,d,d\n,,,class\n",
        "continuous,continuous,red grey white,discrete\nmeta,,,class\n",
        'How hot?,How long?,Which clay?,Did it hold?\n"{""Id"":1}","{""Id"":2}",q3,q4\n',
        "°C,h,,\n",
        "°C,,,\n",
        "---,---,---,---\n",
    ],
)
def test_description_rows_are_dropped(read_checked, rows):
    assert_same_frame(read_checked(HEADER + rows + BODY))
    assert len(read_checked(HEADER + rows + BODY, tidy=False).frame) == 24 + rows.count("\n")


def test_description_rows_are_dropped_without_numeric_columns(read_checked):
    assert_same_frame(read_checked("clay,result\nd,d\n,class\n" + LABELS), "clay,result\n" + LABELS)


@pytest.mark.parametrize("row", ["?,?,red,whole", "hot,long,blue,whole", ",,,melted", "hot,,RED,"])
def test_unusual_first_row_is_kept(read_checked, row):
    assert len(read_checked(f"{HEADER}{row}\n{BODY}").frame) == 25


@pytest.mark.parametrize(
    "placeholders", ["X1,X2,X3,Y", "V1,V2,V3,V4", "0,1,2,3", "Column1,Column2,Column3,"]
)
def test_header_below_placeholder_names_is_used(read_checked, placeholders):
    assert_same_frame(read_checked(f"{placeholders}\n{HEADER}{BODY}"))


def test_placeholder_names_are_kept_above_units_or_data(read_checked):
    for second_row in ("K,h,-,-\n", "(kelvin),(hours),(kind),(state)\n", ""):
        assert_same_frame(read_checked(f"X1,X2,X3,Y\n{second_row}{BODY}"), f"X1,X2,X3,Y\n{BODY}")
    assert list(read_checked("V1,V2\n" + LABELS).frame) == ["V1", "V2"]
    assert list(read_checked("V1,V2\nclay,result\n" + LABELS).frame) == ["clay", "result"]


@pytest.mark.parametrize(
    ("text", "missing_count"),
    [
        ('"x","y"\n1,"a"\n2,NA\n3,"b"\n', 1),
        ('"x","y"\n1,"EU"\n2,NA\n3,"US"\n', 1),
        ('"x","y"\n1,"Europe"\nNA,"NA"\n3,"Asia"\n', 0),
        ("x,y\n1,TRUE\n2,NA\n3,FALSE\n", 1),
        ("x,y\n1,a\nNA,NA\n3,b\n", 1),
        ("x,y\n1,EU\nNA,NA\n3,APAC\n", 0),
        ("x,y\n1,Europe\n2,NA\n3,Asia\n", 0),
        ('x,y\n1,"Rome, Italy"\n2,NA\n3,"Oslo, Norway"\n', 1),
        ('"x","y"\n1,"mild"\nNA,"None"\n3,"hot"\n', 0),
    ],
)
def test_na_follows_the_evidence_in_the_file(read_checked, text, missing_count):
    assert read_checked(text).frame["y"].isna().sum() == missing_count


def test_na_is_missing_if_it_occurs_only_in_the_second_file(read_checked):
    second = read_table(b'"x","y"\n1,NA\n2,"a"\n', like=read_checked('"x","y"\n1,"a"\n2,"b"\n'))
    assert second.frame["y"].isna().tolist() == [True, False]


@pytest.mark.parametrize("separator", [",", ", ", ";", " "])
def test_single_quotes_are_detected(read_checked, separator):
    rows = [["x", "'clay type'"], ["'1'", "'red, dark'"], ["'2'", "'potter''s'"], ["3", "grey"]]
    frame = read_checked("".join(separator.join(row) + "\n" for row in rows)).frame
    assert frame.to_dict("list") == {"x": [1, 2, 3], "clay type": ["red, dark", "potter's", "grey"]}


def test_apostrophes_are_not_quotes(read_checked):
    labels = ["'90s", "'tis the boys'", "O'Brien"]
    assert (
        list(read_checked("x,y\n" + "".join(f"1,{label}\n" for label in labels)).frame["y"])
        == labels
    )


@pytest.mark.parametrize("template", ["£{}", "{} €", "¥ {}", "{}°", "{} µm", "§{}"])
def test_symbol_on_every_number_is_a_unit(read_checked, template):
    prices = [index + 0.25 for index in range(30)]
    text = "price,y\n" + "".join(f"{template.format(price)},a\n" for price in prices)
    assert read_checked(text.encode("cp1252")).frame["price"].tolist() == prices


def test_durations_can_exceed_one_day(read_checked):
    frame = read_checked("t,y\n23:00:00,a\n26:15:00,b\n100:00:30,a\n").frame
    assert frame["t"].tolist() == [82_800, 94_500, 360_030]


def test_multiple_choice_answers_are_not_decimals(read_checked):
    frame = read_checked('w,feeds\n1.5,"1,2"\n2.5,1\n3.5,"2,3"\n4.5,3\n').frame
    assert frame["feeds"].tolist() == ["1,2", "1", "2,3", "3"]
    assert read_checked("w;feeds\n1,55;1,2\n2,5;1\n").frame["feeds"].tolist() == [1.2, 1]


@pytest.mark.parametrize("empty_row", ["\n", ",,,\n"])
@pytest.mark.parametrize(
    "rows", ["1061,,,12\n", "980.5,6.9,,\n900,4,,\n", "1061,9.75,Max,\n\nSee p. 4\n"]
)
def test_summary_rows_below_an_empty_row_are_dropped(read_checked, empty_row, rows):
    assert_same_frame(read_checked(HEADER + BODY + empty_row + rows))


def test_summary_rows_in_a_numeric_workbook_are_dropped(read_checked):
    frame = pd.DataFrame({"a": range(0, 40, 2), "b": [1, 2, 3, 5] * 5, "y": [0, 1] * 10})
    for last_row, row_count in (([38, None, 10], 20), ([19, 2.75, 0.5], 20), ([7, 2, 1], 21)):
        buffer = io.BytesIO()
        tail = pd.DataFrame([[None] * 3, last_row], columns=frame.columns)
        pd.concat([frame, tail]).to_excel(buffer, index=False)
        assert len(read_checked(buffer.getvalue()).frame) == row_count


def test_data_below_an_empty_row_is_kept(read_checked):
    assert len(read_checked(f"{HEADER}{BODY}\n950,,red,whole\n").frame) == 25


@pytest.mark.parametrize("roles", ["\t\t\tclass\n", "\tm unit=h\t\tc\n", "\t\t\t\n", "\n", ""])
def test_orange_header_declares_the_categories(read_checked, roles):
    header = "heat\tshelf\tlid\ty\nc\ttop middle\\ rack\t0 1\td\n"
    table = read_checked(header + roles + "9\ttop\t0\t1\n8\tmiddle rack\t1\t2\n" * 3)
    assert table.frame[:2].to_numpy().tolist() == [
        [9, "top", "0", "1"],
        [8, "middle rack", "1", "2"],
    ]
    assert len(table.frame) == 6
    assert ("“shelf” as features" in " ".join(table.notes)) == ("unit" in roles)


def test_labels_that_equal_orange_keywords_are_data(read_checked):
    assert len(read_checked("cap,stem\n" + "c,d\nw,m\ns,c\n" * 3).frame) == 9


@pytest.mark.parametrize("rows", ["ham,call me,{}\nspam,win,,\n", "1,call me,{}\n0,win,,\n"])
def test_header_may_end_in_empty_names(read_checked, rows):
    frame = read_checked("y,text,,\n" + rows.format(",") * 9 + rows.format("now,please")).frame
    assert (list(frame)[:2], len(frame)) == (["y", "text"], 20)


def make_report(label, is_above=False, number_format="{}", grand_total=""):
    lines = []
    for group_index, site in enumerate(["north", "south", "east"]):
        costs = [1001 + 7 * index + group_index for index in range(4 - group_index)]
        rows = [f"{site};{number_format.format(cost)};{RESULTS[cost % 2]}\n" for cost in costs]
        subtotal = [f"{label.format(site)};{number_format.format(sum(costs))};\n"] if label else []
        lines += subtotal + rows if is_above else rows + subtotal
    return "site;cost;y\n" + "".join(lines) + grand_total


@pytest.mark.parametrize("label", ["Subtotal", "{} Total", "Total for {}", "{} Ergebnis", " "])
@pytest.mark.parametrize(
    "options",
    [{}, {"is_above": True}, {"number_format": "${:,.2f}"}, {"grand_total": "Grand Total;9086;\n"}],
)
def test_subtotals_are_dropped(read_checked, label, options):
    table = read_checked(make_report(label, **options))
    expected = read_table(make_report("").encode()).frame
    pd.testing.assert_frame_equal(table.frame, expected, check_dtype=False)
    assert "subtotals" in " ".join(table.notes)


def test_subtotals_are_dropped_among_numbers_only(read_checked):
    block = "".join(f"2024,{index},{index % 2}\n" for index in range(30)) + "Total,435,15\n"
    assert read_checked("year,x,y\n" + block * 3).frame["y"].tolist() == [0, 1] * 45


def test_subtotals_of_long_groups_are_dropped():
    block = "".join(f"north,{index},a\n" for index in range(6_000)) + "Subtotal,17997000,\n"
    assert len(read_table(f"site,cost,y\n{block * 2}".encode()).frame) == 12_000


def test_rating_named_average_is_no_subtotal(read_checked):
    assert len(read_checked("rating,x\n" + "Poor,1\nGood,2\nAverage,3\n" * 5).frame) == 15


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("label", ["a", '"a"'])
def test_second_table_is_dropped_far_from_both_ends(ending, label):
    text = "x,y\n" + f"1,{label}\n2,b\n" * 3_000 + "\nkiln,cost\n" + "1,20\n" * 6_000
    assert len(read_table(text.replace("\n", ending).encode()).frame) == 6_000


def test_rows_named_total_are_kept_unless_they_add_up(read_checked):
    assert len(read_checked("firm,x\n" + "Shell,2\nBP,3\nTotal,4\n" * 5).frame) == 15


@pytest.mark.parametrize("gap", ["\n", ",,,\n", "\nCosts by kiln\n"])
def test_second_table_is_dropped(read_checked, gap):
    table = read_checked(HEADER + BODY + gap + "kiln,cost\n" + "1,20\n" * 12)
    assert_same_frame(table)
    assert "second table" in " ".join(table.notes)
    assert len(read_checked(f"{HEADER}{BODY}\n{HEADER}{BODY}").frame) == 48


def test_backslash_escapes_quotes_only_where_standard_csv_cannot_apply(read_checked):
    escaped = read_checked('x,y\n1,"say \\"hi\\", go"\n2,"C:\\\\"\n3,"5\\""\n')
    assert escaped.frame["y"].tolist() == ['say "hi", go', "C:\\", '5"']
    standard = read_checked('x,y\n"C:\\","a"\n"\\""b","c"\n')
    assert standard.frame["x"].tolist() == ["C:\\", '\\"b']

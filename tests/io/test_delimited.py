"""Separators, encodings, headers and the rows around the data."""

import pytest

import splitlab
from splitlab.core.diagnostics.audit import build_dataset
from splitlab.core.preprocessing.options import DatasetOptions

BODY = "1,p,a\n2,q,a\n3,p,b\n4,q,b\n"
EXPECTED = {"x": [1, 2, 3, 4], "z": ["p", "q", "p", "q"], "y": ["a", "a", "b", "b"]}


def join_notes(table):
    return " ".join(table.notes)


def test_clean_file_has_no_notes(read_checked):
    table = read_checked("x,z,y\n" + BODY)
    assert table.frame.to_dict("list") == EXPECTED
    assert table.notes == ()
    reading = table.reading
    assert (reading.separator, reading.encoding, reading.header_row) == (",", "utf-8", 1)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Report,,\n,,\nx,z,y\n" + BODY, "starts in row 3"),
        ("Author,Ann\nDate,2024-01-31\nx,z,y\n" + BODY, "Excluded 2 rows above"),
        ("# made by a tool, v2\nx,z,y\n" + BODY, "Excluded 1 row above"),
        ("Inputs,,Output\nx,z,y\n" + BODY, "starts in row 2"),
        ('"A title\non two lines"\nx,z,y\n' + BODY, "starts in row 3"),
        ("sep=:\nx:z:y\n" + BODY.replace(",", ":"), "starts in row 2"),
        ("x,z,y\nkg,,\n" + BODY, "1 row of units"),
        ("x,z,y\n---,---,---\n" + BODY, "1 row of units"),
        ("x,z,y\n1,p,a\n2,q,a\nx,z,y\n3,p,b\n4,q,b\n", "header is repeated"),
        ("x,z,y\n" + BODY + "Total,,\n\nSource: a survey\n", "2 rows of totals or remarks"),
        ("x,z,y\n\n1,p,a\n  \n2,q,a\n,,\n3,p,b\n4,q,b\n", "3 empty rows"),
        ("x,z,y\n,,\n" + BODY, "1 empty row"),
        (",x,z,y\n0,1,p,a\n1,2,q,a\n5,3,p,b\n3,4,q,b\n", "saved index"),
        ("Unnamed: 0,x,z,y\n0,1,p,a\n1,2,q,a\n2,3,p,b\n3,4,q,b\n", "saved index"),
        ('"x" "z" "y"\n"A" 1 p a\n"B" 2 q a\n"C" 3 p b\n"D" 4 q b\n', "saved index"),
        ("  x   z  y\n  1   p  a\n  2\tq  a \n  3   p  b\n  4   q  b\n", "spaces"),
        ("x,z,y,,\n1,p,a,,\n2,q,a\n3,p,b,,,\n4,q,b,,\n", "2 columns with no name"),
        ("| x | z | y |\n|---|---|---|\n|1|p|a|\n|2|q|a|\n|3|p|b|\n|4|q|b|\n", "bars"),
    ],
)
def test_non_data_rows_and_columns_are_dropped_with_a_note(read_checked, text, note):
    table = read_checked(text)
    assert table.frame.to_dict("list") == EXPECTED
    assert note in join_notes(table)


@pytest.mark.parametrize(
    ("text", "names", "row_count"),
    [
        ("0,1,2\n5,3,1\n2,8,0\n", ["0", "1", "2"], 2),
        ("2019,2020,kind\n5,3,a\n2,8,b\n1,1,a\n", ["2019", "2020", "kind"], 3),
        ("id,2019,2020\n1,5,3\n2,2,8\n", ["id", "2019", "2020"], 2),
        ("land,1990,2000,2020\nA,5,3,1\nB,2,8,1\n", ["land", "1990", "2000", "2020"], 2),
        ("p,u,a\nq,v,b\np,v,a\nq,u,b\n", ["column 1", "column 2", "column 3"], 4),
        ("more,u\nmore,v\n2,u\n3,v\n4,u\n2,u\n", ["column 1", "column 2"], 6),
        ("x,y,\n1,a\n2,b\n", ["x", "y"], 2),
        ("id,u,v\nk1,1,2\nk2,3,4\nk3,1,1\nk4,,\n", ["id", "u", "v"], 4),
        ("1,5;2,5\n3,5;4,5\n", ["column 1", "column 2"], 2),
        ("?,1,a\n2,5,b\n3,4,a\n", ["column 1", "column 2", "column 3"], 3),
        ("a,a,,a (2), b \n1,2,3,4,5\n", ["a", "a (3)", "column 3", "a (2)", "b"], 1),
        ("name\nAnn Lee\nBo Ek\nCy Wu\n", ["name"], 3),
        ("Survey\nsex,y\nm,a\nf,b\nm,b\n", ["sex", "y"], 3),
        ("Survey,\nsex,y\nm,a\nf,b\nm,b\n", ["sex", "y"], 3),
        ('x, y\n1, "a, b"\n2, "c"\n', ["x", "y"], 2),
        ("size, cm;y\n1,5;a\n2,5;b\n3,5;a\n", ["size, cm", "y"], 3),
        ("x,y\n1,a\n2,b\n3,a\n4,Total\n", ["x", "y"], 4),
        ("firm,x\nTotal,1\nShell,2\nBP,3\nTotal,4\n", ["firm", "x"], 4),
        ('x,y\n1,5" nail\n2,bolt\n3,6" nail\n', ["x", "y"], 3),
    ],
)
def test_header_detection_gives_expected_names_and_row_count(read_checked, text, names, row_count):
    frame = read_checked(text).frame
    assert (list(frame), len(frame)) == (names, row_count)


def test_unlabeled_total_is_dropped_only_if_sums_match(read_checked):
    rows = "x,z,y\n1,5,a\n2,6,b\n4,7,a\n"
    assert len(read_checked(rows + "7,18,\n").frame) == 3
    assert len(read_checked(rows + "7,19,\n").frame) == 4


def test_short_rows_are_padded_with_a_note(read_checked):
    table = read_checked("x,z,y\n1,p,a\n2,q\n3,p,b\n")
    assert table.frame["y"].isna().tolist() == [False, True, False]
    assert "1 row, first in line 3" in join_notes(table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,z,y\n" + BODY * 500 + "5,p,q,a\n" + BODY, "Line 2,002 has 4 fields"),
        ("x,z,y\n" + BODY * 500 + '5,p,"a\n' + BODY, "Line 2,002 opens a quote"),
        ("x,z,y\n" + BODY * 500 + '5,p,"a', "Line 2,002 opens a quote"),
        ('x,z,y\n1,p,"a\n2,q,a\n3,p,"b\n4,q,b\n', "Line 2 opens a quote"),
        ("x,y\n1,5,a\n1,7,b\n2,5,a\n", "Line 1 has 2 names, but line 2 has 3 fields"),
        ("u,v,y\n1,5,2,5,a\n1,7,3,5,b\n", "Line 1 has 3 names, but line 2 has 5 fields"),
        ("x,y\n", "no rows"),
    ],
    ids=range(7),
)
def test_malformed_text_error_names_the_line(read_checked, text, message):
    with pytest.raises(splitlab.SplitlabError, match=message):
        read_checked(text)


def test_encoding_detection_scans_the_whole_file(read_checked):
    text = "x,y\n" + "1,plain\n" * 40_000 + "2,größer\n"
    for encoding in ("utf-8", "cp1252"):
        assert read_checked(text.encode(encoding)).frame["y"].iloc[-1] == "größer"


def test_options_override_the_detected_layout(read_checked):
    assert (
        read_checked("x:z:y\n" + BODY.replace(",", ":"), separator=":").frame.to_dict("list")
        == EXPECTED
    )
    assert list(read_checked("x\ty\n1\ta\n", separator="tab").frame) == ["x", "y"]
    assert read_checked("x,y\n1,ж\n".encode("koi8-r"), encoding="koi8-r").frame["y"][0] == "ж"
    assert len(read_checked("x,z,y\n" + BODY, header_row=0).frame) == 5
    assert read_checked("u,v,w\n\nx,z,y\n" + BODY, header_row=3).frame.to_dict("list") == EXPECTED
    assert list(read_checked("remark\n" * 3000 + "x,z,y\n" + BODY, header_row=3001).frame) == [
        *"xzy"
    ]
    assert read_checked(",x,y\n0,1,a\n1,2,b\n2,3,a\nTotal,6,\n", tidy=False).frame.shape == (4, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": "::"}, "separator='::' is invalid"),
        ({"separator": 9}, "separator=9 is invalid"),
        ({"encoding": 1252}, "encoding=1252 is invalid"),
        ({"day_first": "no"}, "day_first='no' is invalid"),
        ({"kinds": ["size"]}, "use a mapping"),
        ({"encoding": "klingon"}, "Set the encoding"),
        ({"encoding": "ascii"}, "Set the encoding"),
        ({"header_row": 99}, "header_row=99 is invalid"),
        ({"header_row": -1}, "header_row=-1 is invalid"),
        ({"decimal": ";"}, "decimal=';' is invalid"),
        ({"kinds": {"siz": "number"}}, "Did you mean “size”"),
        ({"kinds": {"size": "text"}}, "kinds='text' is invalid"),
        ({"kinds": {"y": "number"}}, "holds no numbers"),
        ({"kinds": {"y": "date"}}, "holds no dates"),
    ],
)
def test_invalid_options_are_rejected(read_checked, options, message):
    with pytest.raises(splitlab.SplitlabError, match=message):
        read_checked("size,y\n1,é\n2,b\n", **options)


@pytest.mark.parametrize("name", ["my  size", "my\tsize", "my\r\nsize", "gro\u0308sse"])
def test_column_can_be_named_as_it_is_written(read_checked, name):
    table = read_checked(f'x,"{name}",y\n' + BODY, kinds={name: "category"})
    assert build_dataset(table, name).target == table.frame.columns[1]
    assert (
        table.frame.columns[1] not in build_dataset(table, "y", DatasetOptions(drop=name)).features
    )


def test_names_that_differ_only_in_spacing_are_not_confused(read_checked):
    with pytest.raises(splitlab.SplitlabError, match=r"“a b” or “a b \(2\)”"):
        build_dataset(read_checked("a b,a  b,y\n" + BODY), "a  b")


def test_one_row_is_not_blamed_on_the_target(read_checked):
    with pytest.raises(splitlab.SplitlabError, match="only one row"):
        build_dataset(read_checked("x,y\n1,a\n"), "y")

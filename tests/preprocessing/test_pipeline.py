import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeClassifier, export_text

import splitlab
from splitlab.core.diagnostics.audit import build_dataset
from splitlab.core.preprocessing.pipeline import fit_pipeline
from tests.helpers import make_dataset, make_mixed_frame

TREE = DecisionTreeClassifier(max_depth=4, random_state=0)


@pytest.fixture(scope="module")
def frame():
    return make_mixed_frame(row_count=200)


@pytest.fixture(scope="module")
def pipeline(frame):
    return fit_pipeline(make_dataset(frame), TREE)


def test_pipeline_supports_cross_validation_search_and_feature_names(frame, pipeline):
    X, y = frame.drop(columns="y"), frame["y"]
    assert cross_val_score(pipeline, X, y, cv=3, error_score="raise").mean() > 0.55
    search = GridSearchCV(pipeline, {"model__max_depth": [1, 2]}, cv=2).fit(X, y)
    assert set(search.predict(X)) <= set(y)
    names = list(pipeline[:-1].get_feature_names_out())
    assert names[:2] == ["colour is blue", "colour is green"] and names[-1] == "size"
    assert "size <=" in export_text(pipeline[-1], feature_names=names)
    assert list(clone(pipeline[0]).set_output(transform="pandas").fit_transform(X)) == names


def test_pipeline_accepts_every_input_type(frame, pipeline):
    expected = pipeline.predict_proba(frame)
    reformatted = frame.assign(colour=" " + frame["colour"].str.upper(), extra=1).iloc[:, ::-1]
    for rows in (
        reformatted,
        frame.astype(str),
        pa.table(frame),
        frame.to_dict("records"),
        splitlab.read_table(frame),
    ):
        assert (pipeline.predict_proba(rows) == expected).all()
    for index in range(12):
        for row in (frame[index : index + 1], frame.iloc[index], frame.iloc[index].to_dict()):
            assert (pipeline.predict_proba(row) == expected[index]).all()
    unseen = pipeline[0].transform({"colour": "pink", "size": None, "count": "?"})
    np.testing.assert_array_equal(unseen, [[0, 0, 0, 0, 0, np.nan, np.nan]])
    with pytest.raises(splitlab.SplitlabError, match="lack “colour”"):
        pipeline.predict(frame.drop(columns="colour"))


def test_preprocessor_parses_columns_by_its_schema():
    schema = {"weight": {"type": "number", "decimal": ",", "unit": "kg"}}
    preprocessor = splitlab.Preprocessor(schema)
    assert preprocessor.fit_transform({"weight": ["1,5 kg", "2 kg"]}).tolist() == [[1.5], [2.0]]
    with pytest.warns(UserWarning, match="Unreadable cells.*“weight” .1 cell, in row 1"):
        preprocessor.transform({"weight": "heavy"})


@pytest.mark.parametrize("record", [{}, {"type": "text"}, {"type": "date", "unit": "kg"}, "number"])
def test_preprocessor_rejects_an_invalid_schema(record):
    with pytest.raises(splitlab.SplitlabError, match=r"schema\['x'\]=.* is invalid.*'duration'"):
        splitlab.Preprocessor({"x": record}).fit({"x": [1, 2]})


def test_a_label_that_pandas_parses_as_missing_keeps_its_feature():
    text = "Sauce,y\n" + "None,a\nmild,b\nhot,b\n" * 4
    pipeline = fit_pipeline(build_dataset(splitlab.read_table(text.encode()), "y"), TREE)
    assert list(pipeline.feature_names_in_) == ["Sauce"]
    assert "".join(pipeline.predict(pd.read_csv(io.StringIO(text.replace("S", "s"))))) == "abb" * 4


def test_booleans_cast_to_float_match_their_categories():
    frame = pd.DataFrame({"paid": [True, False] * 6, "y": [*"ab"] * 6})
    pipeline = fit_pipeline(make_dataset(frame), TREE)
    assert "".join(pipeline.predict(pd.DataFrame({"paid": [1.0, 0.0, 1.0]}))) == "aba"
    with pytest.warns(UserWarning, match="not seen in training: “paid” .2 cells"):
        pipeline.predict(pd.DataFrame({"paid": ["yes", "no"]}))


def test_interval_categories_keep_their_labels_with_missing_values():
    def make_frame(*ages):
        return pd.DataFrame({"band": pd.cut(ages, [0, 30, 100])})

    pipeline = fit_pipeline(make_dataset(make_frame(*[20, 60] * 6).assign(y=[*"ab"] * 6)), TREE)
    assert "".join(pipeline.predict(make_frame(20, 60, np.nan))[:2]) == "ab"


def test_pandas_output_supports_missing_values():
    frame = pd.DataFrame({"x": [1.5, None] * 6, "y": [*"ab"] * 6})
    pipeline = clone(fit_pipeline(make_dataset(frame), TREE)).set_output(transform="pandas")
    assert pipeline.fit(frame, frame["y"]).score(frame, frame["y"]) == 1


def test_an_unseen_value_gets_the_nearest_rank():
    frame = pd.DataFrame({"t": 1_700_000_000 + np.tile([0, 10, 20, 30], 5), "y": list("aabb") * 5})
    new_rows = pd.DataFrame({"t": 1_700_000_000 + np.array([-99, 14, 15, 16, 99])})
    assert "".join(fit_pipeline(make_dataset(frame), TREE).predict(new_rows)) == "aaabb"


def test_an_ordered_categorical_splits_along_its_order():
    sizes = pd.Categorical(["xs", "s", "m", "l"] * 10, ["xs", "s", "m", "l", "xl"], ordered=True)
    frame = pd.DataFrame({"size": sizes, "y": list("aabb") * 10})
    best = splitlab.rank_features(frame, "y").to_dict()["features"][0]["entropy"]
    assert (best["gain"], best["rule"]) == (1, "size ≤ s")
    pipeline = fit_pipeline(make_dataset(frame), TREE)
    assert "".join(pipeline.predict(pd.DataFrame({"size": ["XL", "xs", "s", "m"]}))) == "baab"


def test_a_clone_keeps_its_encoding_until_it_meets_a_new_value():
    frame = pd.DataFrame(
        {"c": [*"abc"] * 8, "t": 1_700_000_000 + np.arange(24) % 6, "y": [*"xy"] * 12}
    )
    preprocessor = fit_pipeline(make_dataset(frame, shuffle=True), TREE)[0]
    refitted = clone(preprocessor).fit(frame[1:3])
    np.testing.assert_array_equal(refitted.transform(frame), preprocessor.transform(frame))
    refitted.fit(pd.DataFrame({"c": ["a", "z"], "t": [1, 2]}))
    assert list(refitted.get_feature_names_out()) == ["c is a", "c is z", "t"]
    with pytest.raises(splitlab.SplitlabError, match=r"encoding=.* is invalid"):
        refitted.set_params(encoding=["c"]).fit(frame)

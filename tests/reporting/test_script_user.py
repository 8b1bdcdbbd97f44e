"""The script for `estimator=` and `cv=` must print the verdict's scores."""

import runpy
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline as SamplingPipeline
from scipy.stats import randint
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import IterativeImputer
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import splitlab
from tests.helpers import make_mixed_frame

FRAME = make_mixed_frame().assign(patient=[f"{index // 4:03}" for index in range(150)])
MIXED = FRAME.drop(columns="patient")
NUMBERS = MIXED.drop(columns="colour").assign(size=MIXED["size"] / 7)
TYPED = MIXED.astype({"size": "float32", "colour": "category"}).assign(
    day=pd.date_range("2024-01-01", periods=150), y=MIXED["y"].mask(MIXED.index % 9 == 0)
)
TREE = DecisionTreeClassifier(max_depth=4)
PIPELINE = make_pipeline(
    make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["colour"]),
        (
            make_pipeline(FunctionTransformer(np.abs), IterativeImputer()),
            make_column_selector(dtype_include=np.number),
        ),
    ),
    RandomForestClassifier(2, class_weight={"c": 3, "d": 1, "e": 1}),
)
SEARCH = RandomizedSearchCV(
    SamplingPipeline(
        [
            ("encode", PIPELINE[0]),
            ("round", FunctionTransformer(partial(np.round, decimals=1))),
            ("smote", SMOTE(k_neighbors=2)),
            ("tree", TREE),
        ]
    ),
    {"tree__max_depth": randint(1, 6), "tree__min_samples_leaf": np.arange(1, 3)},
    n_iter=1,
    cv=KFold(2, shuffle=True),
)
BY_NAME = make_pipeline(
    StandardScaler().set_output(transform="pandas"),
    make_column_transformer(("passthrough", ("size",))),
    TREE,
)
BY_PATIENT = {"cv": GroupKFold(3), "groups": FRAME["patient"]}
CASES = {
    "groups": (FRAME, {"estimator": PIPELINE} | BY_PATIENT),
    "dtypes": (TYPED, {"estimator": PIPELINE, "cv": TimeSeriesSplit(2), "metric": "roc_auc"}),
    "search": (MIXED, {"estimator": SEARCH, "cv": 2}),
    "repeats": (
        NUMBERS,
        {"estimator": BY_NAME, "cv": RepeatedKFold(n_splits=2, n_repeats=2), "seed": 3},
    ),
    "our folds": (FRAME, {"estimator": PIPELINE, "group": "patient", "folds": 2, "repeats": 1}),
    "sample": (NUMBERS, {"estimator": TREE, "sample": 80, "folds": 2, "repeats": 2}),
    "our preprocessing": (MIXED, {"estimator": TREE, "folds": 2, "repeats": 2}),
    "threshold": (
        NUMBERS.assign(y=MIXED["y"] == "c"),
        {"estimator": TREE, "cv": 3, "threshold": 0.1},
    ),
    "test set": (MIXED[:100], {"estimator": PIPELINE, "cv": 2, "test": MIXED[100:]}),
    "our model": (
        MIXED,
        {"cv": ShuffleSplit(3, test_size=0.3), "model": "forest", "n_estimators": 2},
    ),
    "groups without cv": (
        MIXED,
        {"estimator": PIPELINE, "groups": FRAME["patient"].rename(None), "folds": 2, "repeats": 1},
    ),
    "our model with groups": (FRAME, BY_PATIENT),
    "our model with dates": (TYPED, BY_PATIENT),
}


@pytest.fixture(scope="module")
def script_directory(tmp_path_factory):
    """Collect the module's scripts, and lint them all with one run of ruff."""
    yield (directory := tmp_path_factory.mktemp("scripts"))
    options = ["--isolated", "--no-cache", "--select=E,F,I,B", "--line-length=100", directory]
    process = subprocess.run([sys.executable, "-m", "ruff", "check", *options], capture_output=True)
    assert process.returncode == 0, process.stdout.decode()


@pytest.fixture
def check_script(tmp_path, script_directory, capsys, monkeypatch):
    """Save the frames, run the script, check it against the verdict, and return its globals."""

    def check_script(verdict, frame, test_frame=None, name="rows.csv"):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["model.py"])
        getattr(frame, f"to_{name.partition('.')[2]}")(name, index=False)
        if test_frame is not None:
            test_frame.to_csv("test.csv", index=False)
        script = script_directory / f"model_{len(list(script_directory.iterdir()))}.py"
        script.write_text(splitlab.script(verdict, name, "test.csv"), "utf-8")
        variables = runpy.run_path(str(script), run_name="__main__")
        expected = "".join(f"{name} {score:.6f}\n" for name, score in verdict.scores.items())
        assert capsys.readouterr().out == expected
        return variables

    return check_script


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CASES)
def test_script_prints_the_scores_and_fits_the_same_pipeline(name, check_script):
    frame, options = CASES[name]
    verdict = splitlab.compare(frame, "y", **options)
    has_extra_groups = "groups" in options and "patient" not in frame
    saved = frame.assign(groups=options["groups"]) if has_extra_groups else frame
    pipeline, X = (
        check_script(verdict, saved, options.get("test"))["pipeline"],
        frame.drop(columns="y"),
    )
    assert list(pipeline.predict(X)) == list(verdict.pipeline.predict(X))


def test_script_restores_arrays_text_and_tables(check_script):
    X, y = NUMBERS.drop(columns="y").to_numpy(), NUMBERS["y"].to_numpy()
    verdict = splitlab.compare(X, y, estimator=TREE, cv=TimeSeriesSplit(2))
    assert isinstance(check_script(verdict, pd.DataFrame(X).assign(target=y))["X"], np.ndarray)
    texts = MIXED["colour"].fillna("NA") + " text"
    verdict = splitlab.compare(texts, y, estimator=make_pipeline(CountVectorizer(), TREE), cv=2)
    check_script(verdict, texts.to_frame().assign(target=y))
    table = splitlab.read_table(FRAME.to_csv(index=False).encode())
    groups = table.frame["patient"]
    check_script(
        splitlab.compare(table, "y", estimator=PIPELINE, cv=GroupKFold(2), groups=groups), FRAME
    )


def test_values_that_csv_loses_need_parquet(check_script):
    frame = MIXED.assign(colour=MIXED["colour"].replace("red", ""))
    verdict = splitlab.compare(frame, "y", estimator=PIPELINE, cv=2)
    with pytest.raises(splitlab.SplitlabError, match=r"ends in \.parquet"):
        splitlab.script(verdict)
    check_script(verdict, frame, name="rows.parquet")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"estimator": make_pipeline(FunctionTransformer(lambda X: X), TREE)},
            "estimator > Pipeline > FunctionTransformer holds <lambda>",
        ),
        (
            {
                "estimator": make_pipeline(
                    FrozenEstimator(StandardScaler().fit(NUMBERS.iloc[:, :2])), TREE
                )
            },
            "the state of a FrozenEstimator",
        ),
        (
            {
                "estimator": GridSearchCV(
                    TREE, {}, cv=2, scoring=make_scorer(f1_score, average="macro")
                )
            },
            "estimator > GridSearchCV holds",
        ),
        (
            {"estimator": DecisionTreeClassifier(random_state=np.random.RandomState(0))},
            "RandomState",
        ),
        ({"cv": list(KFold(2).split(NUMBERS))}, "cv holds row indices"),
    ],
)
def test_what_is_not_code_is_rejected(options, message):
    verdict = splitlab.compare(NUMBERS, "y", **{"cv": 2} | options)
    with pytest.raises(splitlab.SplitlabError, match=message):
        splitlab.script(verdict)

import copy
import json
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import splitlab
from tests.preprocessing.pickles.make_version_1 import TRAINING_FRAME

PICKLE_DIRECTORY = Path(__file__).parent / "pickles"
EXPECTED = json.loads((PICKLE_DIRECTORY / "expected.json").read_text())
ROWS = EXPECTED["rows"]

pytestmark = pytest.mark.filterwarnings("ignore:Labels in the new rows")


@pytest.fixture(scope="module")
def pipeline():
    return splitlab.compare(TRAINING_FRAME, "y", keep=["town"], shuffle=True, repeats=1).pipeline


def load_pickle(name):
    return pickle.loads((PICKLE_DIRECTORY / f"{name}.pkl").read_bytes())


def run_python(program, *args, cwd):
    command = [sys.executable, "-c", program, *map(str, args)]
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


def list_pickled_modules(value):
    """Return the modules that a pickle imports. Protocol 3 names each in a GLOBAL opcode."""
    operations = pickletools.genops(pickle.dumps(value, protocol=3))
    return {argument.split()[0] for opcode, argument, _ in operations if opcode.name == "GLOBAL"}


def assert_expected_output(preprocessor):
    assert type(preprocessor) is splitlab.Preprocessor
    assert list(preprocessor.feature_names_in_) == EXPECTED["feature_names_in"]
    assert list(preprocessor.get_feature_names_out()) == EXPECTED["feature_names_out"]
    np.testing.assert_array_equal(preprocessor.transform(ROWS), EXPECTED["X"])


@pytest.mark.parametrize(("loader", "suffix"), [("pickle", "pkl"), ("joblib", "joblib")])
def test_version_1_loads_in_a_fresh_process(loader, suffix, tmp_path):
    program = f"""
import json, sys, warnings, {loader}
warnings.filterwarnings("ignore", "Labels in the new rows")
assert "splitlab" not in sys.modules
with open(sys.argv[1], "rb") as file:
    preprocessor = {loader}.load(file)
print(json.dumps(preprocessor.transform(json.loads(sys.argv[2])).tolist()))
"""
    path = PICKLE_DIRECTORY / f"version_1_fitted.{suffix}"
    stdout = run_python(program, path, json.dumps(ROWS), cwd=tmp_path)
    np.testing.assert_array_equal(json.loads(stdout), EXPECTED["X"])


def test_the_import_hook_loads_no_library_and_no_legacy_module(tmp_path):
    program = """
import sys, splitlab.core
print(sorted(name for name in sys.modules if name.startswith(("splitlab", "numpy", "sklearn"))))
"""
    assert run_python(program, cwd=tmp_path).strip() == "['splitlab', 'splitlab.core']"


@pytest.mark.parametrize("version", [1, 2])
def test_stored_pickles_transform_refit_and_pickle_again(version):
    preprocessor = load_pickle(f"version_{version}_fitted")
    assert_expected_output(preprocessor)
    assert_expected_output(pickle.loads(pickle.dumps(preprocessor)))
    assert_expected_output(clone(preprocessor).fit(TRAINING_FRAME))


def test_version_1_upgrades_to_the_stored_version_2_state():
    upgraded, stored = (load_pickle(f"version_{version}_fitted") for version in (1, 2))
    np.testing.assert_equal(upgraded.__getstate__(), stored.__getstate__())


def test_an_unfitted_version_1_keeps_its_schema_and_output_setting():
    preprocessor = load_pickle("version_1_unfitted")
    with pytest.raises(NotFittedError):
        preprocessor.transform(ROWS)
    # Version 1 also ranked these two columns, for the sake of one close pair of values.
    expected = pd.DataFrame(EXPECTED["refitted"]).drop(columns=["logged (rank)", "serial (rank)"])
    actual = preprocessor.fit_transform(ROWS).drop(columns=["logged", "serial"])
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_a_new_pickle_names_only_public_classes(pipeline):
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        for value in (pipeline, clone(pipeline), pipeline.get_params()):
            operations = pickletools.genops(pickle.dumps(value, protocol))
            assert not any("splitlab.core" in str(argument) for _, argument, _ in operations)
    modules = list_pickled_modules(pipeline["prepare"])
    assert {name for name in modules if not name.startswith("numpy")} == {"splitlab"}
    assert all("numpy" in name for name in list_pickled_modules(pipeline["prepare"].get_params()))


def test_the_state_has_the_stored_version_2_format(pipeline):
    """A failure here means that FORMAT_VERSION must be raised, with a migration."""

    class StateRecorder:
        pass

    class StateUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            return StateRecorder if module == "splitlab" else super().find_class(module, name)

    with (PICKLE_DIRECTORY / "version_2_fitted.pkl").open("rb") as file:
        expected = vars(StateUnpickler(file).load())
    assert expected["format_version"] == 2
    expected["encoding"] = expected["feature_schema_"]["encoding"]
    np.testing.assert_equal(pipeline["prepare"].__getstate__(), expected)


def test_copies_and_round_trips_predict_the_same(pipeline, tmp_path):
    joblib.dump(pipeline, tmp_path / "model.joblib")
    unfitted = pickle.loads(pickle.dumps(clone(pipeline).set_output(transform="pandas")))
    for restored in (
        copy.deepcopy(pipeline),
        pickle.loads(pickle.dumps(pipeline)),
        joblib.load(tmp_path / "model.joblib"),
        unfitted.fit(TRAINING_FRAME, TRAINING_FRAME["y"]),
    ):
        assert_expected_output(restored["prepare"])
        np.testing.assert_array_equal(restored.predict_proba(ROWS), pipeline.predict_proba(ROWS))
    assert isinstance(unfitted["prepare"].transform(ROWS), pd.DataFrame)
    assert_expected_output(pipeline["prepare"])


@pytest.mark.parametrize("class_name", ["Preprocessor", "DecisionPipeline"])
def test_a_newer_format_version_is_rejected(class_name, pipeline, monkeypatch):
    state = {"format_version": 3, "feature_schema_": "unknown layout"}
    monkeypatch.setattr(getattr(splitlab, class_name), "__getstate__", lambda self: state)
    with pytest.raises(splitlab.SplitlabError, match=r"format_version=3.*up to 2\. Upgrade"):
        pickle.loads(pickle.dumps(pipeline))

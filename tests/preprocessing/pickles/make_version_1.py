"""Write the version-1 pickles and their expected output next to this file.

Run it with Splitlab 0.3.2 and numpy 1.26, whose pickles every later numpy reads. Only the step
`prepare` is stored, because a fitted tree does not load in another scikit-learn release.
version_2_fitted.pkl is the same fitted step, pickled in format version 2 with numpy 1.26.
"""

import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

import splitlab

DIRECTORY = Path(__file__).parent
INDICES = np.arange(72)
TRAINING_FRAME = pd.DataFrame(
    {
        "weight": [f"{index * 7 % 23},5 kg" for index in INDICES],
        "ratio": (INDICES % 11 / 10).astype("float32"),
        "lap": [f"{index % 5}:{index * 13 % 60:02d}:00" for index in INDICES],
        "sold": [f"{index * 5 % 28 + 1:02d}/03/2024" for index in INDICES],
        "logged": pd.Timestamp("2024-01-01") + pd.to_timedelta(INDICES % 6, "s"),
        "serial": 1_700_000_000 + INDICES % 4 * 10,
        "size": pd.Categorical(["s", "m", "l"] * 24, ["s", "m", "l", "xl"], ordered=True),
        "colour": ["red", "blue", None, "green"] * 18,
        "sex": ["Male", "Female", "Male", "male", "Female", "MALE"] * 12,
        "town": [f"town {index % 66}" for index in INDICES],
        "y": [*"aab"] * 24,
    }
)
NEW_ROWS = {
    "weight": ["1,25 kg", "1.200,5 kg", None, "?"],
    "ratio": [0.1, 0.30000001, None, 7],
    "lap": ["1:30:00", "26:15:00", None, "0:00:05"],
    "sold": ["01/02/2024", "2024-12-31", None, "13/03/2024"],
    "logged": ["2024-01-01 00:00:02", "2025-01-01", None, "2024-01-01 00:00:04"],
    "serial": [1_700_000_014, 1_700_000_016, None, 0],
    "size": ["XL", "s", None, "huge"],
    "colour": ["RED", "pink", None, "#N/A"],
    "sex": ["male", "Female", None, "MALE"],
    "town": ["town 3", "town 9", None, "Town 11"],
}

if __name__ == "__main__":
    verdict = splitlab.compare(TRAINING_FRAME, "y", keep=["town"], shuffle=True, repeats=1)
    fitted = verdict.pipeline["prepare"]
    unfitted = clone(fitted).set_output(transform="pandas")
    (DIRECTORY / "version_1_fitted.pkl").write_bytes(pickle.dumps(fitted))
    (DIRECTORY / "version_1_unfitted.pkl").write_bytes(pickle.dumps(unfitted))
    joblib.dump(fitted, DIRECTORY / "version_1_fitted.joblib")
    refitted = unfitted.fit_transform(NEW_ROWS)
    expected = {
        "rows": NEW_ROWS,
        "feature_names_in": fitted.feature_names_in_.tolist(),
        "feature_names_out": fitted.get_feature_names_out().tolist(),
        "X": fitted.transform(NEW_ROWS).tolist(),
        "refitted": refitted.to_dict("list"),
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items())
    (DIRECTORY / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

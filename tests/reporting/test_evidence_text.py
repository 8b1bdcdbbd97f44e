"""The Evidence lists a bundled table once, however it is given."""

import splitlab
from splitlab.core.analysis.evidence import VARIANTS, find_public_key
from splitlab.core.analysis.options import ModelOptions
from splitlab.core.io.bundled import load_catalog
from tests.helpers import DATA_DIRECTORY, make_dataset


def test_bundled_table_given_by_its_path_is_listed_once(monkeypatch):
    for variant in VARIANTS:
        monkeypatch.setitem(VARIANTS, variant, ModelOptions(folds=2, repeats=1))
    path = DATA_DIRECTORY / "zoo.csv"
    target = load_catalog()["zoo"].target
    evidence = splitlab.evidence(path, target, tables=["iris", "zoo"])
    assert evidence.to_frame()["key"].tolist() == ["zoo", "iris"]
    assert evidence.to_frame()["is_yours"].tolist() == [True, False]
    assert find_public_key(make_dataset(path, "legs")) is None
    assert find_public_key(make_dataset(path, target, drop=["legs"])) is None

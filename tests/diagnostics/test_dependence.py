import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import splitlab
from splitlab.core.diagnostics import duplicates, similarity
from splitlab.core.diagnostics.audit import build_dataset
from splitlab.core.io.bundled import load_catalog
from splitlab.core.model_selection.splitters import StratifiedSplitter
from splitlab.core.preprocessing.options import DatasetOptions
from tests import generators
from tests.generators import make_duplicated_rows, make_grouped_rows, make_random_walks
from tests.helpers import make_dataset, make_mixed_frame

RNG = np.random.default_rng(0)
IID = make_mixed_frame(row_count=600).assign(extra=RNG.random(600))
FAST_OPTIONS = {"folds": 5, "repeats": 1, "class_weight": None}
DAYS = pd.date_range("2020-01-01", periods=600)
WALK = make_random_walks(0, signal=False)[0]
PATIENTS = make_grouped_rows(0, signal=False)[0]
UNNAMED_GROUPS = PATIENTS.rename(columns={"patient_id": "n"})
# Groups with mixed classes, whose rows are equal in half of the columns.
WEAK_GROUPS = IID.assign(
    n=np.arange(600) // 5 * 13, a=np.arange(600) // 5 % 7, b=np.arange(600) // 5 % 11
)
AGE = RNG.uniform(20, 80, 600)
AGE_FRAME = pd.DataFrame({"age": AGE, "noise": RNG.random(600), "y": AGE + IID["extra"] * 30 > 65})
BIRTH_DATES = pd.Timestamp("2024-01-01") - pd.to_timedelta((AGE * 365).round(), "D")
ROLES = RNG.integers(24, size=600)
LOOKUP = IID.assign(RoleID=ROLES, y=(ROLES * 7 % 11 < 5) ^ (RNG.random(600) < 0.12))


def make_constant_feature_groups(n_groups):
    """Generate groups with a random class each, whose rows share only the feature `mass`."""
    rng = np.random.default_rng(n_groups)
    groups = rng.integers(n_groups, size=600)
    y = rng.permutation(n_groups)[groups] % 2
    return IID.assign(Maus=[f"M{code}" for code in groups], mass=rng.random(n_groups)[groups], y=y)


def make_near_duplicates(noise_scale, n_altered):
    """Return 4 records of each of 120 cases with random classes, and each record's case."""
    rng = np.random.default_rng(0)
    cases = rng.permutation(480) // 4
    X = rng.normal(size=(120, 10))[cases] + rng.normal(0, noise_scale, (480, 10))
    for _ in range(n_altered):
        X[np.arange(480), rng.integers(10, size=480)] = rng.normal(size=480)
    return pd.DataFrame(X).add_prefix("x").assign(y=rng.integers(2, size=120)[cases]), cases


def make_drifting_sources(n_sources):
    walks = [make_random_walks(seed, signal=False, row_count=150)[0] for seed in range(n_sources)]
    walks = [walk.assign(Bohrung="abcdefgh"[index]) for index, walk in enumerate(walks)]
    return (
        pd.concat(walks, ignore_index=True)
        .assign(date=[*range(150)] * n_sources)
        .rename(columns={"date": "Tiefe"})
    )


def make_discrete_frame(row_count, n_features, n_values):
    values = np.random.default_rng(1).integers(n_values, size=(row_count, n_features + 1))
    return pd.DataFrame(values[:, 1:]).add_prefix("x").assign(y=values[:, 0] % 2)


def make_panel_frame():
    series = [
        make_random_walks(seed, signal=False, row_count=150)[0].assign(city=f"c{seed}")
        for seed in range(5)
    ]
    return pd.concat(series).sample(frac=1, random_state=0)


def split_date(frame, prefix=""):
    components = {f"{prefix}{unit}": getattr(DAYS, unit) for unit in ("day", "month", "year")}
    return frame.drop(columns="date", errors="ignore").assign(**components)


def detect_splitter(frame, target="y", **options):
    splitter = make_dataset(frame, target, **options).splitter
    return splitter.kind, splitter.column, splitter.joins_duplicates, splitter.has_order_dependence


DEPENDENT = {
    "duplicates": (make_duplicated_rows(0, signal=False)[0], "grouped", None),
    "few duplicates": (pd.concat([IID, IID[:30]]), "grouped", None),
    "low-cardinality duplicates": (
        make_discrete_frame(300, 6, 5).iloc[RNG.integers(300, size=1000)],
        "grouped",
        None,
    ),
    "identifier": (PATIENTS, "grouped", "patient_id"),
    "dissimilar rows of one id": (IID.assign(order_id=np.arange(600) // 2), "grouped", "order_id"),
    "suffix": (make_grouped_rows(0, signal=False, naming="suffix")[0], "grouped", "code"),
    "label": (make_grouped_rows(0, signal=False, naming="label")[0], "grouped", "source"),
    "mixed classes": (
        UNNAMED_GROUPS.assign(y=UNNAMED_GROUPS["y"].to_numpy()[::-1]),
        "grouped",
        "n",
    ),
    "number": (UNNAMED_GROUPS, "grouped", "n"),
    "numbers with gaps": (UNNAMED_GROUPS.assign(n=UNNAMED_GROUPS["n"] ** 2 % 9973), "grouped", "n"),
    "numbers with gaps that rise with the date": (
        UNNAMED_GROUPS.assign(n=UNNAMED_GROUPS["n"] * 37, joined=DAYS[UNNAMED_GROUPS["n"]]),
        "grouped",
        "n",
    ),
    **{
        name: (WEAK_GROUPS.rename(columns={"n": name}), "grouped", name)
        for name in ("patient_nbr", "MRN", "USUBJID", "Account Number", "Patientennummer")
    },
    "duplicates of an integer measurement": (
        IID.assign(salary=(AGE * 1000).round()).sample(frac=2, replace=True, random_state=0),
        "grouped",
        None,
    ),
    "few large groups": (
        make_grouped_rows(0, signal=False, n_groups=12, mean_group_size=80)[0],
        "grouped",
        "patient_id",
    ),
    "the coarser of two": (
        PATIENTS.assign(session=PATIENTS["patient_id"] * 2 + PATIENTS.index % 2),
        "grouped",
        "patient_id",
    ),
    "a name that suggests a category": (
        UNNAMED_GROUPS.rename(columns={"n": "ZIP code"}),
        "grouped",
        "ZIP code",
    ),
    "few groups that share one feature": (make_constant_feature_groups(12), "grouped", "Maus"),
    "many groups that share one feature": (make_constant_feature_groups(60), "grouped", "Maus"),
    "groups in the index": (UNNAMED_GROUPS.set_index("n"), "grouped", "n"),
    "drift within sources": (make_drifting_sources(8), "grouped", "Bohrung"),
    "dates in the index": (WALK.set_index("date"), "forward", "date"),
    "a clock under any name": (
        WALK.drop(columns="date").assign(Zeit=np.arange(600) * 7).sample(frac=1, random_state=0),
        "forward",
        "Zeit",
    ),
    "a clock along which one of many columns drifts": (
        make_discrete_frame(600, 20, 3).assign(x=WALK["x0"], y=WALK["y"], Zeit=np.arange(600) * 7),
        "forward",
        "Zeit",
    ),
    "dates": (WALK, "forward", "date"),
    "dates, shuffled": (WALK.sample(frac=1, random_state=0), "forward", "date"),
    "dates with missing values": (
        WALK.assign(date=DAYS.where(IID["extra"] > 0.1)),
        "forward",
        "date",
    ),
    "months": (WALK.assign(date=DAYS.to_period("M").to_timestamp()), "forward", "date"),
    "only the classes drift": (IID.assign(y=WALK["y"], date=DAYS), "forward", "date"),
    "a counter": (WALK.drop(columns="date").assign(day=range(600)), "forward", "day"),
    "date components": (split_date(WALK), "forward", "year"),
    "date components, shuffled": (
        split_date(WALK, "Sale ").sample(frac=1, random_state=0),
        "forward",
        "Sale year",
    ),
    "a date and its components": (split_date(WALK).assign(date=DAYS), "forward", "date"),
    "several series": (make_panel_frame(), "forward", "date"),
}
INDEPENDENT = {
    "iid": IID,
    "sorted by class": IID.sort_values("y"),
    "sorted by a number": AGE_FRAME.sort_values("age"),
    "a grid": pd.DataFrame(itertools.product(range(5), repeat=4), columns=list("dcba")).assign(
        y=lambda frame: frame.sum(axis=1) > 8
    ),
    "few columns": make_discrete_frame(2000, 3, 3),
    "sparse coincidences": make_discrete_frame(1000, 6, 5),
    "one-hot columns": pd.get_dummies(make_discrete_frame(2000, 3, 4), columns=["x0", "x1", "x2"]),
    "many rows with only missing features": IID.assign(
        **{name: IID[name].where(AGE > 40) for name in IID if name != "y"}
    ),
    "a date": IID.assign(date=DAYS),
    "a date on a file sorted by class": IID.sort_values("y").assign(date=DAYS),
    "a birth date": AGE_FRAME.assign(DateOfBirth=BIRTH_DATES),
    "a trend along a date": AGE_FRAME.assign(joined=BIRTH_DATES),
    "a duration": AGE_FRAME.assign(wait_time=np.exp(AGE / 10)),
    "integer ages": AGE_FRAME.assign(age=AGE.round()),
    "a card type": WEAK_GROUPS.rename(columns={"n": "card"}),
    "a lookup code": LOOKUP,
    "a lookup code and its label": LOOKUP.assign(role="role " + LOOKUP["RoleID"].astype(str) + "x"),
    "an index that restarts": pd.concat([IID[:300], IID[300:].reset_index(drop=True)]),
    "a date that only one class has": IID.assign(y=WALK["y"], date=DAYS.where(WALK["y"] == "no")),
    "date components": split_date(IID),
    "row numbers": IID.assign(row_id=range(600)),
    "suffixes on dissimilar rows": IID.assign(
        code=[f"{index // 6}_{index % 6}" for index in range(600)]
    ),
    "a category that determines the class": IID.assign(kind=IID["y"] + (AGE // 4).astype(str)),
}


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent_rows_select_a_grouped_or_time_series_splitter(name):
    frame, expected_kind, column = DEPENDENT[name]
    dataset = make_dataset(frame)
    assert (dataset.splitter.kind, dataset.splitter.column) == (expected_kind, column)
    assert column not in dataset.features
    shuffled = build_dataset(dataset.table, "y", DatasetOptions(shuffle=True))
    assert (shuffled.splitter, shuffled.groups) == (StratifiedSplitter(is_user_choice=True), None)


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_keep_shuffled_folds(name):
    assert detect_splitter(INDEPENDENT[name]) == ("stratified", None, False, False)


def test_splitters_of_the_bundled_tables():
    detected = {
        key: build_dataset(splitlab.bundled_table(key), entry.target).splitter
        for key, entry in load_catalog().items()
    }
    # These hold the same protein, or the same message, several times.
    grouped = {key for key, splitter in detected.items() if splitter.kind != "stratified"}
    assert grouped == {"yeast", "spambase"}
    # Blocks of one page, pixels of one image, and similar glasses or proteins are adjacent.
    ordered = {key for key, splitter in detected.items() if splitter.has_order_dependence}
    assert ordered == {"glass", "page_blocks", "satellite", "yeast"}
    cars = splitlab.bundled_table("cars")
    assert {build_dataset(cars, target).splitter.column for target in cars.frame} == {None}


@pytest.mark.parametrize(
    ("make_rows", "seed_count"),
    [(make_duplicated_rows, 3), (make_grouped_rows, 8), (make_random_walks, 48)],
)
def test_random_classes_score_at_chance_unless_shuffled(make_rows, seed_count, monkeypatch):
    monkeypatch.setattr(generators, "TEST_ROW_COUNT", 100)  # the test set is not used
    frames = [make_rows(seed, signal=False)[0] for seed in range(seed_count)]
    scores = [
        splitlab.compare(frame, "y", max_depth=None, **FAST_OPTIONS).scores["gini"]
        for frame in frames
    ]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)
    assert splitlab.compare(frames[0], "y", shuffle=True, **FAST_OPTIONS).scores["gini"] > 0.8


@pytest.mark.parametrize(("noise_scale", "n_altered"), [(0.05, 0), (0, 1), (0.01, 1)])
def test_near_duplicates_stay_in_one_fold(noise_scale, n_altered):
    frame, cases = make_near_duplicates(noise_scale, n_altered)
    dataset = make_dataset(frame)
    assert adjusted_rand_score(cases, dataset.groups) > 0.9
    assert np.array_equal(make_dataset(frame, group="near-duplicates").groups, dataset.groups)


def test_near_duplicates_are_linked_across_blocks(monkeypatch):
    frame, cases = make_near_duplicates(0, 1)
    monkeypatch.setattr(duplicates, "_BLOCK_ROWS", 200)
    clusters = make_dataset(frame, group="near-duplicates").groups
    assert (pd.Series(clusters).groupby(cases).nunique() == 1).mean() > 0.95


def test_noisy_duplicates_of_discrete_values_stay_in_one_fold():
    rng = np.random.default_rng(0)
    frame = make_discrete_frame(150, 8, 4).take(rng.permutation(600) // 4)
    noisy = frame.assign(**frame.drop(columns="y") + rng.normal(0, 0.02, (600, 8)))
    groups = make_dataset(noisy.reset_index(drop=True)).groups
    assert adjusted_rand_score(frame.index, groups) > 0.9


def test_small_groups_are_found_in_chunks_of_a_long_table(monkeypatch):
    monkeypatch.setattr(similarity, "_MAX_ROWS", 4_000)
    frame = make_grouped_rows(0, signal=False, n_groups=4_000, mean_group_size=3)[0]
    assert detect_splitter(frame.rename(columns={"patient_id": "n"}))[:2] == ("grouped", "n")


def test_coarse_rows_form_no_chain_of_near_duplicates():
    groups = make_dataset(make_discrete_frame(600, 10, 2), group="near-duplicates").groups
    assert np.bincount(groups).max() < 30


def test_numbers_whose_range_overflows_are_screened_without_a_warning():
    with np.errstate(over="raise"):
        assert detect_splitter(IID.assign(huge=(AGE - 50) * 5e306))[0] == "stratified"


def test_description_gives_the_grouped_and_the_shuffled_score():
    verdict = splitlab.compare(make_constant_feature_groups(60), "y", **FAST_OPTIONS)
    score = verdict.scores[verdict.recommendation]
    prefix = f"Cross-validation grouped by “Maus”: balanced accuracy {100 * score:.0f}; shuffled"
    assert verdict.held_out.startswith(prefix) and int(verdict.held_out[-4:-1]) > 85


def test_duplicates_in_a_long_table_do_not_hide_what_groups_are_worth():
    frame = make_grouped_rows(0, signal=False, n_groups=5_000)[0]
    splitter = make_dataset(pd.concat([frame, frame[:2_000]], ignore_index=True)).splitter
    grouped, shuffled = splitter.probe_scores
    assert splitter.joins_duplicates and shuffled - grouped > 0.15


def test_lookup_code_is_a_feature_on_any_folds():
    for options in ({}, {"shuffle": True}):
        assert "RoleID" in make_dataset(LOOKUP, **options).features


def test_group_column_without_its_key_stays_a_feature():
    frame = make_constant_feature_groups(30).drop(columns="Maus")
    dataset = make_dataset(frame.assign(length=frame["mass"] * 1000 % 1))
    assert dataset.splitter.column in {"mass", "length"} <= {*dataset.features}


def test_few_sources_do_not_disable_the_file_order_check():
    frame = make_drifting_sources(3).drop(columns="Tiefe")
    assert detect_splitter(frame) == ("stratified", None, False, True)


def test_age_is_no_group_in_small_tables():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        age = rng.integers(20, 50, size=35)
        frame = pd.DataFrame({"age": age, "pay": age + rng.normal(0, 3, 35), "y": age > 35})
        assert detect_splitter(frame)[0] == "stratified"


@pytest.mark.parametrize("suffix", ["-", " #"])
def test_text_that_ends_in_a_number_is_screened(suffix):
    text = [f"note {index % 40}{suffix}{index}" for index in range(600)]
    assert detect_splitter(IID.assign(text=text))[0] == "stratified"


def test_requested_group_without_repeats_uses_the_stem():
    frame = make_grouped_rows(0, signal=False, naming="suffix")[0]
    assert np.array_equal(make_dataset(frame, group="code").groups, make_dataset(frame).groups)


def test_class_in_a_single_group_gets_a_note():
    frame = PATIENTS.assign(y=PATIENTS["y"].mask(PATIENTS["patient_id"] == 201, "rare"))
    notes = splitlab.compare(frame, "y", **FAST_OPTIONS).notes
    assert any("One group holds all rows of “rare”" in note for note in notes)


def test_groups_that_share_duplicate_rows_are_merged():
    duplicates = PATIENTS[PATIENTS["patient_id"] < 206]
    duplicates = duplicates.assign(patient_id=duplicates["patient_id"] + 500)
    dataset = make_dataset(pd.concat([PATIENTS, duplicates]))
    groups = pd.Series(dataset.groups).groupby(dataset.frame["patient_id"].to_numpy())
    assert (groups.nunique() == 1).all()
    assert groups.first()[201] == groups.first()[701] != groups.first()[202]
    assert groups.first().nunique() == 60


def test_a_later_duplicate_gets_the_earliest_time():
    duplicates = WALK[:60].assign(date=WALK["date"] + pd.Timedelta(days=600))
    dataset = make_dataset(pd.concat([WALK, duplicates]))
    assert dataset.splitter.kind == "forward"
    assert dataset.groups[600:].tolist() == list(range(60))


def test_date_components_order_the_rows_like_the_date():
    frame = split_date(WALK).assign(min=AGE // 2, birth_month=3, day_of_week=DAYS.day_of_week)
    for options in ({}, {"time": "year"}):
        dataset = make_dataset(frame, **options)
        assert dataset.splitter.columns == ["year", "month", "day"]
        assert dataset.groups.tolist() == list(range(600))
        assert {"month", "day"} <= {*dataset.features}


def test_month_names_fall_back_to_the_file_order_check():
    frame = split_date(WALK).assign(month=DAYS.month_name())
    assert detect_splitter(frame) == ("stratified", None, False, True)


def test_options_override_detection():
    assert detect_splitter(IID.assign(at=AGE), time="AT")[:2] == ("forward", "at")
    assert detect_splitter(IID, time="file order")[:2] == ("forward", None)
    assert detect_splitter(WALK.assign(part=IID["count"]), group="part")[:2] == ("grouped", "part")
    dataset = make_dataset(WALK, keep="date")
    assert (dataset.splitter.kind, "date" in dataset.features) == ("forward", True)
    assert detect_splitter(PATIENTS, drop="patient_id")[:2] == ("grouped", "patient_id")
    assert make_dataset(IID, shuffle=True).splitter.describe().endswith("as you chose.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "y"}, "time='y' is invalid.*target"),
        ({"time": "colour"}, "time='colour' is invalid.*order"),
        ({"group": "extra"}, "group='extra' is invalid: no value of that column repeats"),
        ({"time": "sise"}, "Did you mean “size”"),
        ({"time": "constant"}, "too few different times"),
        ({"time": "missing"}, "too few different times"),
        ({"time": "size", "group": "count"}, "group='count' and time='size' cannot be combined"),
        ({"shuffle": True, "group": "count"}, "group='count' and shuffle=True cannot be combined"),
        ({"group": "near-duplicates", "drop": list(IID.columns.drop("y"))}, "No usable column"),
        ({"shuffle": "no"}, "shuffle='no' is invalid: use True or False"),
    ],
)
def test_invalid_splitting_options_are_rejected(options, message):
    with pytest.raises(splitlab.SplitlabError, match=message):
        splitlab.compare(IID.assign(constant=1, missing=np.nan), "y", **options)


@pytest.mark.parametrize("name", ["car_ID", "Nr"])
def test_row_number_of_a_sorted_table_is_no_time(name):
    cars = splitlab.bundled_table("cars").frame
    dataset = make_dataset(cars.assign(**{name: np.arange(len(cars)) + 1}), "price")
    assert dataset.splitter.kind == "stratified" and dataset.splitter.has_order_dependence

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import NearestNeighbors

import splitlab
from splitlab.core.analysis import compare
from splitlab.core.analysis.class_metrics import make_class_table
from splitlab.core.diagnostics import findings, leaks
from splitlab.core.reporting.verdict import format_verdict_headline
from tests.generators import make_grouped_rows, make_random_walks
from tests.helpers import make_dataset, make_mixed_frame

RNG = np.random.default_rng(0)
CLEAN = make_mixed_frame(row_count=600).assign(extra=RNG.random(600))
FAULTS = RNG.random((600, 4)) < 0.04
IS_EXCEPTION = np.arange(600) % 50 == 0
A, B = RNG.choice(["secret 1", "secret 2"], (2, 600))
WALK = make_random_walks(0, signal=False)[0]
UNDATED_WALK = WALK.drop(columns="date")

LEAKS = {
    "category": (CLEAN.assign(copy=CLEAN["y"] + A), {"copy"}),
    "number": (CLEAN.assign(y=CLEAN["extra"] * 1.1), {"extra"}),
    "with exceptions": (CLEAN.assign(copy=CLEAN["y"].mask(IS_EXCEPTION, "e")), {"copy"}),
    "two separate": (CLEAN.assign(a=CLEAN["y"] + A, b=CLEAN["y"] + B), {"a", "b"}),
    "two joint": (CLEAN.assign(a=A, b=B, y=(A == B) & (A[0] == A)), {"a", "b"}),
    "indicators": (
        CLEAN.assign(**dict(zip("abcd", FAULTS.T, strict=True)), y=FAULTS.any(axis=1)),
        set("abcd"),
    ),
    "with a tiny class": (CLEAN.assign(copy=CLEAN["y"], y=["z", *CLEAN["y"][1:]]), {"copy"}),
}


def compare_quickly(frame, target="y", **options):
    return splitlab.compare(frame, target, folds=3, repeats=1, **options)


def get_finding_kinds(frame, target="y", **options):
    return [finding.kind for finding in compare_quickly(frame, target, **options).findings]


@pytest.mark.parametrize("name", LEAKS)
def test_leak_is_named_and_its_remedy_removes_it(name):
    frame, columns = LEAKS[name]
    finding = compare_quickly(frame).findings[0]
    assert (finding.kind, set(finding.remedy["drop"])) == ("leak", columns)
    assert all(f"“{column}”" in finding.text for column in columns)
    assert "secret" not in finding.text
    assert "leak" not in get_finding_kinds(frame, **finding.remedy)


def test_score_without_a_leak_equals_dropping_the_column():
    verdict = compare_quickly(LEAKS["category"][0], metric="log_loss", model="pruned_tree")
    expected = splitlab.compare(CLEAN, "y", folds=5, repeats=1, class_weight="balanced").scores
    scores = re.search(r"of (\d+), against (\d+)", verdict.findings[0].text).groups()
    assert list(map(int, scores)) == [100, pytest.approx(100 * expected["gini"], abs=1)]


def test_modest_score_skips_the_leak_search(monkeypatch):
    monkeypatch.delattr(leaks, "score_probe")
    assert get_finding_kinds(CLEAN) == []


def test_high_score_from_many_columns_skips_the_leak_search(monkeypatch):
    monkeypatch.delattr(leaks, "score_probe")
    y = np.arange(800) % 40
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(40, 20))[y]).add_prefix("x")
    verdict = compare_quickly(frame.assign(y=[f"c{label}" for label in y]), shuffle=True)
    assert verdict.scores["gini"] > 0.9 and not verdict.findings


@pytest.mark.parametrize(
    ("frame", "kind"),
    [
        (CLEAN.assign(y=["rare"] * 3 + CLEAN["y"].tolist()[3:]), "small_classes"),
        (CLEAN.assign(town=[f"t{row % 100}" for row in range(600)]), "capped_categories"),
        (UNDATED_WALK, "file_order"),
    ],
)
def test_finding_is_reported_and_its_remedy_removes_it(frame, kind):
    [finding] = compare_quickly(frame).findings
    assert finding.kind == kind
    assert get_finding_kinds(frame, **finding.remedy) == []


@pytest.mark.parametrize(
    "frame",
    [
        CLEAN.sort_values("y"),
        CLEAN.assign(town=[f"t{row % 64}" for row in range(600)]),
        CLEAN.assign(y=["rare"] * 5 + CLEAN["y"].tolist()[5:]),
        WALK,
        make_grouped_rows(0, signal=False, naming="label")[0],
    ],
)
def test_sound_table_has_no_findings(frame):
    assert get_finding_kinds(frame) == []


def test_findings_on_real_tables():
    [leak] = compare_quickly(splitlab.bundled_table("cars"), "fuel_type").findings
    assert "fuel_system" in leak.remedy["drop"]
    assert get_finding_kinds(splitlab.bundled_table("votes"), "party") == []
    assert get_finding_kinds(splitlab.bundled_table("breast_cancer"), "diagnosis") == []


def test_order_dependence_is_scored_on_shuffled_and_blocked_folds():
    verdict = compare_quickly(UNDATED_WALK)
    scores = [by[verdict.recommendation] for by in (verdict.scores, verdict.scores_in_file_order)]
    assert scores[0] - scores[1] > 0.1
    assert all(f" {100 * score:.0f} " in verdict.findings[0].text for score in scores)
    assert compare_quickly(UNDATED_WALK, shuffle=True).scores_in_file_order is None


def test_harmless_order_dependence_is_no_finding():
    frame = UNDATED_WALK.assign(y=WALK["x0"] + RNG.normal(size=600) / 2 > 0)
    verdict = compare_quickly(frame, max_depth=1)
    assert verdict.findings == ()
    blocked_score = verdict.scores_in_file_order["gini"]
    assert verdict.held_out.endswith(f" {100 * blocked_score:.0f} on blocked folds.")


def test_winner_on_only_shuffled_folds_is_withheld(monkeypatch):
    # A stump for Gini is far behind where neighbours can be recognised, and no worse elsewhere.
    results = compare_quickly(UNDATED_WALK).details.results
    [stump] = results.evaluator.evaluate([results.specs["gini"].replace_tuned_value(1)])
    results = replace(results, tuned_evaluations=results.evaluations | {"gini": stump})
    monkeypatch.setattr(compare, "cross_validate_criteria", lambda *_: results)
    verdict = compare_quickly(UNDATED_WALK)
    assert verdict.interval[0] > 0
    assert (verdict.outcome, verdict.rows_needed) == ("undecided", None)
    assert "only on shuffled folds" in format_verdict_headline(verdict)
    assert "none is named" in verdict.findings[0].text


def test_low_precision_under_recall_is_reported_and_f1_fixes_it():
    table = splitlab.bundled_table("page_blocks")
    options = {"metric": "recall", "shuffle": True, "repeats": 1}
    verdict = splitlab.compare(table, "block", **options)
    [finding] = verdict.findings
    precision = make_class_table(verdict).set_index("class")[f"{verdict.recommendation}_precision"]
    assert finding.kind == "false_alarms" and f"only {precision['picture']:.1%}" in finding.text
    after = splitlab.compare(table, "block", **options | finding.remedy)
    assert not after.findings and after.metrics["accuracy"][after.recommendation] > 0.9
    precise = splitlab.compare(table, "block", **options, focus_class="text", class_weight=None)
    assert not precise.findings


def make_source_rows(column, n_sources=10, effect=3.0):
    """Generate rows from sources that each have their own feature offset and class rate."""
    rng = np.random.default_rng(1)
    source = rng.integers(n_sources, size=600)
    offset, rate = rng.normal(size=(2, n_sources))
    y = effect * rate[source] + rng.normal(size=600) > 0
    frame = pd.DataFrame({column: source, "mark": offset[source] + rng.normal(0, 0.1, 600), "y": y})
    return frame.assign(extra=rng.random(600), more=rng.random(600))


def make_panel_rows():
    """Generate customers who share a weekly effect that no column predicts."""
    rng = np.random.default_rng(0)
    customer, week = np.divmod(np.arange(30 * 40), 40)
    drift = rng.normal(size=40).cumsum()
    return pd.DataFrame(
        {
            "customer_id": customer,
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * week, "D"),
            "size": rng.normal(size=30)[customer],
            "fuel": drift[week],
            "y": rng.normal(size=40)[week] + rng.normal(0, 0.3, len(customer)) > 0,
        }
    )


@pytest.mark.parametrize(
    ("frame", "kind", "folding"),
    [
        (make_source_rows("machine_id"), "subjects", "grouped"),
        (make_source_rows("colour"), "subjects", "grouped"),
        (make_source_rows("subject", n_sources=7), "subjects", "grouped"),
        (make_panel_rows(), "time", "forward"),
    ],
)
def test_alternative_splitter_is_offered_and_scores_lower(frame, kind, folding):
    before = compare_quickly(frame)
    [finding] = [finding for finding in before.findings if finding.kind == kind]
    assert "no groups" not in before.held_out
    after = compare_quickly(frame, **finding.remedy)
    assert after.to_dict()["folding"] == folding
    assert after.scores["gini"] < before.scores["gini"] - 0.1
    assert not {"subjects", "time"} & {finding.kind for finding in after.findings}


def test_no_alternative_splitter_without_effect_or_after_user_choice():
    assert "subjects" not in get_finding_kinds(make_source_rows("machine_id", effect=0))
    assert "subjects" not in get_finding_kinds(make_source_rows("machine_id"), shuffle=True)


@pytest.mark.parametrize(
    "values", [np.where(RNG.random(600) < 0.8, CLEAN["extra"] + 1, 0), WALK["date"]]
)
def test_leak_in_one_class_is_named(values):
    y = np.where(np.arange(600) % 3 == 0, "late", CLEAN["y"])
    frame = CLEAN.assign(y=y, fee=pd.Series(values).where(y == "late"))
    verdict = compare_quickly(frame)
    [finding] = verdict.findings
    assert verdict.to_dict()["folding"] == "stratified"
    assert "of class “late”" in finding.text and finding.remedy == {"drop": ["fee"]}


def test_shuffled_smote_rows_are_found_by_interpolation():
    rng = np.random.default_rng(0)
    base = pd.DataFrame(rng.normal(size=(500, 6))).add_prefix("x")
    base["y"] = np.where(np.arange(500) < 400, "a", "b")
    minority = base[400:450].drop(columns="y").to_numpy()
    neighbors = NearestNeighbors().fit(minority).kneighbors(return_distance=False)
    parents = rng.integers(50, size=300)
    steps = minority[neighbors[parents, rng.integers(5, size=300)]] - minority[parents]
    synthetic = pd.DataFrame(minority[parents] + rng.random((300, 1)) * steps).add_prefix("x")
    frame = pd.concat([base[:450], synthetic.assign(y="b")], ignore_index=True)
    assert "oversampled" in get_finding_kinds(frame.sample(frac=1, random_state=0))
    assert "oversampled" not in get_finding_kinds(base)


def test_shuffled_smote_rows_are_found_by_their_decimals():
    rng = np.random.default_rng(0)
    real = pd.DataFrame({"a": rng.integers(90, size=450), "b": rng.normal(size=450).round(1)})
    parents, fraction = rng.integers(400, 450, size=(2, 350)), rng.random((350, 1))
    values = fraction * real.to_numpy()[parents[0]] + (1 - fraction) * real.to_numpy()[parents[1]]
    frame = pd.concat([real, pd.DataFrame(values, columns=real.columns)], ignore_index=True)
    shuffled = frame.assign(y=frame.index < 400).sample(frac=1, random_state=0, ignore_index=True)
    [finding] = compare_quickly(shuffled, shuffle=True).findings
    assert finding.kind == "oversampled"
    assert int(finding.text[:2]) == pytest.approx(100 * 350 / 800, abs=2)
    assert get_finding_kinds(real.assign(y=real.index % 2), shuffle=True) == []


def test_oversampling_is_reported_although_the_sample_has_no_original_of_a_class():
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(20_000) % 800 == 1, np.ones(19_950, dtype=bool)]
    frame = pd.DataFrame(rng.normal(size=(len(y), 25))).add_prefix("x").assign(y=y)
    [finding] = findings._check_oversampling(make_dataset(frame, shuffle=True))
    assert finding.text.startswith("50% of the rows look synthetic, as from SMOTE. Use the table")


def test_drift_in_a_file_sorted_by_class_is_scored_on_blocks_of_each_class():
    rng = np.random.default_rng(0)
    batches = pd.DataFrame(rng.normal(size=(20, 4)).repeat(30, axis=0)).add_prefix("x")
    frame = (batches + rng.normal(0, 0.2, batches.shape)).assign(y=np.arange(600) < 300)
    verdict = compare_quickly(frame)
    assert (verdict.findings[0].kind, verdict.findings[0].remedy) == ("file_order", None)
    expected = [test.tolist() for _, test in StratifiedKFold(3).split(frame, frame["y"])]
    assert [split.test_indices.tolist() for split in verdict.details.blocked.cv.splits] == expected


def test_shuffled_duplicates_that_even_the_classes_are_counted():
    rng = np.random.default_rng(0)
    real = pd.DataFrame(rng.choice(list("abc"), (330, 6))).add_prefix("x").drop_duplicates()[:200]
    real["y"] = np.arange(200) < 10
    frame = pd.concat([real, *[real[:10]] * 18]).sample(frac=1, random_state=0, ignore_index=True)
    [finding] = compare_quickly(frame, shuffle=True).findings
    assert finding.kind == "oversampled" and finding.text.startswith(f"{180 / 380:.0%} of the rows")


def test_duplicates_that_may_be_chance_get_a_second_score():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.integers(2, size=(300, 10))).add_prefix("x")
    cases = cases.drop_duplicates().assign(y=lambda rows: rng.random(len(rows)) < 0.5)
    verdict = compare_quickly(pd.concat([cases, cases[:150]]).sample(frac=1, random_state=0))
    [finding] = verdict.findings
    assert verdict.to_dict()["folding"] == "stratified"
    assert finding.remedy == {"group": "near-duplicates"}


def test_rows_added_by_smote_are_counted():
    real = CLEAN[["size", "extra"]].assign(y=np.arange(600) % 10 == 0)
    minority = real[real["y"]].drop(columns="y").to_numpy()
    parents, fraction = RNG.integers(60, size=(2, 480)), RNG.random((480, 1))
    values = fraction * minority[parents[0]] + (1 - fraction) * minority[parents[1]]
    synthetic = pd.DataFrame(values, columns=real.columns[:2]).assign(y=True)
    oversampled = pd.concat([real, synthetic], ignore_index=True)
    verdict = compare_quickly(oversampled)
    [text] = [finding.text for finding in verdict.findings if finding.kind == "oversampled"]
    assert text.startswith(f"{480 / 1080:.0%} of the rows")
    assert "oversampled" in get_finding_kinds(oversampled.sort_values("y"))
    even = real.assign(y=np.arange(600) < 300)
    for frame in (real, even, oversampled.assign(y=np.arange(1080) % 2)):
        assert "oversampled" not in get_finding_kinds(frame)

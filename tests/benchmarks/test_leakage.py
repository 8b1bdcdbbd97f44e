import numpy as np

from benchmarks.leakage.__main__ import load_part, measure_planting
from benchmarks.leakage.plantings import KINDS, anonymize
from benchmarks.public_tables import load_table


def test_parts_share_no_file():
    tuning, set_aside = (
        {name for entry in load_part(part).values() for name in entry.files}
        for part in ("tuning", "set-aside")
    )
    assert set_aside and tuning.isdisjoint(set_aside)


def test_planted_groups_inflate_the_score_and_are_corrected():
    rng = np.random.default_rng(0)
    plant, strengths = KINDS["Groups that share one feature"]
    record = measure_planting(plant(anonymize(load_table("yeast"), rng), strengths[1], rng))
    assert (record["outcome"], record["is_name_free"]) == ("corrected", True)

"""The calibration's scenarios: how a sample is drawn, and the options that it is compared with."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GroupKFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from core.analysis.options import MODELS, ModelOptions
from tests.generators import (
    SampleAndTestSet,
    make_duplicated_rows,
    make_grouped_rows,
    make_random_walks,
)

from .populations import (
    Population,
    draw_sample,
    draw_with_rare_class,
    load_class_subset,
    load_real_table,
    make_clusters,
    make_noise,
    make_single_threshold,
    make_xor,
)


@dataclass(frozen=True)
class Scenario:
    """A data distribution and model options, evaluated on the seeds in `range(n_samples)`.

    The first `n_all_metric_samples` samples are evaluated with every metric, and the first
    `n_offer_samples` follow the levers' buttons. The first `test_file_row_count` rows of the test
    set are passed to the comparison as a test file. `cv` is the user's splitter, which gets the
    values of `groups_column`.
    """

    name: str
    draw_sample: Callable[[int], SampleAndTestSet] = field(compare=False)
    part: str = ""
    n_samples: int = 20
    n_all_metric_samples: int = 0
    n_offer_samples: int = 0
    options: ModelOptions = field(default_factory=ModelOptions)
    test_file_row_count: int = 0
    cv: Any = None
    groups_column: str | None = None

    @property
    def is_noise(self) -> bool:
        return "noise" in self.name


def _make_scenario(
    name: str, row_count: int, population: Population, *, all_metrics: bool = False
) -> Scenario:
    """Make a scenario that samples `row_count` independent rows from `population`."""
    sampler = partial(draw_sample, population, row_count)
    return Scenario(f"{name}, {row_count:,} rows", sampler, n_all_metric_samples=10 * all_metrics)


def _make_real_scenario(key: str, row_count: int, *, all_metrics: bool = False) -> Scenario:
    population = partial(load_real_table, key)
    return _make_scenario(key.replace("_", " "), row_count, population, all_metrics=all_metrics)


def _make_part(
    part: str, n_samples: int, *scenarios: Scenario, n_offer_samples: int = 0
) -> tuple[Scenario, ...]:
    """Assign `scenarios` to a part, which `--parts` selects and the results group by."""
    return tuple(
        replace(scenario, part=part, n_samples=n_samples, n_offer_samples=n_offer_samples)
        for scenario in scenarios
    )


_BINARY_NOISE = _make_scenario(
    "noise, 2 classes", 200, partial(make_noise, 0.5, 0.5), all_metrics=True
)
TUNING_SCENARIOS = _make_part(
    "tuning",
    20,
    _make_real_scenario("magic", 100, all_metrics=True),
    _make_real_scenario("letter", 300),
    _make_real_scenario("satellite", 150, all_metrics=True),
    _make_real_scenario("shuttle", 600),
    _make_real_scenario("hypothyroid", 400, all_metrics=True),
    _make_real_scenario("page_blocks", 400),
    _make_real_scenario("car_evaluation", 300, all_metrics=True),
    _make_real_scenario("spambase", 200),
    _make_real_scenario("yeast", 200),
    _make_scenario("six letters", 300, partial(load_class_subset, "letter", 6), all_metrics=True),
    _make_scenario("clusters", 1200, partial(make_clusters, 3)),
    _make_scenario("clusters, 2% class", 600, partial(make_clusters, rare_fraction=0.02)),
    _make_scenario("clusters, 20% missing", 200, partial(make_clusters, missing_fraction=0.2)),
    _make_scenario("nearly identical trees", 200, make_single_threshold),
    _make_scenario("chequers", 200, make_xor),
    _BINARY_NOISE,
    _make_scenario("noise, 4 uneven classes", 120, partial(make_noise, 0.4, 0.3, 0.2, 0.1)),
)
# These were not used to tune the interval's constants. If they ever are, replace them.
_VALIDATION_SCENARIOS = _make_part(
    "set aside",
    20,
    _make_real_scenario("contraceptive", 250, all_metrics=True),
    _make_real_scenario("wine_quality", 250),
    _make_real_scenario("digits", 200),
    _make_real_scenario("software_defects", 250, all_metrics=True),
    _make_real_scenario("titanic", 200),
    _make_real_scenario("segment", 200, all_metrics=True),
    _make_real_scenario("splice", 150),
    _make_real_scenario("skillcraft", 300),
    _make_real_scenario("phoneme", 250, all_metrics=True),
    _make_real_scenario("texture", 150),
    _make_real_scenario("marketing", 300),
    _make_real_scenario("pen_digits", 1200),
    _make_real_scenario("road_accidents", 400),
    n_offer_samples=10,
)
_DEPENDENT_SCENARIOS = tuple(
    Scenario(
        f"{name}, {'signal' if signal else 'noise'}",
        partial(generator, signal=signal),
        "dependent",
    )
    for name, generator in (
        ("duplicate rows", partial(make_duplicated_rows, row_count=500, distinct_count=150)),
        ("groups", partial(make_grouped_rows, mean_group_size=5)),
        ("dated random walks", make_random_walks),
        ("groups with a rare class", partial(draw_with_rare_class, make_grouped_rows)),
        ("random walks with a rare class", partial(draw_with_rare_class, make_random_walks)),
    )
    for signal in (False, True)
)
_SMALL_SCENARIOS = (
    _make_real_scenario("magic", 200),
    _make_real_scenario("segment", 150),
    _make_real_scenario("hypothyroid", 300),
    _make_real_scenario("contraceptive", 200),
    _BINARY_NOISE,
)
_MODEL_SCENARIOS = tuple(
    replace(
        scenario,
        name=f"{scenario.name}, {model}",
        part=MODELS[model].label,
        n_samples=20,
        n_all_metric_samples=0,
        options=ModelOptions(model=model, n_estimators=25),
    )
    for model in ("pruned_tree", "forest", "extra_trees")
    for scenario in _SMALL_SCENARIOS
)
_SINGLE_SPLIT_SCENARIOS = _make_part(
    "one split",
    20,
    *(
        replace(
            _make_real_scenario(key, row_count),
            name=f"{key}, test file of {row_count} rows",
            test_file_row_count=row_count,
        )
        for key, row_count in (("magic", 300), ("hypothyroid", 400))
    ),
    # The wider margin limits this table to one fold, as the default does at 250,000 rows.
    replace(
        _make_scenario(
            "clusters, one fold", 101_000, partial(make_clusters, row_count=500_000, n_features=4)
        ),
        options=ModelOptions(margin=0.02),
    ),
)
_USER_SCENARIOS = _make_part(
    "own estimator or cv",
    20,
    replace(
        _make_real_scenario("magic", 250),
        name="magic, 250 rows, pipeline with AdaBoost, RepeatedKFold",
        options=ModelOptions(
            estimator=make_pipeline(
                SelectKBest(k=6),
                AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=3),
            )
        ),
        cv=RepeatedKFold(n_splits=3, n_repeats=2),
    ),
    replace(
        _make_real_scenario("segment", 300),
        name="segment, 300 rows, own tree, ShuffleSplit",
        options=ModelOptions(estimator=DecisionTreeClassifier(max_features="sqrt")),
        cv=ShuffleSplit(5, test_size=0.2),
    ),
    Scenario(
        "groups, GroupKFold",
        partial(make_grouped_rows, signal=True, mean_group_size=5),
        cv=GroupKFold(5),
        groups_column="patient_id",
    ),
    Scenario(
        "random walks, TimeSeriesSplit",
        partial(make_random_walks, signal=True),
        cv=TimeSeriesSplit(5, gap=50),
    ),
)
SCENARIOS = (
    *TUNING_SCENARIOS,
    *_VALIDATION_SCENARIOS,
    *_DEPENDENT_SCENARIOS,
    *_MODEL_SCENARIOS,
    *_SINGLE_SPLIT_SCENARIOS,
    *_USER_SCENARIOS,
)

"""From entropy's advantage and its interval to an outcome and a recommendation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from ..impurity import Criterion
from ..model_selection.intervals import Estimate

Outcome = Literal["equivalent", "gini", "entropy", "undecided"]

# An undecided outcome leaves either criterion sound if the interval lies within so many margins.
MAX_SOUND_MARGINS = 3
# Standard errors over the baseline; more than 1.96, since the model is the best of many.
_MIN_BASELINE_Z_SCORE = 2.75
# The standard error is made large enough for 95% coverage in the worst settings, so it would double
# the expected cost. This factor is empirical: after changing it, run `make calibrate`.
_TYPICAL_ERROR_FACTOR = 0.6


@dataclass(frozen=True)
class Decision:
    """Following the recommendation loses `expected_cost`, and plausibly at most `most_cost`."""

    outcome: Outcome
    recommendation: Criterion
    most_cost: float
    either_is_sound: bool
    expected_cost: float


def is_above_baseline(gains: Iterable[Estimate]) -> bool:
    """Tell whether any of these improvements over the baseline is significant."""
    return any(gain.value > _MIN_BASELINE_Z_SCORE * gain.standard_error for gain in gains)


def choose_criterion(advantage: Estimate, margin: float, allow_winner: bool) -> Decision:
    """Decide between the criteria. `advantage` is positive where entropy is better."""
    low, high = advantage.interval
    max_gap = max(-low, high)
    outcome: Outcome = "undecided"
    if max_gap <= margin:
        outcome = "equivalent"
    elif allow_winner and advantage.sign:
        outcome = "entropy" if advantage.sign > 0 else "gini"
    is_small = abs(advantage.value) <= margin and max_gap <= MAX_SOUND_MARGINS * margin
    either_is_sound = outcome == "equivalent" or (outcome == "undecided" and is_small)
    is_entropy = outcome == "entropy" or advantage.value > margin
    other_advantage = advantage.apply_sign(-1 if is_entropy else 1)
    return Decision(
        outcome=outcome,
        recommendation="entropy" if is_entropy else "gini",
        most_cost=max(0.0, other_advantage.interval[1]),
        either_is_sound=either_is_sound,
        expected_cost=_compute_expected_loss(other_advantage),
    )


def _compute_expected_loss(other_advantage: Estimate) -> float:
    """Return E[max(gap, 0)] for a normal gap in favour of the other criterion."""
    mean, error = other_advantage.value, _TYPICAL_ERROR_FACTOR * other_advantage.standard_error
    z_score = mean / error if error else math.copysign(math.inf, mean)
    loss = mean * NormalDist().cdf(z_score) + error * NormalDist().pdf(z_score)
    return min(max(loss, 0.0), other_advantage.max_magnitude)


def estimate_required_rows(advantage: Estimate, margin: float, row_count: int) -> int | None:
    """Estimate the rows at which the interval would exclude zero or fit within the margin.

    It assumes that the difference stays as it is, and is rounded up to two digits.
    """
    gap = abs(advantage.value)
    target_half_width = max(gap, margin - gap)
    if not 0 < target_half_width < advantage.half_width:
        return None
    # The jackknife variance falls as 1 / rows, and the floor variance as 1 / rows**2.
    quadratic = advantage.floor_variance
    linear = advantage.standard_error**2 - quadratic
    target = (advantage.standard_error * target_half_width / advantage.half_width) ** 2
    required = row_count * (linear + math.sqrt(linear**2 + 4 * target * quadratic)) / (2 * target)
    step = 10 ** max(math.floor(math.log10(max(required, 1))) - 1, 0)
    return int(math.ceil(required / step) * step)

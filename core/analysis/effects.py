"""Statistical tests on per-table score differences.

Each table is one observation, so its sampling noise is part of the variance between tables.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..impurity import TOLERANCE
from ..model_selection.intervals import run_t_test

_MIN_TABLES = 6


@dataclass(frozen=True)
class Effect:
    """A mean, or a difference of two means, with the 95% interval and p-value of a t-test."""

    value: float
    interval: tuple[float, float]
    p_value: float

    @classmethod
    def from_differences(
        cls, differences: Sequence[float], reference: Sequence[float] | None = None
    ) -> "Effect | None":
        """Run a one-sample t-test against 0, or Welch's t-test against `reference`.

        Return None if a sample has fewer than `_MIN_TABLES` values.
        """
        samples = [np.array(sample) for sample in (differences, reference) if sample is not None]
        sizes = np.array([len(sample) for sample in samples])
        if sizes.min() < _MIN_TABLES:
            return None
        value = float(samples[0].mean() - sum(sample.mean() for sample in samples[1:]))
        variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
        standard_error = float(np.sqrt(variances.sum()))
        degrees_of_freedom = standard_error**4 / ((variances**2 / (sizes - 1)).sum() or 1)
        return cls(value, *run_t_test(value, standard_error, degrees_of_freedom))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"interval": list(self.interval)}


@dataclass(frozen=True)
class DifferenceSummary:
    """Entropy minus Gini over several tables.

    `interval` is that of the mean, and `p_value` is from the Wilcoxon signed-rank test.
    """

    table_count: int
    entropy_ahead: int
    gini_ahead: int
    mean: float | None
    interval: tuple[float, float] | None
    median: float | None
    p_value: float | None

    @classmethod
    def from_differences(cls, differences: Sequence[float]) -> "DifferenceSummary":
        from scipy.stats import wilcoxon

        nonzero = [difference for difference in differences if abs(difference) > TOLERANCE]
        effect = Effect.from_differences(differences)
        return cls(
            table_count=len(differences),
            entropy_ahead=sum(difference > 0 for difference in nonzero),
            gini_ahead=sum(difference < 0 for difference in nonzero),
            mean=float(np.mean(differences)) if differences else None,
            interval=effect.interval if effect else None,
            median=float(np.median(differences)) if differences else None,
            p_value=float(wilcoxon(nonzero).pvalue) if len(nonzero) >= _MIN_TABLES else None,
        )

    @property
    def winner(self) -> str | None:
        """The better criterion, or None unless the interval excludes 0."""
        low, high = self.interval or (0, 0)
        return "entropy" if low > 0 else "gini" if high < 0 else None

    def to_dict(self) -> dict[str, Any]:
        values = asdict(self) | {"interval": self.interval and list(self.interval)}
        return {"tables": values.pop("table_count"), **values}

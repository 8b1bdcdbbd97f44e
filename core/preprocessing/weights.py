"""Parse the `class_weight` option, and compute each class's training weight."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..utils.arrays import FloatArray, IntArray
from ..utils.validation import SplitlabError, match_name

# The resolved option, as a model holds it. The tuple has one weight for each class.
ClassWeight = Literal["balanced"] | tuple[float, ...] | None

_COST_PATTERN = re.compile(r"\s*(.+?)\s*=\s*([-+.\deE]+)\s*(?:,|$)")


@dataclass(frozen=True)
class ClassCosts:
    """The user's weights as (class name, weight) pairs."""

    pairs: tuple[tuple[str, float], ...]

    def __str__(self) -> str:
        return ", ".join(f"{name}={weight:.15g}" for name, weight in self.pairs)

    def get_weights(self, classes: Sequence[str]) -> tuple[float, ...]:
        """Return one weight for each of `classes`: 1 for a class that `pairs` does not name."""
        weights = {
            match_name(name, classes, "class", parameter="class_weight"): weight
            for name, weight in self.pairs
        }
        return tuple(weights.get(name, 1.0) for name in classes)


ClassWeightOption = Literal["auto", "balanced"] | ClassCosts | None
_PRESETS: dict[str, ClassWeightOption] = {"auto": "auto", "balanced": "balanced", "none": None}


def parse_class_weight(value: Any) -> ClassWeightOption:
    """Validate `class_weight`: a preset's name, a mapping, or text such as `yes=5, no=1`."""
    if value is None or isinstance(value, ClassCosts):
        return value
    if (text := str(value).strip()).lower() in _PRESETS:
        return _PRESETS[text.lower()]
    pairs = value.items() if isinstance(value, Mapping) else []
    if isinstance(value, str) and not _COST_PATTERN.sub("", text):
        pairs = _COST_PATTERN.findall(text)
    try:
        costs = tuple((str(name), float(weight)) for name, weight in pairs)
    except (TypeError, ValueError):
        costs = ()
    if not costs or not all(0 < weight < math.inf for _, weight in costs):
        raise SplitlabError(
            f"class_weight={value!r} is invalid: use 'auto', 'none', 'balanced', or finite "
            "weights above zero by class name, such as 'yes=5'."
        )
    return ClassCosts(costs)


def serialize_class_weight(
    class_weight: ClassWeight | ClassWeightOption, classes: Sequence[str] = ()
) -> str | dict[str, float] | None:
    """Convert class weights to the builtin value that the `class_weight` keyword accepts."""
    if isinstance(class_weight, ClassCosts):
        return dict(class_weight.pairs)
    if isinstance(class_weight, tuple):
        return dict(zip(classes, class_weight, strict=True))
    return class_weight


def compute_class_weights(class_sizes: IntArray, class_weight: ClassWeight) -> FloatArray:
    """Return the training weight of one row of each class."""
    if class_weight == "balanced":
        n_classes = np.count_nonzero(class_sizes)
        return np.asarray(class_sizes.sum() / (n_classes * np.maximum(class_sizes, 1)))
    return np.array(class_weight or np.ones(len(class_sizes)))


def predict_with_priors(probabilities: FloatArray, priors: FloatArray) -> IntArray:
    """Predict argmax(probability / prior), the rule that maximises balanced accuracy."""
    return np.asarray((probabilities / np.where(priors > 0, priors, np.inf)).argmax(axis=1))


def predict_with_threshold(
    probabilities: FloatArray, threshold: float, focus_index: int
) -> IntArray:
    """Of two classes, predict `focus_index` where its probability is at least `threshold`."""
    return np.where(probabilities[:, focus_index] >= threshold, focus_index, 1 - focus_index)


def compute_leaf_rates(
    leaves: IntArray, y: IntArray, n_classes: int, sample_weight: FloatArray | None = None
) -> FloatArray:
    """Return the class frequencies of the training rows, without class weights, by leaf."""
    cells = leaves.astype(np.intp) * n_classes + y
    counts = np.bincount(cells, sample_weight, (leaves.max() + 1) * n_classes).reshape(
        -1, n_classes
    )
    return np.asarray(counts / counts.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny))

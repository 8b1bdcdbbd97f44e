"""Validating, copying and configuring the user's estimator, and reporting its errors."""

import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any

from ..utils.validation import SplitlabError, format_parameter

# A regressor in a preprocessing step has a `criterion` too, with other values.
_CLASSIFIER_CRITERIA = ("gini", "entropy", "log_loss")


class _UserCodeError(SplitlabError):
    """An error of the user's code, which keeps its cause when a worker process pickles it."""

    def __reduce__(self) -> tuple[Any, ...]:
        state = dict(vars(self))
        with suppress(Exception):  # not every exception can be pickled and restored
            state["__cause__"] = pickle.loads(pickle.dumps(self.__cause__))
        return SplitlabError, self.args, state


def format_estimator(estimator: object) -> str:
    return format_parameter("estimator", estimator)


@contextmanager
def wrap_errors(parameter: str, action: str) -> Iterator[None]:
    """Raise any error of the user's code as a SplitlabError, with the original as its cause."""
    try:
        yield
    except (MemoryError, SplitlabError):
        raise
    except Exception as error:
        raise _UserCodeError(
            f"{parameter} failed in {action}. {type(error).__name__}: {str(error).strip()}"
        ) from error


def iterate_components(value: Any) -> Iterator[Any]:
    """Yield `value` and all estimators and splitters in its parameters, a search's grid too."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from iterate_components(item)
    elif not isinstance(value, type):
        if hasattr(value, "get_params"):
            yield value
            yield from iterate_components(value.get_params(deep=False))
        elif hasattr(value, "get_n_splits"):
            yield value


def set_unset_seeds(value: Any, seed: object) -> None:
    """In place, set every `random_state` that is None, in estimators and shuffling splitters."""
    for component in iterate_components(value):
        if hasattr(component, "get_params"):
            if component.get_params(deep=False).get("random_state", seed) is None:
                component.set_params(random_state=seed)
        elif getattr(component, "random_state", seed) is None and getattr(
            component, "shuffle", True
        ):
            component.random_state = seed


def copy_estimator(estimator: Any) -> Any:
    """Validate the option `estimator`, and return an unfitted copy that shares no state with it."""
    from sklearn.base import clone

    methods = ("get_params", "set_params", "fit", "predict")
    if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in methods):
        raise SplitlabError(
            f"{format_estimator(estimator)} is invalid: use an instance of a scikit-learn "
            "classifier, with fit and predict, such as DecisionTreeClassifier()."
        )
    with wrap_errors(format_estimator(estimator), "clone"):
        # `clone` returns a FrozenEstimator itself.
        return deepcopy(clone(estimator))


def find_criterion_parameter(estimator: Any) -> str:
    """Return the name, for `set_params`, of the one criterion that may be Gini or entropy."""
    params, prefix = estimator.get_params(deep=True), f"{format_estimator(estimator)} is invalid"
    names = [
        name
        for name, value in params.items()
        if name.rpartition("__")[2] == "criterion" and value in _CLASSIFIER_CRITERIA
    ]
    if not names:
        raise SplitlabError(
            f"{prefix}: it has no parameter criterion that takes 'gini' and 'entropy'. Use a tree "
            "or forest classifier at any depth; give bagging or boosting its tree as estimator."
        )
    if len(names) > 1:
        raise SplitlabError(
            f"{prefix}: it has {len(names)} parameters criterion ({', '.join(names)}). Use an "
            "estimator with exactly one."
        )
    for grid_name, key in _iterate_searched_parameters(params):
        searched = [*grid_name.split("__")[:-1], "estimator", *str(key).split("__")]
        if names[0].split("__")[: len(searched)] == searched:
            raise SplitlabError(
                f"{prefix}: the key {key!r} of {grid_name} would override the criterion that is "
                "compared. Remove that key."
            )
    return str(names[0])


def _iterate_searched_parameters(params: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the name and each key of every parameter that is a dict or a list of dicts."""
    for name, value in params.items():
        for grid in value if isinstance(value, list | tuple) else [value]:
            if isinstance(grid, Mapping):
                yield from ((name, key) for key in grid)


def configure_estimator(estimator: Any, criterion: str, seed: object) -> Any:
    """Return a copy with this criterion, and `seed` for unset seeds."""
    estimator = deepcopy(estimator)
    set_unset_seeds(estimator, seed)
    return estimator.set_params(**{find_criterion_parameter(estimator): criterion})

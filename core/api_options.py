"""The `**options` of the public functions: their types, validation and documentation."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, Literal, TypedDict, get_args

from .analysis.options import MODEL_PARAMETERS, ModelOptions
from .estimators.inspection import copy_estimator
from .preprocessing.options import DatasetOptions
from .utils.validation import SplitlabError, format_parameter, match_name

# The entries of a numpydoc "Parameters" section, which holds no empty line.
_PARAMETERS_SECTION = re.compile(r"(?<=\nParameters\n-{10}\n).*?(?=\n\n)", re.DOTALL)
_REPLACED_OPTIONS = {
    "estimator": MODEL_PARAMETERS,
    "cv": ("folds", "repeats", "group", "time", "shuffle", "sample"),
    "groups": ("group", "time", "shuffle"),
}


class DatasetKeywords(TypedDict, total=False):
    bins: Literal["auto", "values"] | int | Sequence[float]
    keep: Iterable[str]
    drop: Iterable[str]
    drop_classes: Iterable[str]
    drop_repeats: bool
    group: str | None
    time: str | None
    shuffle: bool
    sample: int | None


class GainKeywords(DatasetKeywords, total=False):
    min_samples_leaf: int
    class_weight: Literal["auto", "balanced"] | Mapping[Any, float] | None
    seed: int


class DepthKeywords(GainKeywords, total=False):
    metric: str
    focus_class: str | None
    folds: int | None
    repeats: int | None
    cv: Any
    groups: Any


class CompareKeywords(DepthKeywords, total=False):
    model: Literal["tree", "pruned_tree", "forest", "extra_trees"]
    n_estimators: int
    max_depth: int | Literal["auto"] | None
    threshold: float | None
    margin: float


class EstimatorKeywords(CompareKeywords, total=False):
    estimator: Any


def parse_options(
    options: Mapping[str, Any], accepted: type[DatasetKeywords]
) -> tuple[DatasetOptions, ModelOptions]:
    """Validate `options` and split them in two. Reject any that would have no effect."""
    values = {
        match_name(name, EstimatorKeywords.__annotations__, "option"): value
        for name, value in options.items()
    }
    for name, value in values.items():
        if name not in accepted.__annotations__:
            remedy = "only compare takes it" if name == "estimator" else "omit it"
            raise SplitlabError(
                f"{format_parameter(name, value)} has no effect on this function: {remedy}."
            )
    for name, replaced_names in _REPLACED_OPTIONS.items():
        for other in replaced_names if values.get(name) is not None else ():
            # class_weight=None and max_depth=None would override the estimator's own values.
            if other in values and (name == "estimator" or values[other] not in (None, False)):
                given = name if name == "groups" else format_parameter(name, values[name])
                raise SplitlabError(
                    f"{format_parameter(other, values[other])} cannot be combined with {given}: "
                    "omit one of them."
                )
    if values.get("estimator") is not None:
        values["estimator"] = copy_estimator(values["estimator"])
    dataset_values = {
        field.name: values.pop(field.name)
        for field in fields(DatasetOptions)
        if field.name in values
    }
    model_options = ModelOptions(**values)
    if "n_estimators" in values and not model_options.spec_class.is_ensemble:
        raise SplitlabError(
            f"n_estimators={model_options.n_estimators} has no effect on a single tree: "
            "use model='forest' or model='extra_trees', or omit it."
        )
    return DatasetOptions(**dataset_values), model_options


def expand_options(function: Callable[..., object], *, template: Callable[..., object]) -> None:
    """Replace `**options` by its keywords in the runtime signature and docstring of `function`.

    A parameter that the docstring omits gets its entry from the docstring of `template`.
    """
    signature = inspect.signature(function)
    *parameters, options = signature.parameters.values()
    [keywords] = get_args(options.annotation)
    defaults = vars(DatasetOptions()) | vars(ModelOptions())
    parameters += [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name], annotation=annotation
        )
        for name, annotation in keywords.__annotations__.items()
    ]
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    # `python -OO` strips docstrings.
    if docstring := inspect.getdoc(function):
        entries = _parse_parameter_entries(template) | _parse_parameter_entries(function)
        section = "\n".join(entries[parameter.name] for parameter in parameters)
        function.__doc__ = _PARAMETERS_SECTION.sub(lambda _: section, docstring)


def _parse_parameter_entries(function: Callable[..., object]) -> dict[str, str]:
    """Return the entries in the "Parameters" section of a docstring, by parameter name."""
    [section] = _PARAMETERS_SECTION.findall(inspect.getdoc(function) or "")
    return {entry.split()[0]: entry for entry in re.split(r"\n(?=\S)", section)}

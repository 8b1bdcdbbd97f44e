"""The recommended constructor, and a script that reproduces a verdict.

User data enters the script only as literals, and never in a comment.
"""

import re
import sys
from textwrap import indent
from typing import Any

from ..analysis.verdict import Verdict, get_decision_rule
from ..estimators.inspection import find_criterion_parameter
from ..metrics.registry import METRICS
from ..preprocessing.target import get_model_labels, key_weights_by_label, needs_label_codes
from .export import describe_provisional
from .script_reading import (
    find_groups_column,
    find_plain_code,
    get_extra_groups_column,
    make_path_assignment,
    make_splitlab_code,
    make_training_set_lines,
    needs_saved_index,
)
from .script_syntax import (
    ObjectWriter,
    format_call,
    format_imports,
    format_literal,
    make_assignment,
)
from .script_user import (
    describe_saved_columns,
    make_model_function,
    make_raw_code,
    make_split_lines,
)

_SMALL_CLASS_WARNINGS = "The least pop|Number of classes|The number of unique|y_pred contains"
# By module. A script imports those that its code uses.
_SKLEARN_NAMES = {
    "base": ["ClassifierMixin", "clone"],
    "compose": ["ColumnTransformer"],
    "ensemble": ["ExtraTreesClassifier", "RandomForestClassifier"],
    "metrics": sorted({metric.code.partition("(")[0] for metric in METRICS.values()}),
    "model_selection": ["StratifiedKFold", "cross_val_predict"],
    "pipeline": ["Pipeline", "make_pipeline"],
    "preprocessing": ["FunctionTransformer", "OneHotEncoder"],
    "tree": ["DecisionTreeClassifier"],
}
_STRING_LITERAL = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')""")

_TREE_RATES = '''def fit(self, X, y):
    leaves = super().fit(X, y)[-1].apply(self[:-1].transform(X))
    self.rates_ = pd.crosstab(leaves, y, normalize="index")
    return self

def predict_proba(self, X):
    """Return each leaf's real class rates, without the class weights."""
    return self.rates_.loc[self[-1].apply(self[:-1].transform(X))].to_numpy()'''
_FOREST_RATES = '''def fit(self, X, y):
    trees = super().fit(X, y)[-1].apply(self[:-1].transform(X)).T
    self.rates_ = [pd.crosstab(leaves, y, normalize="index") for leaves in trees]
    return self

def predict_proba(self, X):
    """Return the leaves' real class rates, without the class weights."""
    trees = self[-1].apply(self[:-1].transform(X)).T
    pairs = zip(self.rates_, trees, strict=True)
    return sum(rates.loc[leaves].to_numpy() for rates, leaves in pairs) / len(trees)'''
_PRIOR_RULE = '''def fit(self, X, y):
    self.priors_ = pd.Series(y).value_counts(normalize=True).sort_index().to_numpy()
    return super().fit(X, y)

def predict(self, X):
    """Predict the class whose probability most exceeds its prior."""
    return self.classes_[(self.predict_proba(X) / self.priors_).argmax(axis=1)]'''
# By the index of the focus class. A training fold with one class predicts that class.
_THRESHOLD_RULES = (
    """def predict(self, X):
    return self.classes_.take(self.predict_proba(X)[:, 0] < THRESHOLD)""",
    """def predict(self, X):
    return self.classes_.take(self.predict_proba(X)[:, -1] >= THRESHOLD, mode="clip")""",
)


def format_constructor(verdict: Verdict) -> str:
    """Return the recommended estimator's constructor call, without its default arguments."""
    if (estimator := verdict.settings.estimator) is not None:
        parameter = find_criterion_parameter(estimator)
        return f'estimator.set_params({parameter}="{verdict.recommendation}")'
    class_name, arguments = _get_constructor(verdict)
    keywords = (f"{name}={format_literal(value)}" for name, value in arguments.items())
    return f"{class_name}({', '.join(keywords)})"


def _get_constructor(verdict: Verdict) -> tuple[str, dict[str, Any]]:
    spec = verdict.details.results.specs[verdict.recommendation]
    defaults = type(spec)(criterion=spec.criterion, random_state=spec.random_state).params
    arguments = {name: value for name, value in spec.params.items() if value != defaults[name]}
    if isinstance(spec.class_weight, tuple):
        arguments["class_weight"] = key_weights_by_label(verdict.dataset.labels, spec.class_weight)
    return spec.estimator_class.rpartition(".")[2], {"criterion": spec.criterion} | arguments


def make_script(verdict: Verdict, path: str | None = None, test_path: str | None = None) -> str:
    """Export a short Python script that reproduces a verdict.

    It defines `model`, the recommended estimator, and `pipeline`, which predicts class labels from
    raw rows. Run as a program, it prints both scores to six decimals. It needs only pandas and
    scikit-learn if they give the same features and folds; else its first lines say what it
    imports from Splitlab.

    Parameters
    ----------
    verdict : Verdict
        The result of `compare`.
    path : str, optional
        The file that the script reads unless its first argument names another. The default is the
        table's file name, or standard input if the table was read from there. A DataFrame must be
        saved with ``to_csv(path, index=False)``, or with its index if the verdict uses that.
    test_path : str, optional
        The same for the test file and the second argument, if the verdict has a test set.

    Returns
    -------
    str
        The source code.

    Raises
    ------
    SplitlabError
        If `estimator` or `cv` cannot be written as code, such as a lambda or index pairs.

    Examples
    --------
    >>> verdict = splitlab.compare(splitlab.read_table("data/cars.csv"), "price", repeats=1)
    >>> source = splitlab.script(verdict, "data/cars.csv")
    >>> "ColumnTransformer" in source
    True
    """
    dataset, test_rows, writer = verdict.dataset, verdict.details.test_rows, ObjectWriter()
    plain_code = (
        make_raw_code(dataset, test_rows, path)
        if dataset.is_raw
        else find_plain_code(dataset, test_rows)
    )
    data_code = plain_code or make_splitlab_code(dataset, test_rows)
    definition, model_lines = _make_model_code(verdict, writer, is_plain=bool(plain_code))
    statements = [*_make_warning_filter_lines(verdict), *data_code.statements, *model_lines]
    purpose, main_lines = data_code.import_purpose, _make_comparison_lines(verdict)
    if dataset.options.cv is not None and not test_rows:
        main_lines[:0] = make_split_lines(dataset, writer, is_plain=bool(plain_code))
    elif "training_set" in _list_names(main_lines) - _list_names(statements):
        purpose = purpose or "only for the folds of the comparison, which scikit-learn lacks"
        main_lines[:0] = make_training_set_lines(dataset)
    statements += ["", 'if __name__ == "__main__":', indent("\n".join(main_lines), "    ")]
    constants = [*_make_constants(verdict, path, test_path), *data_code.constants]
    if "THRESHOLD" in _list_names([definition]):
        constants.append(make_assignment("THRESHOLD", verdict.threshold))
    separator = f"\n\n\n{definition}\n\n\n" if definition else "\n\n"
    body = "\n".join(constants) + separator + "\n".join(statements)
    imports = _make_imports(body, writer.imports)
    return f"{_make_docstring(verdict, purpose)}\n\n{imports}\n\n{body}\n"


def _make_docstring(verdict: Verdict, import_purpose: str) -> str:
    dataset, label = verdict.dataset, METRICS[verdict.settings.metric].label
    notes = [
        import_purpose and f"Imports splitlab {import_purpose}.",
        needs_saved_index(dataset) and "Save the DataFrame with its index: frame.to_csv(PATH).",
        describe_saved_columns(dataset),
        describe_provisional(dataset),
    ]
    details = "".join(f"{note}\n" for note in notes if note)
    summary = f"Fit the recommended model, and compare Gini with entropy by {label}."
    return f'"""{summary}\n\n{details}"""' if details else f'"""{summary}"""'


def _make_constants(verdict: Verdict, path: str | None, test_path: str | None) -> list[str]:
    dataset, name = verdict.dataset, verdict.dataset.table.name
    lines = [make_path_assignment("PATH", 1, path or name)]
    if test_rows := verdict.details.test_rows:
        lines.append(make_path_assignment("TEST_PATH", 2, test_path or test_rows.table.name, name))
    lines.append(make_assignment("TARGET", dataset.target))
    if dataset.options.groups is not None:
        column = find_groups_column(dataset) or get_extra_groups_column(dataset)
        lines.append(make_assignment("GROUPS", column))
    return lines


def _make_model_code(
    verdict: Verdict, writer: ObjectWriter, *, is_plain: bool
) -> tuple[str, list[str]]:
    """Return a function or class, or "", and the lines that define `model` and fit `pipeline`."""
    seed, steps = verdict.settings.seed, '[("prepare", prepare), ("model", model)]'
    definition, pipeline = "", f"pipeline = Pipeline({steps})"
    if verdict.settings.estimator is not None:
        definition = make_model_function(verdict, writer)
        model = f'model = make_model("{verdict.recommendation}", seed={seed})'
        pipeline = "pipeline = model" if verdict.dataset.is_raw else pipeline
    else:
        class_name, arguments = _get_constructor(verdict)
        model = format_call(f"model = {class_name}", **arguments, random_state=seed)
        if not is_plain:
            rule = get_decision_rule(verdict)
            pipeline = format_call("pipeline = splitlab.DecisionPipeline", steps, **rule)
        elif methods := _list_pipeline_methods(verdict):
            body = indent("\n\n".join(methods), "    ")
            definition = f"class DecisionPipeline(ClassifierMixin, Pipeline):\n{body}"
            pipeline = f"pipeline = DecisionPipeline({steps})"
    return definition, [model, f"{pipeline}.fit(X, y)"]


def _list_names(lines: list[str]) -> set[str]:
    """Return the names that these lines of code use outside their strings."""
    return set(re.findall(r"(?<![\w.])\w+", _STRING_LITERAL.sub("", "\n".join(lines))))


def _make_imports(code: str, user_imports: set[tuple[str, str]]) -> str:
    """Return the sorted import lines for `code`, with the (module, name) pairs `user_imports`."""
    names, imports = _list_names([code]), set(user_imports)
    unbound = names - {name for _, name in imports}
    for module, candidates in _SKLEARN_NAMES.items():
        imports |= {(f"sklearn.{module}", name) for name in candidates if name in unbound}
    libraries = ["import pandas as pd"] * ("pd" in names)
    libraries += ["import splitlab"] * ("splitlab" in names)
    standard = [f"import {name}" for name in ("io", "sys", "warnings") if name in names]
    for module in sorted({module for module, _ in imports}):
        section = standard if module.partition(".")[0] in sys.stdlib_module_names else libraries
        section += format_imports(module, [name for source, name in imports if source == module])
    return "\n\n".join("\n".join(lines) for lines in (standard, libraries))


def _list_pipeline_methods(verdict: Verdict) -> list[str]:
    """Return the methods that make a plain Pipeline behave like `verdict.pipeline`."""
    spec, methods = verdict.details.results.specs[verdict.recommendation], []
    if spec.class_weight:
        methods.append(_FOREST_RATES if spec.is_ensemble else _TREE_RATES)
    if verdict.threshold is not None:
        methods.append(_THRESHOLD_RULES[get_decision_rule(verdict)["focus_index"]])
    elif spec.is_prior_corrected:
        methods.append(_PRIOR_RULE)
    return methods


def _make_warning_filter_lines(verdict: Verdict) -> list[str]:
    """Return a line that silences warnings about absent classes, if a fold can lack one."""
    dataset, cv = verdict.dataset, verdict.details.results.cv
    n_classes = len(dataset.classes)
    y_test = None if (rows := verdict.details.test_rows) is None else rows.y
    if y_test is not None:
        is_complete = len(set(y_test[y_test >= 0])) == n_classes
    else:
        tested = {label for split in cv.splits for label in set(dataset.y[split.test_indices])}
        is_complete = len(tested) == n_classes and dataset.class_sizes.min() >= cv.n_planned_splits
    if is_complete and 2 * n_classes <= min(split.train_mask.sum() for split in cv.splits):
        return []
    return [format_call("warnings.filterwarnings", '"ignore"', message=_SMALL_CLASS_WARNINGS)]


def _make_comparison_lines(verdict: Verdict) -> list[str]:
    """Return lines that print each criterion's score, as the mean over the repeats."""
    dataset, results, seed = verdict.dataset, verdict.details.results, verdict.settings.seed
    has_test_set = verdict.details.test_rows is not None
    has_one_seed = has_test_set or (dataset.options.cv is not None and results.cv.n_repeats == 1)
    lines = [] if dataset.is_raw else ["features = prepare.transform(X)"]
    if needs_label_codes(dataset.labels):
        lines += [
            f"{name} = pd.Series(pipeline.classes_.searchsorted({name}), {name}.index)"
            for name in ["y", *["y_test"] * has_test_set]
        ]
    if "FOCUS" in verdict.metric.code:
        focus_label = get_model_labels(dataset.labels)[verdict.metric.focus_index]
        lines.append(make_assignment("FOCUS", focus_label))
    parameter, keywords = results.specs["gini"].tuned_parameter, "criterion=criterion"
    tuned = {criterion: getattr(spec, parameter, None) for criterion, spec in results.specs.items()}
    if tuned["gini"] == tuned["entropy"]:
        lines.append('for criterion in ("gini", "entropy"):')
    else:
        lines.append(f"for criterion, {parameter} in {format_literal(tuned)}.items():")
        keywords += f", {parameter}={parameter}"
    keywords += "" if has_one_seed else ", random_state=seed"
    if verdict.settings.estimator is not None:
        body = [f"candidate = make_model(criterion, seed{f'={seed}' * has_one_seed})"]
    elif get_decision_rule(verdict) or (verdict.class_weight and "y_proba" in verdict.metric.code):
        body = ['candidate = clone(pipeline).set_params(prepare="passthrough")']
        body.append(f"candidate[-1].set_params({keywords})")
    else:
        body = ["candidate = clone(model)", f"candidate.set_params({keywords})"]
    prediction_lines, score = _make_scoring_code(verdict)
    body += prediction_lines
    if has_one_seed:
        body += [f"score = {score}", 'print(f"{criterion} {score:.6f}")']
    else:
        body = [
            "scores = []",
            f"for seed in range({f'{seed}, ' if seed else ''}{seed + results.cv.n_repeats}):",
            *_indent_lines([*body, f"scores.append({score})"]),
            'print(f"{criterion} {sum(scores) / len(scores):.6f}")',
        ]
    return [*lines, *_indent_lines(body)]


def _indent_lines(lines: list[str]) -> list[str]:
    return [indent(line, "    ") for line in lines]


def _make_scoring_code(verdict: Verdict) -> tuple[list[str], str]:
    """Return lines that predict one repeat's test rows, and the expression for their score."""
    dataset, cv, score = verdict.dataset, verdict.details.results.cv, verdict.metric.code
    features = "X" if dataset.is_raw else "features"
    name, method, container = "y_pred", "predict", "pd.Series(output, {})"
    if "y_proba" in score:
        name, method = "y_proba", "predict_proba"
        container = "pd.DataFrame(output, {}, candidate.classes_)"
    if verdict.details.test_rows is not None:
        test_features = "X_test" if dataset.is_raw else "prepare.transform(X_test)"
        lines = [f"output = candidate.fit({features}, y).{method}({test_features})"]
        lines.append(f"{name} = {container.format('y_test.index')}")
        return lines, score.replace("y_true", "y_test")
    lines, folds = _make_fold_lines(verdict)
    tested_count = sum(len(split.test_indices) for split in cv.splits[: cv.n_splits])
    # Under "predict_proba", `cross_val_predict` renumbers the labels, which breaks `class_weight`.
    if tested_count == dataset.row_count and method == "predict":
        lines.append(f"y_pred = cross_val_predict(candidate, {features}, y, cv={folds})")
        return lines, score.replace("y_true", "y")
    splits = f"{folds}.split({features}, y)" if cv.splitter.get_sklearn_code() else folds
    is_pandas = dataset.is_raw and dataset.user_rows and hasattr(dataset.user_rows.X, "iloc")
    rows = "X.iloc" if is_pandas else features
    splits = f"list({splits})[:{cv.n_splits}]" if cv.n_skipped_splits else splits
    return [
        *lines,
        "parts = []",
        f"for train, test in {splits}:",
        f"    candidate.fit({rows}[train], y.iloc[train])",
        f"    output = candidate.{method}({rows}[test])",
        f"    parts.append({container.format('y.index[test]')})",
        f"{name} = pd.concat(parts)"
        + ".reindex(columns=sorted(set(y))).fillna(0)" * (name == "y_proba"),
        f"y_true = y.loc[{name}.index]",
    ], score


def _make_fold_lines(verdict: Verdict) -> tuple[list[str], str]:
    """Return the lines that define the folds of the repeat `seed`, and the variable's name."""
    cv, seed = verdict.details.results.cv, verdict.settings.seed
    if verdict.dataset.options.cv is None:
        code = cv.splitter.get_sklearn_code() or f"training_set.split({cv.splitter.n_splits}, seed)"
        return [f"folds = {code}"], "folds"
    if cv.n_repeats == 1:
        return [], "splits"
    repeat_index = f"(seed - {seed})" if seed else "seed"
    return [f"folds = splits[{cv.n_splits} * {repeat_index} :][:{cv.n_splits}]"], "folds"

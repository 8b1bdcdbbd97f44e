"""The public analysis functions."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from .analysis.compare import compare_criteria
from .analysis.curves import DepthCurves, compute_depth_curves
from .analysis.evidence import Evidence, get_public_measurements, measure_table
from .analysis.imbalance import Imbalance, sweep_imbalance
from .analysis.inputs import prepare_dataset
from .analysis.levers import Levers, measure_levers
from .analysis.model_comparison import Comparison, compare_models
from .analysis.options import MAX_DEPTH, ModelOptions
from .analysis.test_set import score_if_labelled, score_test_set
from .analysis.timing import Timing, time_verdict
from .analysis.verdict import Verdict
from .api_options import (
    CompareKeywords,
    DatasetKeywords,
    DepthKeywords,
    EstimatorKeywords,
    GainKeywords,
    expand_options,
    parse_options,
)
from .io.frames import InMemoryTable
from .io.read import TableSource
from .io.table import Table
from .preprocessing.dataset import Dataset
from .preprocessing.new_rows import NewRows, read_new_rows
from .reporting.progress_display import show_notebook_progress
from .tree.ranking import Ranking, SplitType, rank_columns
from .utils.validation import SplitlabError, check_integer

TableLike = InMemoryTable | Table


@show_notebook_progress()
def compare(
    frame: TableLike,
    target: object,
    *,
    test: TableSource | Table | None = None,
    **options: Unpack[EstimatorKeywords],
) -> Verdict:
    """Cross-validate a model with Gini and with entropy, and say whether the criterion matters.

    Both criteria are tuned and scored on the same folds. The folds are stratified, unless the
    rows turn out to be grouped, duplicated or ordered in time.

    Parameters
    ----------
    frame : DataFrame, Table, polars or Arrow table, or 2-D array
        The data. For a file, pass `read_table(path)`. With `estimator`, also a sparse matrix.
    target : str, tuple or array-like
        The target column's name (a tuple in a MultiIndex), or one value for each row.
    test : path, DataFrame or Table, optional
        A test set to score on, instead of the folds. Tuning uses only `frame`.
    bins : "auto", "values", int or sequence of float, default "auto"
        How a numeric target becomes classes: a count of quantile bins, the bin edges, or
        "values" for one class per value. "auto" keeps class codes, and else makes 3 bins.
    keep : list of str, optional
        Columns to use although they would be excluded, such as identifiers and free text.
    drop : list of str, optional
        Columns to exclude.
    drop_classes : list of str, optional
        Classes whose rows are excluded.
    drop_repeats : bool, default False
        Whether to drop duplicate rows.
    group : str, optional
        A column for grouped cross-validation: rows with the same value stay in one fold.
    time : str, optional
        A column, or "file order", for time-series cross-validation.
    shuffle : bool, default False
        Whether to use shuffled folds even on dependent rows. Set at most one of `group`, `time`
        and `shuffle`.
    sample : int, optional
        The row count of a stratified sample to use, at least 10.
    cv : int, splitter or iterable of (train, test) indices, optional
        Your own folds, as in `cross_val_predict`; also repeated and time-series splitters and
        `ShuffleSplit`. It replaces `folds`, `repeats`, `group`, `time`, `shuffle` and `sample`.
    groups : array-like, optional
        One group for each row, passed to `cv`; without `cv` it acts as a `group` column. The
        interval then resamples groups.
    estimator : scikit-learn classifier, optional
        Your own model, such as a `Pipeline` or `GridSearchCV`, with one `criterion` at any depth.
        It is cloned for each criterion, and gets the rows and labels as given; if it cannot take
        them and holds no `Pipeline`, it gets our preprocessing. It replaces `model`,
        `n_estimators`, `max_depth`, `min_samples_leaf` and `class_weight`.
    min_samples_leaf : int, default 1
        The minimum number of rows in a leaf.
    class_weight : "auto", "balanced", dict or None, default "auto"
        A dict such as `{"fraud": 20}` gives other classes the weight 1. "auto" takes the better
        of None and "balanced" if the largest class is at least 1.5 times the smallest; a forest
        is then fitted without weights, and tries argmax(probability / class prior) instead.
    seed : int, default 0
        The random seed. Repeat r uses `random_state=seed + r`, also wherever that is None in
        `estimator`. A `cv` that shuffles without a `random_state` gets `seed`.
    metric : str, default "balanced_accuracy"
        Or "accuracy", "macro_f1", "mcc", "roc_auc", "average_precision", "recall" or "f1"; or
        "brier" or "log_loss", for which lower is better. scikit-learn's scorer names for these
        work too, such as "f1_macro"; "neg_log_loss" is reported as "log_loss", not negated.
    focus_class : str, optional
        The positive class of "recall", "f1" and binary "average_precision". By default the rarest.
    folds : int, optional
        The number of folds, from 2 to 100. By default 10, or 5 above 5,000 rows or in time.
    repeats : int, optional
        The number of repeats, from 1 to 100. By default 10 for a tree on up to 1,000 rows, and
        fewer for forests, for `estimator` and for larger tables. By default tuning uses only some
        splits; with `repeats` or `cv` it uses all, so even the default count can change a result.
    model : "tree", "pruned_tree", "forest" or "extra_trees", default "tree"
        A tree with a tuned depth, a tree with a tuned `ccp_alpha`, or an ensemble.
    n_estimators : int, default 100
        The number of trees, up to 1,000. Only for "forest" and "extra_trees".
    max_depth : int, "auto" or None, default "auto"
        None is unlimited. "auto" is tuned per criterion for "tree", and else unlimited.
    threshold : float or None, default None
        With two classes, predict `focus_class` where its probability is at least this. The model
        is tuned without it.
    margin : float, default 0.01
        The largest difference in score that does not matter, from 0 to below 1.

    Returns
    -------
    Verdict
        `outcome` ("gini", "entropy", "equivalent" or "undecided"), `recommendation`, `scores`,
        `difference` (entropy minus Gini), its 95% `interval`, and the recommended `pipeline`.

    Raises
    ------
    SplitlabError
        If the table or an option is invalid, an option would have no effect, or `estimator` or
        `cv` raises an error, which is then the `__cause__`.

    Examples
    --------
    >>> table = splitlab.bundled_table("cars")
    >>> verdict = splitlab.compare(table, "doors", metric="macro_f1", repeats=2)
    >>> low, high = verdict.interval
    >>> labels = verdict.pipeline.predict(table.frame.head(3))

    With your own estimator and folds:

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> forest = RandomForestClassifier(10, max_features=None)
    >>> verdict = splitlab.compare(*load_iris(return_X_y=True), estimator=forest, cv=3)
    """
    dataset, model_options = _prepare_inputs(frame, target, options, EstimatorKeywords)
    test_rows = None if test is None else read_new_rows(dataset, test)
    verdict = compare_criteria(dataset, model_options)
    return verdict if test_rows is None else score_test_set(verdict, test_rows)


@show_notebook_progress()
def levers(frame: TableLike, target: object, **options: Unpack[CompareKeywords]) -> Levers:
    """Measure the score gained by the criterion, a depth limit, weights, pruning and a forest.

    Parameters
    ----------
    frame, target, **options
        As in `compare`.

    Returns
    -------
    Levers
        Each choice's gain with its 95% interval. Positive is better, under any metric.

    Examples
    --------
    >>> table = splitlab.bundled_table("cars")
    >>> gains = splitlab.levers(table, "doors", folds=2, repeats=1).to_frame()
    """
    return measure_levers(_compute_verdict(frame, target, options))


@show_notebook_progress()
def rank_features(
    frame: TableLike,
    target: object,
    *,
    split: SplitType = "binary",
    chance: bool = False,
    **options: Unpack[GainKeywords],
) -> Ranking:
    """Rank the columns by the impurity decrease of their best split, under both criteria.

    Parameters
    ----------
    frame, target, **options
        As in `compare`.
    split : "binary" or "multiway", default "binary"
        Two branches as in scikit-learn, or one branch for each category as in ID3.
    chance : bool, default False
        Whether to add each column's expected gain on a permuted target.
    class_weight : "auto", "balanced", dict or None, default "auto"
        A dict such as `{"fraud": 20}` gives other classes the weight 1. "auto" is no weights.
    seed : int, default 0
        The random seed of the permutations.

    Returns
    -------
    Ranking
        Each column's best split, gain and gain ratio, by criterion.

    Examples
    --------
    >>> table = splitlab.bundled_table("cricket")
    >>> gains = splitlab.rank_features(table, "play", split="multiway").to_frame()
    """
    dataset, model_options = _prepare_inputs(frame, target, options, GainKeywords)
    return rank_columns(dataset, split, chance=chance, **model_options.get_ranking_options(dataset))


@show_notebook_progress()
def depth_curves(
    frame: TableLike,
    target: object,
    *,
    depths: Iterable[int | None] | None = None,
    **options: Unpack[DepthKeywords],
) -> DepthCurves:
    """Compute the validation curve of a single tree over `max_depth`, for both criteria.

    Parameters
    ----------
    frame, target, **options
        As in `compare`.
    depths : list of int or None, optional
        The depths to score, where None is unlimited. By default up to 30, and None.

    Returns
    -------
    DepthCurves
        The training and cross-validation scores at each depth, and each criterion's best depth.

    Examples
    --------
    >>> table = splitlab.bundled_table("cars")
    >>> curves = splitlab.depth_curves(table, "doors", depths=[1, 2, None]).to_frame()
    """
    grid = None if depths is None else _check_depths(depths)
    return compute_depth_curves(*_prepare_inputs(frame, target, options, DepthKeywords), grid)


@show_notebook_progress()
def compare_trees(
    frame: TableLike, target: object, **options: Unpack[CompareKeywords]
) -> Comparison:
    """Find where the two tuned models differ: in predictions, importances and splits.

    Parameters
    ----------
    frame, target, **options
        As in `compare`.

    Returns
    -------
    TreeComparison or ForestComparison
        The rows predicted differently and the importances; for trees, also where they diverge.

    Examples
    --------
    >>> comparison = splitlab.compare_trees(splitlab.bundled_table("cars"), "doors", repeats=1)
    """
    return compare_models(_compute_verdict(frame, target, options))


@show_notebook_progress()
def imbalance(frame: TableLike, target: object, **options: Unpack[CompareKeywords]) -> Imbalance:
    """Score both criteria, with and without class weights, on undersampled training folds.

    Parameters
    ----------
    frame, target, **options
        As in `compare`.
    focus_class : str, optional
        The class whose share is varied. By default the rarest that has enough rows.

    Returns
    -------
    Imbalance
        The one-vs-rest balanced accuracy of `focus_class` at each share, whatever `metric` is.

    Examples
    --------
    >>> sweep = splitlab.imbalance(splitlab.bundled_table("cars"), "doors", repeats=1)
    """
    return sweep_imbalance(_compute_verdict(frame, target, options))


@show_notebook_progress()
def timing(frame: TableLike, target: object, **options: Unpack[CompareKeywords]) -> Timing:
    """Measure the CPU time of `fit` and `predict` for the two tuned models.

    Parameters
    ----------
    frame, target, **options
        As in `compare`.

    Returns
    -------
    Timing
        The times and tree sizes by criterion, and their ratios.

    Examples
    --------
    >>> times = splitlab.timing(splitlab.bundled_table("cars"), "doors", repeats=1).to_frame()
    """
    return time_verdict(_compute_verdict(frame, target, options))


@show_notebook_progress()
def evidence(
    frame: TableLike | None = None,
    target: object = None,
    *,
    tables: Sequence[str] | None = None,
    **options: Unpack[DatasetKeywords],
) -> Evidence:
    """Summarize the stored Gini-entropy differences on public tables, under four models.

    If `frame` and `target` are given, that table is measured too. The options apply only to it.

    Parameters
    ----------
    frame, target, **options
        As in `compare`.
    tables : list of str, optional
        The public tables to include. By default all.

    Returns
    -------
    Evidence
        The difference on each table, and summaries across the tables.

    Examples
    --------
    >>> differences = splitlab.evidence(tables=["iris", "zoo"]).to_frame()
    """
    if frame is None and options:
        raise SplitlabError(f"frame=None is invalid with {', '.join(options)}: pass a table.")
    public = get_public_measurements(tables)
    if frame is None:
        return Evidence(public)
    dataset, _ = _prepare_inputs(frame, target, options, DatasetKeywords)
    return Evidence(public, measure_table(dataset.table.name, dataset, is_yours=True))


for _function in (
    compare,
    levers,
    rank_features,
    depth_curves,
    compare_trees,
    imbalance,
    timing,
    evidence,
):
    expand_options(_function, template=compare)


@show_notebook_progress()
def report(verdict: Verdict) -> str:
    """Render a verdict as one HTML page that opens offline.

    This also runs the fits of `levers`, unless the verdict is for your own `estimator`.

    Parameters
    ----------
    verdict : Verdict
        The result of `compare`.

    Returns
    -------
    str
        The HTML. It holds no cell values other than class names and split conditions.

    Examples
    --------
    >>> verdict = splitlab.compare(splitlab.bundled_table("cricket"), "play", folds=2, repeats=1)
    >>> html = splitlab.report(verdict)
    """
    # Plotly is slow to import, and only the report needs it.
    from .reporting.report import make_report

    has_levers = verdict.settings.estimator is None
    return make_report(verdict, measure_levers(verdict) if has_levers else None)


def compare_with_new_rows(
    frame: TableLike,
    target: object,
    new_rows: TableSource,
    test: TableSource | None = None,
    **options: Unpack[CompareKeywords],
) -> tuple[Verdict, NewRows]:
    """Run `compare`, and read `new_rows` for prediction before any fit.

    Without `test`, the new rows are also the test set, if they hold the target.
    """
    dataset, model_options = _prepare_inputs(frame, target, options, CompareKeywords)
    rows = read_new_rows(dataset, new_rows)
    test_rows = rows if test is new_rows else test and read_new_rows(dataset, test)
    verdict = compare_criteria(dataset, model_options)
    verdict = score_test_set(verdict, test_rows) if test_rows else score_if_labelled(verdict, rows)
    return verdict, rows


def _prepare_inputs(
    frame: TableLike, target: object, options: DatasetKeywords, accepted: type[DatasetKeywords]
) -> tuple[Dataset, ModelOptions]:
    """Validate `options` against the `accepted` keywords, and build the dataset."""
    dataset_options, model_options = parse_options(options, accepted)
    return prepare_dataset(frame, target, dataset_options, model_options), model_options


def _compute_verdict(frame: TableLike, target: object, options: CompareKeywords) -> Verdict:
    return compare_criteria(*_prepare_inputs(frame, target, options, CompareKeywords))


def _check_depths(depths: Iterable[int | None]) -> tuple[int | None, ...]:
    grid = tuple(
        None if depth is None else check_integer("depths", depth, minimum=1, maximum=MAX_DEPTH)
        for depth in depths
    )
    if not grid:
        raise SplitlabError("depths=[] is invalid: give at least one depth, or omit it.")
    return grid

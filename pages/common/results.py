"""Poll background jobs: return a result, or draw its progress, error or restart button."""

import itertools
from collections.abc import Callable, Hashable
from functools import cache, lru_cache, partial
from typing import Any, TypeVar

import streamlit as st

from core.analysis.levers import Levers, add_forest_lever, measure_tree_levers
from core.analysis.provisional import compute_final_verdict, compute_provisional_verdict, is_large
from core.analysis.test_set import apply_threshold
from core.analysis.verdict import Verdict
from core.model_selection.evaluator import Evaluator
from core.reporting.formatting import format_progress
from core.utils.validation import SplitlabError, format_error

from .display import draw_alert, draw_note
from .jobs import Job
from .workspace import Workspace, get_workspace

T = TypeVar("T")
# A job that ends within this time never shows a progress bar.
_PROGRESS_DELAY_SECONDS = 0.6


def poll_result(name: str, function: Callable[..., T], *args: Any) -> T | None:
    """Return `function(*args)`, computed once in the background, or None until it is available."""
    job = _submit_job(name, function, *args)
    if _wait_briefly(job):
        return _get_result(job)
    _draw_pending(name, job)
    return None


def poll_secondary_result(name: str, function: Callable[..., T], *args: Any) -> T | None:
    """Poll like `poll_result`, but without blocking the rest of the page or offering Cancel.

    `name` labels the progress bar, because the page may have several.
    """
    return _poll_secondary_job(name, _submit_job(name, function, *args))


def poll_levers(verdict: Verdict) -> tuple[Levers | None, Levers | None]:
    """Poll the levers without and with the forest, which starts as soon as the others end."""
    tree_job = _submit_job("What matters", measure_tree_levers, verdict)
    forest_job = _submit_job(
        "Random forest", lambda job: add_forest_lever(job.future.result()), tree_job
    )
    tree_levers = _poll_secondary_job("What matters", tree_job)
    return tree_levers, tree_levers and _poll_secondary_job("Random forest", forest_job)


def poll_verdict() -> Verdict | None:
    """Return the verdict on all rows, or for a large table a sample's until that is available."""
    verdict: Verdict | None = _poll_stages("verdict", None, (), use_threshold=True)
    return verdict


def poll_analysis(
    name: str, analyze: Callable[..., T], *args: Any, use_threshold: bool = True
) -> T | None:
    """Return `analyze(verdict, *args)`, on the provisional verdict until the final one is done.

    Without `use_threshold` the verdict has none, so a new threshold does not restart the job.
    """
    result: T | None = _poll_stages(name, analyze, args, use_threshold=use_threshold)
    return result


def apply_current_threshold(name: str, verdict: Verdict) -> Verdict:
    """Return `verdict` under the state's `threshold`, cached as `name`. It needs no fit or job."""
    workspace = get_workspace()
    if (threshold := workspace.model_options.threshold) is None:
        return verdict
    return workspace.jobs.get_or_compute(
        f"threshold {name}", (verdict, threshold), lambda: apply_threshold(verdict, threshold)
    )


def schedule_rerun() -> None:
    """From a fragment, rerun the whole page after one polling interval."""
    call_counter = itertools.count()

    def rerun_on_timer() -> None:
        # The first call is part of the current run.
        if next(call_counter):
            st.rerun()

    _draw_periodically(rerun_on_timer)


def get_evaluator_factory(workspace: Workspace) -> Callable[[], Evaluator]:
    """Return a memoized factory of the dataset's evaluator, to call in a background job.

    The evaluator's fits serve all options with the same folds. Visitors share the evaluator of a
    bundled table, and never that of an upload.
    """
    dataset, cv_options = workspace.dataset, workspace.model_options.cv_options
    get_own_evaluator = workspace.jobs.get_or_compute(
        "evaluator",
        (dataset, cv_options),
        lambda: cache(partial(Evaluator.from_dataset, dataset, cv_options)),
    )
    if not (key := workspace.state.file.catalog_key):
        return get_own_evaluator
    slot = _get_shared_slot(
        (key, repr(dataset.table.overrides), dataset.target, dataset.options, cv_options)
    )

    def get_shared_evaluator() -> Evaluator:
        if not slot:
            slot.append(get_own_evaluator())
        return slot[0]

    return get_shared_evaluator


@lru_cache(maxsize=4)
def _get_shared_slot(_cache_key: Hashable) -> list[Evaluator]:
    return []


def _submit_job(name: str, function: Callable[..., T], *args: Any) -> Job[T]:
    return get_workspace().jobs.submit_job(name, args, lambda: function(*args))


def _poll_secondary_job(name: str, job: Job[T]) -> T | None:
    if job.future.done() and not job.progress.cancelled:
        return _get_result(job)
    _draw_pending(name, job, is_secondary=True)
    return None


def _submit_final_verdict(provisional: Verdict | None) -> Job[Verdict]:
    workspace = get_workspace()
    inputs = workspace.dataset, workspace.state.fit_options
    get_evaluator = get_evaluator_factory(workspace)
    return workspace.jobs.submit_job(
        "verdict", inputs, lambda: compute_final_verdict(*inputs, get_evaluator(), provisional)
    )


def _wait_briefly(job: Job[Any]) -> bool:
    """Wait out the progress bar's delay, and return whether the job ended without cancellation."""
    timeout = max(_PROGRESS_DELAY_SECONDS - job.progress.elapsed_seconds, 0)
    return job.wait_until_done(timeout) and not job.progress.cancelled


def _get_result(job: Job[T]) -> T | None:
    """Return the result of a finished job, or draw its error."""
    try:
        return job.future.result()
    except (SplitlabError, MemoryError) as error:
        draw_alert(format_error(error))
        return None


def _draw_pending(name: str, job: Job[Any], *, is_secondary: bool = False) -> None:
    """Draw a cancelled job's restart button, or a progress bar that reruns the page at its end."""
    jobs = get_workspace().jobs
    if job.progress.cancelled:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text("Not computed." if is_secondary else "Cancelled.")
            label = "Compute" if is_secondary else "Start again"
            st.button(label, key=f"restart {name}", on_click=jobs.discard_cancelled_jobs)
        return

    def draw_progress() -> None:
        if not job.is_running:
            st.rerun()
        with st.container(horizontal=True, vertical_alignment="bottom"):
            prefix = f"{name} · " if is_secondary else ""
            st.progress(job.progress.fraction_done, prefix + format_progress(job.progress))
            if not is_secondary:
                st.button("Cancel", key=f"cancel {name}", on_click=jobs.cancel_jobs)

    _draw_periodically(get_workspace().register_callback(f"progress {name}", draw_progress))


@st.fragment(run_every=0.3)
def _draw_periodically(draw: Callable[[], None]) -> None:
    get_workspace().downloads.wait_for_fetch()
    draw()


def _poll_stages(
    name: str, analyze: Callable[..., Any] | None, args: tuple[Any, ...], *, use_threshold: bool
) -> Any:
    """Run the sample stage of a large table, then the full stage; return the latest result.

    Only the job being waited for draws its progress, so the page has one Cancel button.
    """
    workspace, provisional, provisional_result = get_workspace(), None, None

    def get_verdict(stage: str, verdict: Verdict) -> Verdict:
        return apply_current_threshold(stage, verdict) if use_threshold else verdict

    def advance_stage(stage: str, job: Job[Any]) -> tuple[Job[Any], bool]:
        """Return the stage's latest job, and whether the stage has finished."""
        is_finished = _wait_briefly(job)
        if analyze and is_finished and job.has_succeeded:
            verdict = get_verdict(stage, job.future.result())
            job = _submit_job(f"{name} {stage}", analyze, verdict, *args)
            is_finished = _wait_briefly(job)
        return job, is_finished

    # Both containers always exist, so later elements keep their position when the job ends.
    banner, status = st.empty(), st.container()
    dataset = workspace.dataset
    if is_large(dataset):
        sample_job = _submit_job(
            "sample", compute_provisional_verdict, dataset, workspace.state.fit_options
        )
        job, is_finished = advance_stage("sample", sample_job)
        if not is_finished:
            with status:
                _draw_pending(name, job)
            return None
        # The full stage runs even if the sample fails, for example because it lacks a rare class.
        provisional = sample_job.future.result() if sample_job.has_succeeded else None
        provisional_result = job.future.result() if job.has_succeeded else None
    job, is_finished = advance_stage("full", _submit_final_verdict(provisional))
    with status:
        if not is_finished:
            _draw_pending(name, job)
        elif (result := _get_result(job)) is not None:
            return result if analyze else get_verdict("full", result)
    if not (provisional and provisional_result):
        return None
    sample_size = f"{provisional.dataset.row_count:,} of {dataset.row_count:,} rows"
    with banner:
        draw_note(f"From a sample of {sample_size}.", badge="Provisional")
    return provisional_result if analyze else get_verdict("sample", provisional)

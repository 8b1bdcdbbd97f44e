import json

import numpy as np
import pandas as pd
import pytest

import splitlab
from splitlab.core.analysis import provisional
from splitlab.core.analysis.compare import compare_criteria
from splitlab.core.analysis.imbalance import get_focus_index
from splitlab.core.analysis.options import ModelOptions
from splitlab.core.model_selection.evaluator import Evaluator
from splitlab.core.reporting.export import mark_file_name, mark_frame
from splitlab.core.reporting.verdict import format_verdict_headline
from splitlab.core.utils.progress import CPU_COUNT, Progress, track_progress
from tests.helpers import make_dataset, make_mixed_frame


def test_provisional_verdict_uses_full_class_counts_and_is_marked(monkeypatch):
    monkeypatch.setattr(provisional, "SAMPLE_ROWS", 800)
    frame = make_mixed_frame(row_count=150_000, n_classes=2)
    frame.loc[:79, "y"], frame.loc[80:199, "y"] = "fraud", "doubtful"
    options = ModelOptions(class_weight=None, max_depth=3)
    verdict = provisional.compute_provisional_verdict(make_dataset(frame), options)
    dataset = verdict.dataset
    assert (verdict.findings, dataset.class_counts["fraud"]) == ((), 50)
    assert dataset.classes[get_focus_index(dataset, options)] == "fraud"
    assert dataset.classes[dataset.get_class_index(None)] == "fraud"
    assert verdict.rows_needed is None
    assert "this table" not in format_verdict_headline(verdict)
    mark = f"Provisional: from a sample of {dataset.row_count:,} of 150,000 rows."
    assert mark in splitlab.script(verdict)
    assert mark in splitlab.report(verdict)
    assert set(mark_frame(verdict.to_frame(), dataset)["result"]) == {mark}
    assert json.dumps(verdict.to_dict()).count('"provisional": true') == 1
    assert mark_file_name("a.csv", dataset) == "a-provisional.csv"
    assert mark_file_name("a.csv", dataset.full) == "a.csv"
    assert mark_frame(pd.DataFrame({"a": [1]}), dataset.full).shape == (1, 1)


def test_time_forecast_counts_only_the_folds_that_run(monkeypatch):
    monkeypatch.setattr(provisional, "compare_criteria", lambda *_: None)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(300_000), "y": rng.integers(2, size=300_000)})
    dataset, forecasts = make_dataset(frame), []
    sample_verdict = compare_criteria(dataset.sample(300), ModelOptions(repeats=1))
    for options in (ModelOptions(), ModelOptions(folds=5)):
        with track_progress(progress := Progress()):
            evaluator = Evaluator.from_dataset(dataset, options.cv_options)
            provisional.compute_final_verdict(dataset, options, evaluator, sample_verdict)
        forecasts.append(progress.forecast_seconds * min(CPU_COUNT, 2 * (options.folds or 1)))
    assert forecasts[1] == pytest.approx(5 * forecasts[0])

"""Query parameters, the upload store and the job registry, without Streamlit's runtime."""

import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.utils.validation import SplitlabError
from pages.common import uploads
from pages.common.jobs import JobRegistry
from pages.common.state import (
    DEFAULT_OPTIONS,
    SourceFile,
    State,
    get_bundled_file,
    parse_query_params,
    to_query_params,
)

NAMES = st.sampled_from(["1", "true", "null", "a, b", '"x"', "[", "é & ?"])
OPTIONS = {
    "bins": st.sampled_from(["values", 4, (1.5, 10000.0)]),
    "drop": st.lists(NAMES, max_size=3),
    "drop_repeats": st.booleans(),
    "group": NAMES,
    "max_depth": st.sampled_from([None, 3]),
    "class_weight": st.sampled_from([None, "balanced", {"1": 5, "a, b": 0.5}]),
    "focus_class": NAMES,
    "threshold": st.floats(0.001, 1),
    "margin": st.floats(0, 0.9),
}


@given(
    st.fixed_dictionaries({}, optional=OPTIONS),
    st.dictionaries(NAMES, st.just("category")),
    NAMES,
    st.none() | NAMES,
)
def test_state_round_trips_through_query_params(options, kinds, target, rare_class):
    state = State(get_bundled_file("zoo"), kinds=kinds, target=target, rare_class=rare_class)
    state = state.replace_options(options)
    assert parse_query_params(to_query_params(state, "zoo")) == state


@pytest.mark.parametrize("name", [*DEFAULT_OPTIONS, "kinds", "table", "unknown"])
def test_query_param_is_parsed_or_raises_splitlab_error(name):
    for text in ("", "x", "False", "-1", "1e999", "NaN", "[]", "[[1]]", "{}", '{"a": []}'):
        try:
            parse_query_params({name: text})
        except SplitlabError as error:
            assert str(error).endswith((".", "?", "…"))


def test_query_params_accept_titles_and_informal_values():
    actual = parse_query_params(
        {"table": "Penguins", "drop_repeats": "False", "bins": "10000, 20000"}
    )
    expected = State(get_bundled_file("penguins"), target="species")
    assert actual == expected.replace_options({"bins": [10000, 20000]})
    with pytest.raises(SplitlabError, match="puffins"):
        parse_query_params({"table": "puffins"})


def test_uploads_are_evicted_by_size_limit_and_ttl(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_UNUSED_BYTES", 25)
    store, files = uploads.UploadStore(), [SourceFile(name, bytes(10)) for name in "abcd"]
    for timestamp, file in enumerate(files):
        store.save_state("me", State(file), None)
        store.get_uploads("me")[file].last_used = timestamp
    store.evict_files(files[:1], 10)
    assert [file.name for file in store.get_uploads("me")] == ["a", "c", "d"]
    store.evict_files(files[3:], uploads.UPLOAD_TTL_HOURS * 3600 + 5)
    assert [file.name for file in store.get_uploads("me")] == ["a", "d"]
    assert not store.get_uploads("another")


def test_store_keeps_no_reference_to_a_removed_file():
    store, train_file, test_file = (
        uploads.UploadStore(),
        SourceFile("a", b"1"),
        SourceFile("b", b"2"),
    )
    token = store.save_state("me", State(train_file, test_file=test_file), None)
    assert store.list_training_files("me") == [train_file]
    store.remove_file(test_file)
    assert store.find_state("me", token) == State(train_file)
    expected = train_file, {None: State(train_file)}
    assert store.find_history("me", SourceFile("a", b"1")) == expected
    store.save_state("me", State(train_file, test_file=test_file), None)
    store.remove_file(train_file)
    assert not store.get_uploads("me")


def test_superseded_jobs_never_start():
    registry, started_seeds = JobRegistry(), []
    has_started, can_finish = threading.Event(), threading.Event()

    def run_job(seed):
        started_seeds.append(seed)
        has_started.set()
        can_finish.wait(60)
        return seed

    jobs = []
    for seed in range(5):
        jobs.append(registry.submit_job("verdict", seed, lambda seed=seed: run_job(seed)))
        assert has_started.wait(60)
    can_finish.set()
    assert jobs[-1].future.result(60) == 4
    assert started_seeds == [0, 4]
    assert not any(job.has_succeeded for job in jobs[:-1])

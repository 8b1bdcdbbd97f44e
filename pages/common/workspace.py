"""One browser tab's state, dataset and jobs. A change applies atomically or is rejected."""

import secrets
from collections.abc import Callable
from typing import Any

import streamlit as st

from core.analysis.options import ModelOptions
from core.preprocessing.dataset import Dataset
from core.utils.validation import SplitlabError, format_error

from . import transitions
from .jobs import DownloadRegistry, JobRegistry
from .state import (
    QueryParams,
    SourceFile,
    State,
    parse_query_params,
    select_own_params,
    to_query_params,
)
from .transitions import RejectedChange, Snapshot
from .uploads import UPLOAD_STORE, request_memory_trim

# A change to one of these State fields invalidates every widget on the page.
_WIDGET_SCOPE_FIELDS = ("file", "read_options", "target", "test_file")


class Workspace:
    def __init__(self, visitor_id: str) -> None:
        self.visitor_id = visitor_id
        self.session_id: str | None = None
        self._snapshot: Snapshot | None = None
        self.query_params: QueryParams = {}
        # As the user opened them, which may differ from the canonical `query_params`.
        self._requested_params: QueryParams | None = None
        # The URL refers to an upload that is no longer stored.
        self.is_upload_missing = False
        self.rejection: RejectedChange | None = None
        self.pending_changes: list[tuple[str, dict[str, Any]]] = []
        self.jobs = JobRegistry()
        self.downloads = DownloadRegistry(lambda: not self.pending_changes)
        self.invalidate_widgets()

    @property
    def snapshot(self) -> Snapshot:
        assert self._snapshot, "The first change is a URL, which always loads a snapshot."
        return self._snapshot

    @property
    def state(self) -> State:
        return self.snapshot.state

    @property
    def dataset(self) -> Dataset:
        return self.snapshot.dataset

    @property
    def model_options(self) -> ModelOptions:
        return self.state.model_options

    @property
    def uploads(self) -> set[SourceFile]:
        return self._snapshot.state.uploads if self._snapshot else set()

    @property
    def subject(self) -> tuple[SourceFile, str | None] | None:
        """The file and target that the pages describe; None before the first is loaded."""
        return (self.state.file, self.state.target) if self._snapshot else None

    def is_at(self, query_params: QueryParams) -> bool:
        """Return whether `query_params` describe the loaded state."""
        own_params = self.query_params, self._requested_params
        return self._snapshot is not None and select_own_params(query_params) in own_params

    def has_removed_upload(self) -> bool:
        """Return whether a file in use has left the store, for example through another tab."""
        return not self.uploads <= UPLOAD_STORE.get_uploads(self.visitor_id).keys()

    def invalidate_widgets(self) -> None:
        """Start a new epoch, so that events from all widgets drawn so far are ignored."""
        self.epoch = secrets.token_hex(4)
        # Widget name -> (key, value displayed in the browser).
        self.widgets: dict[str, tuple[str, object]] = {}
        self._callbacks: dict[str, Callable[..., Any]] = {}

    def invalidate_widget(self, name: str) -> None:
        if name in self.widgets:
            self._callbacks.pop(self.widgets.pop(name)[0], None)

    def register_callback(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return a revocable proxy for `function` to pass to Streamlit.

        Streamlit keeps a widget's functions for the whole session, and a closure would keep its
        table in memory. Once invalidated, the proxy only calls `str`.
        """
        self._callbacks[name] = function
        return lambda *args: self._callbacks.get(name, str)(*args)

    def request_change(self, **change: Any) -> None:
        """Queue a change from a callback; the next run applies it under a spinner.

        See `_apply_change` for the accepted keywords.
        """
        self.pending_changes.append((self.epoch, change))

    def apply_pending_changes(self) -> None:
        """Apply the queued changes in order, and store an error in `rejection`."""
        while self.pending_changes:
            try:
                self._apply_change(*self.pending_changes[0])
            except RejectedChange as rejection:
                # The traceback would keep the rejected table in memory.
                self.rejection = rejection.with_traceback(None)
            except (SplitlabError, MemoryError) as error:
                self.rejection = RejectedChange(f"Nothing was changed. {format_error(error)}")
            finally:
                self.pending_changes.pop(0)

    def _apply_change(self, epoch: str, change: dict[str, Any]) -> None:
        match change:
            case {"query_params": query_params}:
                self._load_query_params(select_own_params(query_params))
            case {"file": file, **kwargs}:
                file, history = UPLOAD_STORE.find_history(self.visitor_id, file)
                self._set_snapshot(transitions.open_file(self.snapshot, file, history, **kwargs))
            case {"test_file": file}:
                self._set_snapshot(transitions.set_test_file(self.snapshot, file))
            case {"remove": file}:
                if file is self.state.file:
                    self._load_state(parse_query_params({}))
                else:
                    self._set_snapshot(transitions.set_test_file(self.snapshot, None))
                UPLOAD_STORE.remove_file(file)
            case _ if epoch == self.epoch:
                self._set_snapshot(transitions.update_state(self.snapshot, **change))

    def _load_query_params(self, query_params: QueryParams) -> None:
        """Load the state that a URL describes. If it is invalid, load its table, or the default."""
        token, message = query_params.get("upload"), None
        saved_state = UPLOAD_STORE.find_state(self.visitor_id, token) if token else None
        table_params = {name: text for name, text in query_params.items() if name == "table"}
        if token and table_params and not saved_state:
            message = "The second file is no longer in memory. Upload it again to use it."
        for params in (query_params, table_params, {}):
            try:
                self._load_state(saved_state or parse_query_params(params))
                break
            except (SplitlabError, MemoryError) as error:
                saved_state = None
                message = f"The link is invalid, so the defaults are used. {format_error(error)}"
        self._requested_params = query_params
        self.rejection = RejectedChange(message) if message else None
        self.is_upload_missing = bool(token and not saved_state and not table_params)
        if self.is_upload_missing:
            self.query_params = query_params
        self.invalidate_widgets()

    def _load_state(self, state: State) -> None:
        self._set_snapshot(transitions.load_state(state, self._snapshot))

    def _set_snapshot(self, snapshot: Snapshot) -> None:
        if self._snapshot:
            self._discard_stale_results(self._snapshot, snapshot)
        self._snapshot, self.rejection = snapshot, None
        self._requested_params, self.is_upload_missing = None, False
        state, key = snapshot.state, snapshot.state.file.catalog_key
        self.query_params = to_query_params(state, key) if key else {}
        if state.uploads:
            layout = transitions.get_layout(snapshot.dataset.table)
            self.query_params["upload"] = UPLOAD_STORE.save_state(self.visitor_id, state, layout)

    def _discard_stale_results(self, old: Snapshot, new: Snapshot) -> None:
        """Discard the widgets, jobs and downloads of `old` that do not apply to `new`."""
        if any(
            getattr(old.state, name) != getattr(new.state, name) for name in _WIDGET_SCOPE_FIELDS
        ):
            self.invalidate_widgets()
        is_test_table_dropped = old.test_table not in (None, new.test_table)
        if new.dataset is not old.dataset or is_test_table_dropped:
            self.jobs.clear()
        elif new.state.fit_options != old.state.fit_options:
            self.jobs.discard_running_jobs()
        if new.dataset.table is not old.dataset.table or is_test_table_dropped:
            request_memory_trim()
        if new.state != old.state:
            self.downloads.clear()

    def release_resources(self) -> None:
        """Empty the workspace, because Streamlit may keep a reference to a closed session."""
        self.jobs.clear()
        self.downloads.clear()
        visitor_id = self.visitor_id
        vars(self).clear()
        Workspace.__init__(self, visitor_id)
        request_memory_trim()


def get_workspace() -> Workspace:
    workspace: Workspace = st.session_state["workspace"]
    return workspace

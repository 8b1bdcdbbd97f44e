"""Assign a workspace to each Streamlit session, and release it after the session disconnects."""

import threading
import time
from dataclasses import dataclass, field

import streamlit as st
from streamlit.runtime import Runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from .state import QueryParams
from .uploads import UPLOAD_STORE, request_memory_trim
from .workspace import Workspace

VISITOR_COOKIE = "splitlab_visitor"
# Jobs survive a disconnection for this long, which covers a page reload.
_JOB_GRACE_SECONDS = 5


@dataclass
class _Session:
    workspace: Workspace
    last_seen: float = field(default_factory=time.monotonic)


_sessions_by_id: dict[str, _Session] = {}
_lock = threading.Lock()


def attach_workspace() -> Workspace:
    """Return this session's workspace, and queue the URL's state if the user navigated to it."""
    context = get_script_run_ctx()
    assert context
    query_params = st.query_params.to_dict()
    workspace: Workspace | None = st.session_state.get("workspace")
    if workspace is None or workspace.session_id != context.session_id:
        # A browser that rejects cookies is a new visitor on every connection.
        visitor_id = st.context.cookies.get(VISITOR_COOKIE) or context.session_id
        workspace = _acquire_workspace(context.session_id, visitor_id, query_params)
        st.session_state["workspace"] = workspace
    # Only Back and Forward count: any other run may carry query parameters that are stale.
    elif context.is_history_navigation:
        workspace.request_change(query_params=query_params)
    elif not workspace.pending_changes and workspace.has_removed_upload():
        workspace.request_change(query_params=workspace.query_params)
    return workspace


def _acquire_workspace(session_id: str, visitor_id: str, query_params: QueryParams) -> Workspace:
    """Reuse the visitor's disconnected workspace at `query_params`, or create a new one.

    Reuse keeps the results across a reload or a reconnection.
    """
    with _lock:
        for previous_id, session in list(_sessions_by_id.items()):
            workspace = session.workspace
            if (
                workspace.visitor_id == visitor_id
                and not workspace.pending_changes
                and workspace.is_at(query_params)
                and not Runtime.instance().is_active_session(previous_id)
            ):
                # The previous session keeps an empty workspace until it expires.
                session.workspace = Workspace(visitor_id)
                workspace.invalidate_widgets()
                break
        else:
            workspace = Workspace(visitor_id)
            workspace.request_change(query_params=query_params)
        workspace.session_id, _sessions_by_id[session_id] = session_id, _Session(workspace)
    return workspace


def release_uploader_files() -> None:
    """Drop Streamlit's own reference to uploaded bytes, which would last as long as the session."""
    if context := get_script_run_ctx():
        context.uploaded_file_mgr.remove_session_files(context.session_id)


def expire_sessions() -> None:
    """Stop the jobs of disconnected sessions, close expired ones, and evict unused uploads.

    Streamlit itself keeps a disconnected session until another session disconnects.
    """
    runtime, now = Runtime.instance(), time.monotonic()
    result_ttl = st.get_option("server.disconnectedSessionTTL") / 2
    with _lock:
        for session_id, session in list(_sessions_by_id.items()):
            if runtime.is_active_session(session_id):
                session.last_seen = now
            if now - session.last_seen > min(_JOB_GRACE_SECONDS, result_ttl):
                session.workspace.jobs.discard_running_jobs()
            if now - session.last_seen > result_ttl:
                del _sessions_by_id[session_id]
                runtime.close_session(session_id)
                session.workspace.release_resources()
        in_use = {
            file for session in _sessions_by_id.values() for file in session.workspace.uploads
        }
    if UPLOAD_STORE.evict_files(in_use, now):
        request_memory_trim()


def stop_all_jobs() -> None:
    for session in list(_sessions_by_id.values()):
        session.workspace.jobs.discard_running_jobs()

"""Keep each visitor's uploads in memory across reloads, and return freed memory to the OS."""

import ctypes
import gc
import platform
import secrets
import threading
import time
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from .jobs import has_cancelled_threads
from .state import SourceFile, State

Key = TypeVar("Key")

UPLOAD_TTL_HOURS = 2
MAX_UNUSED_BYTES = 2**30


@dataclass(eq=False)
class Upload:
    """The states that refer to one uploaded file.

    `states_by_token` is keyed by the `upload` query parameter. `states_by_layout` holds the last
    state for each sheet and set of columns, with the most recent last.
    """

    visitor_id: str
    states_by_token: dict[str, State] = field(default_factory=dict)
    states_by_layout: dict[Hashable, State] = field(default_factory=dict)
    last_used: float = field(default_factory=time.monotonic)


class UploadStore:
    """A thread-safe store of all visitors' uploads."""

    def __init__(self) -> None:
        self._uploads: dict[SourceFile, Upload] = {}
        self._lock = threading.Lock()

    def get_uploads(self, visitor_id: str) -> dict[SourceFile, Upload]:
        with self._lock:
            items = self._uploads.items()
            return {file: upload for file, upload in items if upload.visitor_id == visitor_id}

    def list_training_files(self, visitor_id: str) -> list[SourceFile]:
        """List the visitor's files, except those only ever used as a test file."""
        uploads = self.get_uploads(visitor_id)
        return [file for file, upload in uploads.items() if upload.states_by_layout]

    def save_state(self, visitor_id: str, state: State, layout: Hashable) -> str:
        """Store `state` and its uploaded files, and return the state's token."""
        with self._lock:
            uploads = {
                file: self._uploads.setdefault(file, Upload(visitor_id)) for file in state.uploads
            }
            if training_upload := uploads.get(state.file):
                training_upload.states_by_layout.pop(layout, None)
                training_upload.states_by_layout[layout] = state
            existing_tokens = (
                token
                for upload in uploads.values()
                for token, saved_state in upload.states_by_token.items()
                if saved_state == state
            )
            token = next(existing_tokens, secrets.token_hex(4))
            for upload in uploads.values():
                upload.states_by_token[token] = state
            return token

    def find_state(self, visitor_id: str, token: str) -> State | None:
        uploads = self.get_uploads(visitor_id).values()
        return next(filter(None, (upload.states_by_token.get(token) for upload in uploads)), None)

    def find_history(
        self, visitor_id: str, file: SourceFile
    ) -> tuple[SourceFile, dict[Hashable, State]]:
        """Return the stored file equal to `file` and its states by layout, or `file` and none."""
        for stored_file, upload in self.get_uploads(visitor_id).items():
            if (stored_file.name, stored_file.content) == (file.name, file.content):
                return stored_file, dict(upload.states_by_layout)
        return file, {}

    def remove_file(self, file: SourceFile) -> None:
        with self._lock:
            self._remove_references(file)

    def evict_files(self, in_use: Collection[SourceFile], now: float) -> bool:
        """Evict unused files past their TTL or over the size limit; return whether any were.

        The least recently used files are evicted first.
        """
        with self._lock:
            initial_count, free_bytes = len(self._uploads), MAX_UNUSED_BYTES
            for file, upload in sorted(self._uploads.items(), key=lambda item: -item[1].last_used):
                if file in in_use:
                    upload.last_used = now
                    continue
                free_bytes -= file.byte_count
                if free_bytes < 0 or now - upload.last_used > UPLOAD_TTL_HOURS * 3600:
                    self._remove_references(file)
            return len(self._uploads) < initial_count

    def _remove_references(self, file: SourceFile) -> None:
        """Remove `file` and its states. A state that has it as its test file only loses that."""

        def filter_states(states: dict[Key, State]) -> dict[Key, State]:
            return {
                key: replace(state, test_file=None) if state.test_file is file else state
                for key, state in states.items()
                if state.file is not file
            }

        self._uploads.pop(file, None)
        for other_file, upload in list(self._uploads.items()):
            upload.states_by_token = filter_states(upload.states_by_token)
            upload.states_by_layout = filter_states(upload.states_by_layout)
            if not upload.states_by_token and not upload.states_by_layout:
                del self._uploads[other_file]


UPLOAD_STORE = UploadStore()
_trim_requested = threading.Event()


def request_memory_trim() -> None:
    _trim_requested.set()


def trim_memory_if_requested() -> None:
    """Return freed memory to the operating system, which the allocator does not do by itself.

    A cancelled job references its table until its running fits end, so the trim waits for that.
    """
    if _trim_requested.is_set() and not has_cancelled_threads():
        _trim_requested.clear()
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)

"""Thread-safe suppression of scikit-learn's warnings about small classes.

scikit-learn and pandas swap the process-wide warning filters, and concurrent swaps can restore
the wrong ones. So the first thread to enter saves the user's filters, and the last to exit
restores them.
"""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# Small classes are reported as a finding instead.
_SMALL_CLASS_PATTERN = "The least populated class|The number of unique classes"


class _SharedFilter:
    """A reference-counted `warnings.catch_warnings`."""

    def __init__(self) -> None:
        self._exit_stack = ExitStack()
        self.reset_state()

    def reset_state(self) -> None:
        self._exit_stack.close()
        self._lock, self._reference_count = threading.Lock(), 0

    @contextmanager
    def suppress_warnings(self) -> Iterator[None]:
        """Ignore the warnings about small classes inside the block."""
        with self._lock:
            if not self._reference_count:
                self._exit_stack.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", _SMALL_CLASS_PATTERN)
            self._reference_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._reference_count -= 1
                if not self._reference_count:
                    self._exit_stack.close()


_filter = _SharedFilter()
suppress_small_class_warnings = _filter.suppress_warnings
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_filter.reset_state)

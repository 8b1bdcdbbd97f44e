"""Functions from the current snapshot and a change to the next snapshot. Invalid changes raise."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from core.io.table import Reading, Table, get_column_type
from core.preprocessing.dataset import Dataset
from core.preprocessing.new_rows import encode_new_rows, read_test_table
from core.preprocessing.target import DEFAULT_BINS
from core.preprocessing.values import format_value
from core.utils.validation import SplitlabError, format_error

from .state import SourceFile, State


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A state with the dataset and the test table loaded from it."""

    state: State
    dataset: Dataset
    test_table: Table | None

    @property
    def test_table_name(self) -> str | None:
        table = self.test_table
        if table and table.reading and (member := table.reading.member):
            return f"{member} in {table.name}"
        return table.name if table else None


@dataclass(eq=False)
class RejectedChange(Exception):
    """A change that was not applied.

    For a rejected file, `attempted_state` holds the file and its read options, and `reading` what
    the reader detected, so that the user can retry with other options.
    """

    message: str
    attempted_state: State | None = None
    reading: Reading | None = None
    can_force: bool = False


def get_layout(table: Table) -> Hashable:
    """Return the sheet and column names, the key under which a file's states are saved."""
    return _get_sheet(table), tuple(table.frame.columns)


def load_state(state: State, current: Snapshot | None) -> Snapshot:
    """Load `state`, reusing the tables of `current` where they are unchanged."""
    return _make_snapshot(state, _get_dataset(state, current), current)


def update_state(
    current: Snapshot,
    *,
    target: str | None = None,
    options: Mapping[str, Any] | None = None,
    use_by_column: Mapping[str, bool] | None = None,
    kinds: Mapping[str, str] | None = None,
    edges: str | None = None,
    rare_class: str | None = None,
    reset: bool = False,
) -> Snapshot:
    """Apply a change that keeps the files and their read options."""
    if edges is not None:
        return _set_edges(current, edges)
    if undone := _undo_overrides(current, use_by_column or {}, kinds or {}, options or {}):
        return undone
    state = current.state.reset_options() if reset else current.state
    if target:
        state = state.restrict_to_table(current.dataset.table, target)
    if use_by_column:
        state = state.replace_options(state.dataset_options.get_column_changes(use_by_column))
    if options:
        state = state.reset_class_options() if "bins" in options else state
        state = state.replace_options(options)
    if kinds:
        state = replace(state, kinds={**state.kinds, **kinds})
    if rare_class:
        default_class = replace(state, rare_class=None).get_class_to_vary(current.dataset)
        state = replace(state, rare_class=None if rare_class == default_class else rare_class)
    return _load_edited_state(current, state)


def _set_edges(current: Snapshot, text: str) -> Snapshot:
    """Bin the target at the typed edges. An error describes the text box, not `bins`."""
    try:
        return update_state(current, options={"bins": text.replace(", ", " ").split()})
    except SplitlabError:
        target = current.dataset.table.frame[current.dataset.target]
        raise SplitlabError(
            f"The edges “{text}” are invalid: type numbers from {format_value(target.min())} to "
            f"below {format_value(target.max())}, separated by spaces, that leave no bin empty."
        ) from None


def _undo_overrides(
    current: Snapshot,
    use_by_column: Mapping[str, bool],
    kinds: Mapping[str, str],
    options: Mapping[str, Any],
) -> Snapshot | None:
    """Remove the overrides that an edit touches, if the automatic values are the requested ones."""
    old, bins = current.state, options.get("bins")
    state = old.reset_class_options() if bins in (DEFAULT_BINS, "values") else old
    state = replace(state, kinds={name: old.kinds[name] for name in old.kinds if name not in kinds})
    state = state.replace_options(
        {
            option: [name for name in old.get_option(option) if name not in use_by_column]
            for option in ("keep", "drop")
        }
    )
    if state.has_same_dataset(old):
        return None
    with suppress(SplitlabError):
        snapshot = _load_edited_state(current, state)
        dataset, frame = snapshot.dataset, snapshot.dataset.table.frame
        if (
            all((name in dataset.features) == is_used for name, is_used in use_by_column.items())
            and all(get_column_type(frame[name]) == kinds[name] for name in kinds)
            and bins in (None, DEFAULT_BINS if dataset.edges else "values")
        ):
            return snapshot
    return None


def _load_edited_state(current: Snapshot, state: State) -> Snapshot:
    """Load `state`, without the class options that its dataset no longer supports."""
    target = str(state.target)
    if state.kinds.get(target) != current.state.kinds.get(target):
        state, dataset = _rebuild_dataset(state, state.read_table())
    else:
        dataset = _get_dataset(state, current)
    if dataset is not current.dataset:
        state = state.restrict_to_classes(dataset)
    return _make_snapshot(state, dataset, current)


def set_test_file(current: Snapshot, file: SourceFile | None) -> Snapshot:
    """Load or remove the test file, and reject one that the dataset cannot encode."""
    try:
        snapshot = _make_snapshot(replace(current.state, test_file=file), current.dataset, current)
        if snapshot.test_table:
            encode_new_rows(current.dataset, snapshot.test_table)
    except (SplitlabError, MemoryError) as error:
        raise RejectedChange(f"The second file was not loaded. {format_error(error)}") from None
    return snapshot


def open_file(
    current: Snapshot,
    file: SourceFile,
    history: Mapping[Hashable, State],
    read_options: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Snapshot:
    """Load `file` as the training table; `force` accepts one without usable features.

    `history` holds the file's last state for each layout. Without `read_options`, the most recent
    of those is restored.
    """
    state, table = [State(file), *history.values()][-1], None
    attempted_state = State(file, state.read_options if read_options is None else read_options)
    try:
        if read_options is not None:
            table = _get_table(attempted_state, current)
            state = _restore_state(current, attempted_state, table, history)
        if table is None or state.kinds:
            table = _get_table(state, current)
        has_test_member = state.target is None and not state.test_file and table.test_member
        state, dataset = _rebuild_dataset(state, table)
        if dataset.features or force:
            state = state.restrict_to_classes(dataset)
            # An invalid test file in a zip must not reject its training file.
            with suppress(SplitlabError):
                if has_test_member:
                    return _make_snapshot(replace(state, test_file=file), dataset, current)
            return _make_snapshot(state, dataset, current)
        cause, can_force = dataset.describe_no_features(), True
    except (SplitlabError, MemoryError) as error:
        cause, can_force = format_error(error), False
    outcome = "cannot be read that way" if file is current.state.file else "was not loaded"
    reading = table.reading if table else None
    raise RejectedChange(f"“{file.name}” {outcome}. {cause}", attempted_state, reading, can_force)


def _restore_state(
    current: Snapshot, attempted_state: State, table: Table, history: Mapping[Hashable, State]
) -> State:
    """Return the state saved for the layout of `table`, or else the options that still apply."""
    read_options, saved_state = attempted_state.read_options, history.get(get_layout(table))
    if attempted_state.file is not current.state.file:
        return replace(saved_state or attempted_state, read_options=read_options)
    # Model options belong to the file, not to one sheet.
    model_options = current.state.model_options
    if saved_state:
        return replace(saved_state, read_options=read_options, model_options=model_options)
    if _get_sheet(table) == _get_sheet(current.dataset.table):
        state = replace(current.state, read_options=read_options)
        return state.restrict_to_table(table, state.target)
    test_file = None if current.state.test_file is attempted_state.file else current.state.test_file
    state = replace(attempted_state, model_options=model_options, test_file=test_file)
    return state.reset_class_options()


def _get_sheet(table: Table) -> str | None:
    return table.reading.sheet if table.reading else None


def _get_table(state: State, current: Snapshot | None) -> Table:
    if current and state.has_same_table(current.state):
        return current.dataset.table
    return state.read_table()


def _get_dataset(state: State, current: Snapshot | None) -> Dataset:
    """Reuse the current dataset if possible, because results are cached by its identity."""
    if current and state.has_same_dataset(current.state):
        return current.dataset
    return state.build_dataset(_get_table(state, current))


def _rebuild_dataset(state: State, table: Table) -> tuple[State, Dataset]:
    """Build the dataset of a re-read table, and reset class options that no longer fit it."""
    try:
        return state, state.build_dataset(table)
    except SplitlabError:
        state = state.reset_class_options()
        return state, state.build_dataset(table)


def _make_snapshot(state: State, dataset: Dataset, current: Snapshot | None) -> Snapshot:
    """Validate `state` against `dataset`, and read its test file unless that is already loaded."""
    file = state.test_file
    if current and file is current.state.test_file and dataset.table is current.dataset.table:
        test_table = current.test_table
    else:
        test_table = read_test_table(dataset.table, file.content, file.name) if file else None
    return Snapshot(state.resolve_names(dataset), dataset, test_table)

"""Keyword arguments that bind Streamlit widgets to the workspace's state.

A widget keeps its key while its value equals the state's. After a rejected change, or a change
made elsewhere, it gets a new key: the browser then resets it, and events that still arrive under
the old key are ignored.
"""

import secrets
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from .sessions import release_uploader_files
from .state import DEFAULT_OPTIONS, SourceFile
from .workspace import get_workspace

WidgetKwargs = dict[str, Any]


def track_widget(
    name: str,
    value: object,
    on_change: Callable[[Any], object],
    convert: Callable[[Any], Any] | None = None,
) -> WidgetKwargs:
    """Return the key and callback of a widget that must display `value`.

    `convert` maps the widget's session state to the value that it displays.
    """
    workspace = get_workspace()
    if name not in workspace.widgets or workspace.widgets[name][1] != value:
        workspace.invalidate_widget(name)
        workspace.widgets[name] = f"control-{secrets.token_hex(4)}", value
    key = workspace.widgets[name][0]

    def handle_change() -> None:
        new_value = convert(st.session_state[key]) if convert else st.session_state[key]
        workspace.widgets[name] = key, new_value
        on_change(new_value)

    return {"key": key, "on_change": workspace.register_callback(key, handle_change)}


def bind_value(
    name: str,
    value: Any,
    to_change: Callable[[Any], dict[str, Any]],
    *,
    options: Iterable[Any] | None = None,
    nullable: bool = False,
) -> WidgetKwargs:
    """Bind a widget to `value`; `to_change` maps a new value to `request_change` arguments.

    Pass `options` for a selectbox, radio or multiselect. A `nullable` widget can be cleared.
    """
    workspace = get_workspace()
    kwargs = track_widget(
        name, value, lambda new_value: workspace.request_change(**to_change(new_value))
    )
    # On every run: a widget that the browser mounts late would else report its default, None.
    if nullable and value is not None:
        st.session_state[kwargs["key"]] = value
    if options is None:
        return kwargs | {"value": None if nullable else value}
    options = list(options)
    if isinstance(value, list):
        return kwargs | {"options": options, "default": value}
    # A URL can set a value that the widget does not offer.
    if value not in options and not (nullable and value is None):
        options.append(value)
    return kwargs | {"options": options, "index": None if nullable else options.index(value)}


def bind_option(name: str, *, options: Iterable[Any] | None = None) -> WidgetKwargs:
    """Bind a widget to a field of DatasetOptions or ModelOptions, nullable if its default is."""
    value = get_workspace().state.get_option(name)
    return bind_value(
        name,
        list(value) if isinstance(value, tuple) else value,
        lambda new_value: {"options": {name: new_value}},
        options=options,
        nullable=DEFAULT_OPTIONS[name] is None,
    )


def bind_button(name: str, **change: Any) -> WidgetKwargs:
    """Make a button request `change`. dashboard.js drops the second click of a double click."""
    workspace = get_workspace()
    key = f"action-{workspace.epoch}-{name}"
    on_click = workspace.register_callback(key, lambda: workspace.request_change(**change))
    return {"key": key, "on_click": on_click}


def bind_uploader(name: str, to_change: Callable[[SourceFile], dict[str, Any]]) -> WidgetKwargs:
    """Make a file uploader request a change and then reset, so it never lists an unused file.

    Its key changes only after an upload, so an upload in progress survives any other change.
    """
    workspace, nonce_key = get_workspace(), f"last upload {name}"
    key = f"upload-{name}-{st.session_state.get(nonce_key)}"

    def handle_upload() -> None:
        if isinstance(upload := st.session_state[key], UploadedFile):
            workspace.request_change(**to_change(SourceFile(upload.name, upload.getvalue())))
            st.session_state[nonce_key] = secrets.token_hex(4)
            release_uploader_files()

    return {"key": key, "on_change": handle_upload}


def draw_segmented_control(
    label: str, titles: Mapping[Any, str], *, show_label: bool = False
) -> Any:
    """Draw a segment for each key of `titles`. Return the selected key, by default the first."""
    return st.segmented_control(
        label,
        list(titles),
        default=next(iter(titles)),
        required=True,
        format_func=titles.__getitem__,
        key=label,
        persist_state="session",
        label_visibility="visible" if show_label else "collapsed",
    )


def get_page_state(name: str, owner: object, initial: Any) -> Any:
    """Return a page's mutable state, which resets to `initial` when `owner` changes."""
    return get_workspace().jobs.get_or_compute(f"state {name}", owner, lambda: initial)


def bind_page_value(
    name: str,
    value: object,
    on_change: Callable[[Any], object],
    format_func: Callable[[Any], str] | None = None,
) -> WidgetKwargs:
    """Bind a widget to a `value` of the page's own state.

    The browser stores an option's label, so a value whose label has changed counts as a new value.
    """

    def add_label(option: object) -> tuple[object, str | None]:
        return option, format_func(option) if format_func and option is not None else None

    kwargs = track_widget(name, add_label(value), lambda pair: on_change(pair[0]), add_label)
    if format_func:
        kwargs["format_func"] = get_workspace().register_callback(f"format {name}", format_func)
    if kwargs["key"] not in st.session_state:
        st.session_state[kwargs["key"]] = value
    return kwargs

"""The entry point of Splitlab's dashboard: navigation only."""

from pathlib import Path

import streamlit as st

from pages.common.header import draw_header, draw_missing_upload
from pages.common.server import MIDDLEWARE, manage_lifespan
from pages.common.sessions import attach_workspace
from pages.common.sidebar import draw_sidebar

PAGES_DIRECTORY = Path(__file__).parent / "pages"
PAGE_NAMES = ("verdict", "data", "splits", "trees", "imbalance", "timing", "evidence", "learn")


def main() -> None:
    icon = PAGES_DIRECTORY / "common" / "icon.svg"
    st.set_page_config(page_title="Splitlab", page_icon=icon, layout="wide")
    pages = [
        st.Page(PAGES_DIRECTORY / f"{name}.py", title=name.capitalize()) for name in PAGE_NAMES
    ]
    current_page = st.navigation(pages, position="hidden")
    workspace = attach_workspace()
    stale_page_marker = draw_header(workspace, pages)
    draw_sidebar(workspace)
    if workspace.is_upload_missing:
        draw_missing_upload()
    else:
        current_page.run()
    stale_page_marker.empty()


# With a plain script, a deep link would bypass the navigation and lose the first upload.
app = st.App(main, lifespan=manage_lifespan, middleware=MIDDLEWARE)

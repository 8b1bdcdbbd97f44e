"""The ASGI lifespan and middleware of the dashboard."""

import asyncio
import secrets
import webbrowser
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib import import_module

import pyarrow as pa
import streamlit as st
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartParser
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.status import HTTP_403_FORBIDDEN, WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from core.io.limits import MAX_BYTES
from core.utils.isolation import terminate_workers
from core.utils.parallel import prioritize_short_tasks

from .sessions import VISITOR_COOKIE, expire_sessions, stop_all_jobs
from .uploads import trim_memory_if_requested


async def _run_cleanup_loop() -> None:
    while True:
        await asyncio.sleep(1)
        expire_sessions()
        await asyncio.to_thread(trim_memory_if_requested)


def _get_server_url() -> str:
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    host, port = st.get_option("browser.serverAddress"), st.get_option("server.port")
    return f"{scheme}://{host}:{port}/{st.get_option('server.baseUrlPath').strip('/')}"


@asynccontextmanager
async def manage_lifespan(_: object) -> AsyncIterator[None]:
    """Configure the process and open the browser on startup, and stop all jobs on shutdown."""
    # Starlette would spool any upload over 1 MB to a temporary file.
    MultiPartParser.spool_max_size = 2 * MAX_BYTES
    # Arrow's own allocator retains memory that other threads have freed.
    pa.set_memory_pool(pa.system_memory_pool())
    prioritize_short_tasks()
    # These imports are slow, so they run before the first request.
    import_module("sklearn.tree")
    import_module("sklearn.model_selection")
    cleanup_task = asyncio.create_task(_run_cleanup_loop())
    url = _get_server_url()
    print(f"Splitlab is at {url} (Ctrl+C stops it)", flush=True)
    if not st.get_option("server.headless"):
        asyncio.get_running_loop().call_later(0.5, webbrowser.open, url)
    yield
    cleanup_task.cancel()
    stop_all_jobs()
    terminate_workers()


async def _handle_request(
    request: Request, call_next: Callable[[Request], Awaitable[Response]]
) -> Response:
    """Redirect /verdict to the root; otherwise set the image policy and the visitor cookie."""
    # Streamlit serves the default page only at the root.
    if request.url.path.endswith("/verdict"):
        return RedirectResponse(f"./?{request.url.query}".removesuffix("?"))
    response = await call_next(request)
    # Defence in depth, in case a column name is ever rendered as a Markdown image.
    response.headers["Content-Security-Policy"] = "img-src 'self' data: blob:"
    if VISITOR_COOKIE not in request.cookies and "text/html" in request.headers.get("accept", ""):
        response.set_cookie(VISITOR_COOKIE, secrets.token_urlsafe(), httponly=True, samesite="lax")
    return response


def _reject_cross_origin(app: ASGIApp) -> ASGIApp:
    """Wrap `app` so that it rejects cross-origin requests.

    Streamlit's own origin check would ask an external service for this machine's IP address.
    """

    async def check_origin(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_origin_allowed(Headers(scope=scope)):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose(WS_1008_POLICY_VIOLATION)(scope, receive, send)
        else:
            await Response(status_code=HTTP_403_FORBIDDEN)(scope, receive, send)

    return check_origin


def _is_origin_allowed(headers: Headers) -> bool:
    """Allow the same origin, and `server.corsAllowedOrigins` for a proxy that rewrites Host."""
    origin, host = headers.get("origin"), headers.get("host")
    same_origins = (None, f"http://{host}", f"https://{host}")
    return origin in (*same_origins, *st.get_option("server.corsAllowedOrigins"))


MIDDLEWARE = [
    Middleware(_reject_cross_origin),
    Middleware(BaseHTTPMiddleware, dispatch=_handle_request),
]

"""Serves a feed's page, in a thread of its own, to this machine's browsers only."""

import asyncio
import socket
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol
from urllib.parse import urlsplit

import uvloop
from aiohttp import web
from aiohttp.typedefs import Handler

from boltzgrid.dashboard.feed import Feed
from boltzgrid.dashboard.page import dashboard_page
from boltzgrid.errors import InputError

#: Any other name may be a stranger's, pointed at this machine. The port is free, for tunnels and Compose.
_OWN_NAMES = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_POLL_S = 0.1


class Controls(Protocol):
    #: The kinds of event that the page may offer.
    kinds: Collection[str]

    def act(self, action: bytes) -> str:
        """Carry out an action, given as JSON, and say what will happen, or raise InputError. It may block."""

    def stop(self) -> None: ...


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise InputError(f"--port: {port} is no port; choose one from 1024 to 65535")
    try:
        return socket.create_server((host, port))
    except OSError as error:
        raise InputError(f"the dashboard cannot listen: {error.strerror}; choose another port") from None


@contextmanager
def serve(
    browsers: socket.socket,
    feed: Feed,
    controls: Controls | None = None,
    metrics: Callable[[], bytes] | None = None,
) -> Iterator[str]:
    """Serve at the socket `browsers`, and print and give the address. With no controls, it only shows.

    `metrics` gives the text of /metrics, in Prometheus's format. It is called in the server's thread.
    """
    host, port = browsers.getsockname()
    url = f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}/"
    runner = web.AppRunner(_application(feed, controls, metrics), access_log=None, shutdown_timeout=0.5)
    loop = uvloop.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="dashboard", daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, browsers).start(), loop).result()
        print(f"Dashboard: {url}", file=sys.stderr, flush=True)
        yield url
    finally:
        if not feed.ending:
            feed.end(["The run has ended; the terminal says why."])
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _application(
    feed: Feed, controls: Controls | None, metrics: Callable[[], bytes] | None
) -> web.Application:
    html = dashboard_page(feed.grid, None if controls is None else controls.kinds)

    async def page(request: web.Request) -> web.Response:
        return web.Response(body=html, content_type="text/html", charset="utf-8", headers=_HEADERS)

    async def frames(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers=_HEADERS | {"Content-Type": "text/event-stream"})
        position, state = 0, b""
        with suppress(ConnectionError):
            await response.prepare(request)
            while request.transport is not None:
                ending = feed.ending  # Read first, so that all before it gets sent.
                samples, position = feed.read(position)
                if samples:
                    await response.write(samples)
                elif state is not feed.state:
                    await response.write(state := feed.state)
                elif ending:
                    await response.write(ending)
                    break
                else:
                    await asyncio.sleep(_POLL_S)
        return response

    application = web.Application(middlewares=[_only_own_page], client_max_size=4096)
    application.add_routes([web.get("/", page), web.get("/frames", frames, allow_head=False)])
    if controls is not None:
        application.add_routes(_control_routes(controls))
    if metrics is not None:

        async def scrape(request: web.Request) -> web.Response:
            return web.Response(body=metrics(), headers=_HEADERS | {"Content-Type": _METRICS_TYPE})

        application.add_routes([web.get("/metrics", scrape)])
    return application


def _control_routes(controls: Controls) -> list[web.RouteDef]:
    async def act(request: web.Request) -> web.Response:
        try:
            return web.json_response({"done": await asyncio.to_thread(controls.act, await request.read())})
        except InputError as error:
            # The request was in order, and a browser would log any other status as a fault of the page.
            return web.json_response({"refused": str(error)})

    async def stop(request: web.Request) -> web.Response:
        controls.stop()
        return web.json_response({"done": "stopping"})

    return [web.post("/act", act), web.post("/stop", stop)]


@web.middleware
async def _only_own_page(request: web.Request, handler: Handler) -> web.StreamResponse:
    host, name = request.headers.get("Host", ""), None
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname
    if name not in _OWN_NAMES or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise web.HTTPForbidden(text="Open the dashboard as 127.0.0.1 or localhost.")
    # Another site's form cannot send this type, and its scripts must ask first.
    if request.method == "POST" and request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send application/json.")
    return await handler(request)

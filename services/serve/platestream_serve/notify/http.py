"""HTTP with one deadline for the whole request, from the name's look-up to the reply's end."""

import asyncio
import ssl
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

import anyio
import httpx

from platestream_serve.notify.failures import NotDelivered, Refused, Unanswered, not_connected
from platestream_shared.definitions import Request

MAX_REPLY_BYTES = 4096
PASSING = (408, 425, 429)
ADVICE = {
    401: "; check its user name and password, and whether it wants a digest login",
    403: "; check what its user may do",
    404: "; check the path in its address",
}
CONNECTING_SHARE = 0.6
"""Of the deadline. A request that could not connect can safely be sent again."""


def within[Outcome](seconds: float, work: Coroutine[Any, Any, Outcome]) -> Outcome:
    """Only a coroutine can be cut off wherever it is waiting. Its tidying up is not awaited."""
    outcome = asyncio.run_coroutine_threadsafe(work, _loop())
    try:
        return outcome.result(seconds)
    except TimeoutError:
        outcome.cancel()
        raise Unanswered(f"it has not answered within {seconds:g} s") from None


def send(request: Request, *, read_reply: bool = False, **parts: Any) -> bytes:
    """`parts` are httpx's arguments, in place of the request's own. Returns the reply's start."""
    own: dict[str, Any] = {"url": request.url.get_secret_value()}
    headers = httpx.Headers({"Accept-Encoding": "identity"})
    if request.body:
        own["content"] = request.body.get_secret_value()
        headers["Content-Type"] = content_type(request)
    headers.update({name: value.get_secret_value() for name, value in request.headers.items()})
    parts = own | parts | {"headers": headers}
    has_body = parts.keys() & {"content", "data", "files"}
    parts["method"] = request.method or ("POST" if has_body else "GET")
    try:
        return within(request.timeout, _exchange(request, parts, read_reply))
    except httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError:
        raise Refused("its address or its headers cannot be sent") from None
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        raise not_connected(error) from None
    except httpx.HTTPError:
        raise Unanswered("it has broken off its answer") from None


def content_type(request: Request) -> str:
    """As given, or else by the look of the body."""
    given = [value for name, value in request.headers.items() if name.lower() == "content-type"]
    start = request.body.get_secret_value().lstrip()[:1] if request.body else ""
    guess = {"{": "application/json", "<": "application/xml"}.get(
        start, "text/plain; charset=utf-8"
    )
    return given[0].get_secret_value() if given else guess


def prepare() -> None:
    """Load now what the first request would otherwise wait for."""
    _client(verify=True, seconds=1)
    within(30, anyio.sleep(0))


async def _exchange(request: Request, parts: dict[str, Any], read_reply: bool) -> bytes:
    # A client of its own: no kept connection has gone stale, and no cookie crosses over.
    async with (
        _client(verify=request.verify, seconds=request.timeout) as client,
        client.stream(auth=_login(request), **parts) as reply,
    ):
        if not reply.is_success:
            passing = reply.is_server_error or reply.status_code in PASSING
            words = f"it answers {reply.status_code}{ADVICE.get(reply.status_code, '')}"
            raise NotDelivered(words) if passing else Refused(words)
        body = b""
        if read_reply:
            async for chunk in reply.aiter_raw():
                if len(body := body + chunk) >= MAX_REPLY_BYTES:
                    break
        return body[:MAX_REPLY_BYTES]


def _client(*, verify: bool, seconds: float) -> httpx.AsyncClient:
    timeout = httpx.Timeout(None, connect=CONNECTING_SHARE * seconds)
    return httpx.AsyncClient(verify=_trust(verify), timeout=timeout)


def _login(request: Request) -> httpx.Auth | None:
    address = urlsplit(request.url.get_secret_value())
    user, password = unquote(address.username or ""), unquote(address.password or "")
    if request.username:
        user = request.username
        password = request.password.get_secret_value() if request.password else ""
    if not user:
        return None
    return (httpx.DigestAuth if request.auth == "digest" else httpx.BasicAuth)(user, password)


@cache
def _trust(verify: bool) -> ssl.SSLContext:
    return httpx.create_ssl_context(verify)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # Names are looked up on these, and a gate's must not queue behind those of dead receivers.
    loop.set_default_executor(ThreadPoolExecutor(256))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop

"""Every request passes here before a byte of its body is read: origin, caller, and limits."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import ip_address

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from platestream_serve.api.credentials import address_of, identify, token_in
from platestream_serve.api.routes import Policies, Policy
from platestream_serve.site.authenticator import Authenticator
from platestream_serve.site.permissions import Caller, Forbidden, Permission
from platestream_serve.site.rate_limits import RateLimit, RateLimited
from platestream_shared.config import Config
from platestream_shared.errors import PlatestreamError

MAX_BYTES_UNDER_WAY = 2000 * 10**6
STALL_SECONDS, MIN_BYTES_A_SECOND = 30.0, 1000
"""A body may pause this long, and after that much time must have kept up this rate."""
_TOKEN_IN_PATH = re.compile(r"/t/([^/]+)(/.*)")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class RequestChecks:
    def __init__(
        self,
        app: ASGIApp,
        policies: Policies,
        authenticator: Authenticator,
        config: Config,
        refusal: Callable[[Request, Exception], Awaitable[Response]],
    ) -> None:
        self.app, self.policies, self.authenticator, self.refusal = (
            app,
            policies,
            authenticator,
            refusal,
        )
        self._open_networks = config.upload_from
        self._uploads = RateLimit.per_second(config.upload_rate)
        self._bytes_under_way = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        try:
            policy = await self._admit(request)
        except (HTTPException, PlatestreamError) as error:
            refusal = await self.refusal(request, error)
            return await refusal(scope, receive, send_safely)
        received = 0
        complete = False
        started = time.monotonic()

        async def receive_limited() -> Message:
            nonlocal received, complete
            if complete:  # what follows a body is only the news of a disconnection
                return await receive()
            credit = started + received / MIN_BYTES_A_SECOND - time.monotonic()
            message = await _within(STALL_SECONDS + min(0, credit), receive)
            size = len(message.get("body", b""))
            complete = not message.get("more_body")
            received += size
            self._bytes_under_way += size
            if received > policy.max_bytes:
                raise _too_large(policy)
            if size and self._bytes_under_way > MAX_BYTES_UNDER_WAY:
                raise HTTPException(429, "too many uploads are under way", {"Retry-After": "2"})
            return message

        try:
            await self.app(scope, receive_limited, send_safely)
        finally:
            self._bytes_under_way -= received

    async def _admit(self, request: Request) -> Policy:
        token_in_path = None
        if match := _TOKEN_IN_PATH.fullmatch(request.scope["path"]):
            token_in_path, request.scope["path"] = match.groups()
        policy = self.policies.for_request(request.scope)
        permission = policy.permission if policy else Permission.SIGNED_IN
        only_looks = permission == Permission.PUBLIC and request.method in ("GET", "HEAD")
        if not only_looks and _is_from_another_site(request):
            raise Forbidden("requests from other sites are refused")
        if permission != Permission.PUBLIC:
            caller = await self._caller(request, token_in_path or token_in(request), permission)
            request.state.caller = caller
            if token_in_path and (caller.role, permission) != ("upload", Permission.READ_PHOTOS):
                raise Forbidden("only an upload token may stand in the address")
            if not caller.may(permission):
                raise Forbidden(_lacking(caller))
            if permission == Permission.READ_PHOTOS and not self._uploads.spend(repr(caller)):
                raise RateLimited("more uploads a second than upload_rate allows")
        if policy is None:
            if methods := self.policies.methods_for(request.scope):
                raise HTTPException(405, headers={"Allow": ", ".join(sorted(methods))})
            raise HTTPException(404, "there is nothing at this address")
        if int(request.headers.get("content-length", 0)) > policy.max_bytes:
            raise _too_large(policy)
        return policy

    async def _caller(self, request: Request, token: str | None, needed: Permission) -> Caller:
        for_programs = request.scope["path"].startswith("/v1/")
        if needed == Permission.READ_PHOTOS and for_programs and self._may_upload_freely(request):
            return Caller(address_of(request), "upload")
        if token and self.authenticator.is_admin(token):  # it needs no database, and so no thread
            caller = self.authenticator.by_token(token, address_of(request))
        else:
            caller = await run_in_threadpool(identify, self.authenticator, request, token)
        if caller is None:
            raise HTTPException(401, "a valid token is needed", {"WWW-Authenticate": "Bearer"})
        return caller

    def _may_upload_freely(self, request: Request) -> bool:
        """Not through a proxy, whose address stands for everyone behind it."""
        if self._open_networks and not any(name in request.headers for name in _PROXY_HEADERS):
            with suppress(ValueError):
                address = ip_address(address_of(request).removeprefix("::ffff:"))
                return any(address in network for network in self._open_networks)
        return False


def _is_from_another_site(request: Request) -> bool:
    """Ports of one host are one site to a cookie, so SameSite alone is not enough."""
    headers = request.headers
    follows_a_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    if follows_a_link and not request.scope["path"].startswith("/v1/"):
        return False
    if relation := headers.get("sec-fetch-site"):
        return relation not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


async def _within(seconds: float, receive: Receive) -> Message:
    try:
        async with asyncio.timeout(seconds):
            return await receive()
    except TimeoutError:
        raise HTTPException(408, "the upload has stalled", {"Connection": "close"}) from None


def _lacking(caller: Caller) -> str:
    if caller.user_id is None:
        return f"this token is {caller.role}-only"
    if caller.role == "admin":
        return "this is only for an admin of all sites"
    return f"a {caller.role} may not do this: ask an admin"


def _too_large(policy: Policy) -> HTTPException:
    return HTTPException(413, f"the request is larger than the limit of {policy.max_bytes:,} bytes")

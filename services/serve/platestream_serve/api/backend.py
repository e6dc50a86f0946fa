"""What the routes work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Path, Request

from platestream_serve.api.live import LiveFeed
from platestream_serve.api.photo_requests import PhotoRequests
from platestream_serve.site.authenticator import Authenticator
from platestream_serve.site.definitions import Layouts
from platestream_serve.site.monitor import Monitor
from platestream_serve.site.permissions import Caller
from platestream_shared.errors import NotFound
from platestream_shared.messages import Options
from platestream_shared.results import Plate
from platestream_shared.streams.broker import Broker


@dataclass(frozen=True)
class Recognition:
    """What the reading services know. It is handed in, because no service imports another."""

    is_region: Callable[[str], bool]
    explain: Callable[[str, bytes, str | None], str]
    """From a name, a picture and a region to a page."""
    tree: Callable[[], dict[str, Any]]
    describe: Callable[[bytes, list[Plate]], None]
    """Fills in the descriptions of a picture's plates."""


class Backend:
    def __init__(
        self,
        broker: Broker,
        layouts: Layouts,
        options: Options,
        admin_token: str,
        recognition: Recognition,
    ) -> None:
        assert layouts.database
        self.broker, self.database, self.layouts = broker, layouts.database, layouts
        self.options, self.recognition = options, recognition
        self.authenticator = Authenticator(self.database, admin_token)
        self.monitor = Monitor(broker, self.database, layouts)
        self.photos = PhotoRequests(broker)
        self.live = LiveFeed(broker)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


CurrentBackend = Annotated[Backend, Depends(_backend)]
CurrentCaller = Annotated[Caller, Depends(_caller)]
Number = Annotated[int, Path(ge=0, lt=2**53)]
PassId = Annotated[str, Path(pattern=r"^[0-9a-z]{1,64}$")]


def found[Value](value: Value | None, what: str) -> Value:
    if value is None:
        raise NotFound(what)
    return value

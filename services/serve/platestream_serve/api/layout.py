"""Routes for sites, cameras, gates, alerts and webhooks, and for notices that were given up."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Path, Query

from platestream_serve.access.open_requests import open_by_hand
from platestream_serve.api.backend import Backend, CurrentBackend, CurrentCaller, found
from platestream_serve.api.routes import needs
from platestream_serve.db import locks
from platestream_serve.history import outbox
from platestream_serve.history.records import Page, one_page
from platestream_serve.history.trial_notice import send_trial
from platestream_serve.site import audit, definitions
from platestream_serve.site.definitions import SiteRules
from platestream_serve.site.layout import KINDS, Kind, Layout
from platestream_serve.site.permissions import Caller, Permission
from platestream_shared.errors import InputError

router = APIRouter(prefix="/v1", tags=["site"])

InPath = Annotated[str, Path(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]+$")]
READ_ONLY = ("in_file", "health", "frame_age_seconds")
TargetName = Annotated[str | None, Query(max_length=120, pattern=r"^[^\x00-\x1f]+$")]


def shown(layout: Layout, kind: Kind, name: str) -> dict[str, Any]:
    """Secrets are masked. It can be edited and given back as it is."""
    item: dict[str, Any] = getattr(layout, kind)[name].model_dump(mode="json")
    return item | {"in_file": layout.in_file(kind, name)}


@router.post("/gates/{name:path}/open")
@needs(Permission.OPERATE)
def open_gate(backend: CurrentBackend, caller: CurrentCaller, name: InPath) -> dict[str, str]:
    """Answers once the relay has. It is never carried out later."""
    # For the admin token, a known gate opens even without the database.
    if caller.sites is not None or name not in backend.layouts.latest.gates:
        found(backend.layouts.current().seen_by(caller, "gates").get(name), "gate")
    if problem := open_by_hand(backend.broker, name, caller.name):
        raise HTTPException(424, f"the relay has failed: {problem}")
    return {"outcome": "opened"}


@router.post("/alerts/{name:path}/test")
@needs(Permission.CONFIGURE)
def test_alert(backend: CurrentBackend, caller: CurrentCaller, name: InPath) -> dict[str, str]:
    """Sends a test message the way that alerts go, and answers once it has been delivered."""
    layout = backend.layouts.current()
    caller.must_own(layout.sites_of(found(layout.seen_by(caller, "alerts").get(name), "alert")))
    if problem := send_trial(backend.database, caller, name):
        raise HTTPException(424, f"the test was not delivered: {problem}")
    return {"outcome": "delivered"}


@router.patch("/sites/{name:path}")
@needs(Permission.MANAGE)
def set_site_rules(
    backend: CurrentBackend, caller: CurrentCaller, name: InPath, rules: SiteRules
) -> dict[str, Any]:
    """Changes the given fields. This much of a site is a manager's."""
    layout = backend.layouts.current()
    found(name if name in layout.sites_seen_by(caller) else None, "site")
    given = layout.site(name).model_dump(mode="json") | rules.model_dump(exclude_unset=True)
    return put_definition(backend, caller, "sites", given)


@router.get("/notices/given-up")
@needs(Permission.REPORT)
def given_up(
    backend: CurrentBackend,
    caller: CurrentCaller,
    after: Annotated[int, Query(ge=0, le=2**53)] = 2**53,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Page[outbox.GivenUp]:
    """Newest first. They are of all sites, so a caller who is limited to some sees none."""
    with backend.database.reading() as connection:
        items = outbox.given_up(connection, after, limit + 1) if caller.sites is None else []
    items, rest = one_page(items, limit, lambda notice: notice.id)
    return Page[outbox.GivenUp](items=items, next=rest)


@router.post("/notices/given-up/retry")
@needs(Permission.ADMINISTER)
def retry_given_up(
    backend: CurrentBackend, caller: CurrentCaller, target: TargetName = None
) -> dict[str, int]:
    return _settle(backend, caller, target, retry=True)


@router.delete("/notices/given-up")
@needs(Permission.ADMINISTER)
def delete_given_up(
    backend: CurrentBackend, caller: CurrentCaller, target: TargetName = None
) -> dict[str, int]:
    return _settle(backend, caller, target, retry=False)


def _settle(backend: Backend, caller: Caller, target: str | None, *, retry: bool) -> dict[str, int]:
    with backend.database.writing(locks.NONE) as connection:
        count = outbox.settle_given_up(connection, target, retry=retry)
        action = "retry notices" if retry else "delete notices"
        audit.record(connection, caller.name, action, target=target, notices=count)
    return {"notices": count}


def put_definition(
    backend: Backend, caller: Caller, kind: Kind, given: dict[str, Any], *, new: bool = False
) -> dict[str, Any]:
    own = {field: value for field, value in given.items() if field not in READ_ONLY}
    with backend.database.writing(locks.DEFINITIONS) as connection:
        layout = backend.layouts.current(connection)
        item = definitions.put(connection, layout, caller, kind, own, new=new)
        if (region := getattr(item, "region", None)) and not backend.recognition.is_region(region):
            raise InputError("region: there is no such region")
    return shown(Layout(layout.config, {kind: [item]}), kind, item.name)


def delete_definition(backend: Backend, caller: Caller, kind: Kind, name: str) -> None:
    with backend.database.writing(locks.DEFINITIONS) as connection:
        definitions.remove(connection, backend.layouts.current(connection), caller, kind, name)


def _add_routes(kind: Kind) -> None:
    one = kind.removesuffix("s")
    fields = ", ".join(f"`{field}`" for field in KINDS[kind].model_fields)

    @needs(Permission.VIEW)
    def every(backend: CurrentBackend, caller: CurrentCaller) -> list[dict[str, Any]]:
        layout = backend.layouts.current()
        return [shown(layout, kind, name) for name in layout.seen_by(caller, kind)]

    @needs(Permission.CONFIGURE)
    def put(
        backend: CurrentBackend,
        caller: CurrentCaller,
        name: InPath,
        given: Annotated[dict[str, Any], Body()],
    ) -> dict[str, Any]:
        if given.get("name", name) != name:
            raise InputError("name: it differs from the one in the address")
        return put_definition(backend, caller, kind, given | {"name": name})

    @needs(Permission.CONFIGURE)
    def remove(backend: CurrentBackend, caller: CurrentCaller, name: InPath) -> None:
        delete_definition(backend, caller, kind, name)

    if kind != "cameras":  # theirs has their health too
        router.add_api_route(f"/{kind}", every, name=f"all {kind}")
    path, words = f"/{kind}/{{name:path}}", f"Add or replace one, as in the site file: {fields}."
    router.add_api_route(path, put, methods=["PUT"], name=f"set {one}", description=words)
    router.add_api_route(path, remove, methods=["DELETE"], name=f"delete {one}", status_code=204)


for _kind in KINDS:
    _add_routes(_kind)

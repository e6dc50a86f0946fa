"""The guard's screen, and the alarms."""

import time
from dataclasses import dataclass

from fastapi import APIRouter, Response

from platestream_serve.access import waiting
from platestream_serve.access.visitors import Admission
from platestream_serve.access.waiting import AtTheGate
from platestream_serve.api import gatehouse, layout
from platestream_serve.api.backend import PassId
from platestream_serve.api.gatehouse import Acknowledgement
from platestream_serve.api.routes import needs
from platestream_serve.console.view import CurrentView, View
from platestream_serve.history import alarms, visits
from platestream_serve.history.search import Search
from platestream_serve.site.permissions import Permission
from platestream_shared.counting import counted
from platestream_shared.definitions import Camera
from platestream_shared.errors import Conflict
from platestream_shared.health import CameraHealth

router = APIRouter(include_in_schema=False)

LANES_A_PAGE, LATEST_PASSES, ALARMS_A_PAGE = 12, 5, 100
PICTURE_SECONDS = 1


@dataclass(frozen=True)
class ShownLane:
    camera: Camera
    health: CameraHealth | None
    gates: list[str]
    at_the_gate: AtTheGate | None


def picture_tick() -> int:
    """In a live picture's address, it makes the browser fetch a new one."""
    return int(time.time() / PICTURE_SECONDS)


def health_of(view: View) -> dict[str, CameraHealth]:
    return {camera.name: camera for camera in view.pipeline.cameras} if view.pipeline else {}


@router.get("/")
@needs(Permission.VIEW)
def lanes(view: CurrentView, start: int = 0) -> Response:
    backend = view.backend
    site = view.text("site")
    sites = [site] if site in view.sites else view.sites
    gates = view.layout.seen_by(view.caller, "gates").values()
    gated = {name for gate in gates for name in gate.cameras}
    cameras = [camera for camera in view.layout.cameras.values() if camera.site in sites]
    cameras.sort(key=lambda camera: camera.name not in gated)
    start = max(0, start)
    health = health_of(view)
    shown = []
    for camera in cameras[start : start + LANES_A_PAGE]:
        lane = waiting.lane_of(backend.broker, camera) if view.pipeline else None
        with backend.database.reading() as connection:
            vehicle = waiting.vehicle_at(connection, camera, lane)
        own = [gate.name for gate in gates if camera.name in gate.cameras]
        shown.append(ShownLane(camera, health.get(camera.name), own, vehicle))
    with backend.database.reading() as connection:
        latest = Search(limit=LATEST_PASSES, site=site if site in view.sites else None)
        return view.page(
            "lanes.html",
            lanes=shown,
            start=start,
            step=LANES_A_PAGE,
            total=len(cameras),
            other_gates=[gate.name for gate in gates if not gate.cameras],
            failing=alarms.failing_gates(connection),
            occupancy={
                name: count
                for name, count in visits.occupancy_by_site(connection, view.layout).items()
                if name in sites
            },
            latest=latest.run(connection, view.layout, view.caller).items,
            tick=picture_tick(),
        )


@router.post("/gates/open")
@needs(Permission.OPERATE)
def open_gate(view: CurrentView) -> Response:
    layout.open_gate(view.backend, view.caller, gate := view.text("gate"))
    return view.done(f"The relay of {gate} has taken the command to open.")


@router.post("/passes/{id}/admit")
@needs(Permission.OPERATE)
def admit(view: CurrentView, id: PassId) -> Response:
    admission = view.parse(Admission)
    admitted = gatehouse.admit(view.backend, view.caller, id, admission)
    words = f"{admission.text.upper()} is on the list {admitted.list} until midnight"
    if admitted.problem:
        raise Conflict(f"{words}, but the relay has failed: {admitted.problem}")
    if admitted.opened:
        return view.done(f"{words}, and {admission.gate} has opened.")
    return view.done(f"{words}. If the vehicle still waits at a shut gate, press Open.")


@router.get("/alarms")
@needs(Permission.VIEW)
def alarms_page(view: CurrentView) -> Response:
    with view.backend.database.reading() as connection:
        past = alarms.acknowledged(connection, view.caller, ALARMS_A_PAGE)
    waiting_now = gatehouse.waiting_alarms(view.backend, view.caller, ALARMS_A_PAGE)
    return view.page("alarms.html", waiting=waiting_now, past=past)


@router.post("/alarms/acknowledge")
@needs(Permission.OPERATE)
def acknowledge(view: CurrentView) -> Response:
    done = gatehouse.acknowledge(view.backend, view.caller, view.parse(Acknowledgement))
    if not done["acknowledged"]:
        return view.done("That has been acknowledged already, or has happened again since.")
    return view.done(f"{counted(done['acknowledged'], 'alarm')} acknowledged.")

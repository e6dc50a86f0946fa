"""The installer's pages: sites, cameras, gates, alerts and webhooks."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from fastapi import APIRouter, Response

from platestream_serve.api import layout, system
from platestream_serve.api.backend import found
from platestream_serve.api.routes import needs
from platestream_serve.console.definition_forms import FORMS, SITE_RULES
from platestream_serve.console.fields import Definition, Form
from platestream_serve.console.lanes import health_of, picture_tick
from platestream_serve.console.templating import address
from platestream_serve.console.view import CurrentView, View
from platestream_serve.history import alarms, retention
from platestream_serve.site.definitions import MASK, SiteRules
from platestream_serve.site.layout import KINDS, Kind
from platestream_serve.site.permissions import Permission
from platestream_shared.counting import counted
from platestream_shared.definitions import Camera, Site
from platestream_shared.errors import Conflict, InputError, SetupError, explained

router = APIRouter(include_in_schema=False)

CAMERAS_A_PAGE, MAX_FORM_BYTES = 24, 1_000_000
_RULES = Form("", SITE_RULES)


def _items(view: View, kind: Kind) -> dict[str, Any]:
    if kind == "sites":  # with those that only a camera names
        return {name: view.layout.site(name) for name in view.sites}
    return view.layout.seen_by(view.caller, kind)


def _as_shown(view: View, kind: Kind, name: str) -> Definition:
    """With its secrets masked. Without a name, a new one's defaults."""
    if name:
        item = found(_items(view, kind).get(name), kind.removesuffix("s"))
    else:
        item = KINDS[kind].model_construct(name="")
        if isinstance(item, Camera) and view.sites and item.site not in view.sites:
            item.site = view.sites[0]
    shown: Definition = item.model_dump(mode="json")
    return shown


def host_of(camera: Camera) -> str:
    """No more of the address than this: some makes take the password in the path."""
    if not camera.is_path:
        with suppress(ValueError):
            parts = urlsplit(camera.source.get_secret_value())
            if "@" not in parts.path + parts.query + parts.fragment and parts.hostname:
                return f"{parts.scheme}://{parts.hostname}{f':{parts.port}' if parts.port else ''}"
    return ""


def _put_login_into(holder: Definition, key: str) -> None:
    """A name and a password have fields of their own, so that nobody need escape an @."""
    login, password = holder.pop("login", ""), holder.pop("password", "")
    if not (login or password):
        return
    if holder.get(key, MASK) == MASK:
        raise InputError("to change the user name or the password, give the address again too")
    scheme, _, rest = holder[key].partition("://")
    if "@" in rest.partition("/")[0]:
        raise InputError("give the user name and the password once: in their fields")
    holder[key] = f"{scheme}://{quote(login, safe='')}:{quote(password, safe='')}@{rest}"


def _losses(view: View, site: Site) -> str:
    """What its retention would delete, in words. Empty if nothing."""
    with view.backend.database.reading() as connection:
        passes, pictures = retention.newly_expired(connection, view.layout, site)
    parts = [counted(passes, "pass", "passes")] if passes else []
    parts += [f"the pictures of {counted(pictures, 'pass', 'passes')}"] if pictures else []
    return " and ".join(parts)


def _check_losses_are_meant(view: View, given: Definition) -> None:
    with explained("site"):
        site = Site.model_validate(given)
    view.caller.must_own([site.name])
    if (losses := _losses(view, site)) and not view.text("losses_meant"):
        raise Conflict(f"that deletes {losses}, for good: tick “Delete them” and save again")


@router.get("/cameras")
@needs(Permission.VIEW)
def cameras(view: CurrentView, start: int = 0) -> Response:
    every = list(_items(view, "cameras").values())
    start = max(0, start)
    shown = every[start : start + CAMERAS_A_PAGE]
    return view.page(
        "cameras.html",
        cameras=shown,
        quality={c.name: system.camera_quality(view.backend, view.caller, c.name) for c in shown},
        health=health_of(view),
        tick=picture_tick(),
        start=start,
        step=CAMERAS_A_PAGE,
        total=len(every),
    )


@router.get("/sites")
@needs(Permission.MANAGE)
def sites(view: CurrentView) -> Response:
    return view.page("sites.html", sites=_items(view, "sites").values(), form=FORMS["sites"])


@router.get("/sites/rules")
@needs(Permission.MANAGE)
def site_rules(view: CurrentView, name: str) -> Response:
    definition = _as_shown(view, "sites", found(name or None, "site"))
    return view.page("site_rules.html", name=name, definition=definition, form=_RULES)


@router.post("/sites/rules")
@needs(Permission.MANAGE)
def set_site_rules(view: CurrentView, name: str) -> Response:
    try:
        with explained("site"):
            rules = SiteRules.model_validate(_RULES.read(view, {}))
        layout.set_site_rules(view.backend, view.caller, name, SiteRules(**dict(rules)))
    except SetupError as error:
        raise InputError(_RULES.in_its_words(str(error))) from None
    return view.done(f"The rules of {name} are saved.", "/sites")


@router.post("/alerts/test")
@needs(Permission.CONFIGURE)
def test_alert(view: CurrentView) -> Response:
    layout.test_alert(view.backend, view.caller, name := view.text("name"))
    return view.done(f"A test of {name} was delivered. Check that it has arrived.")


def _add_routes(kind: Kind) -> None:
    one = kind.removesuffix("s")
    form = FORMS[kind]

    @needs(Permission.CONFIGURE)
    def every(view: CurrentView) -> Response:
        with view.backend.database.reading() as connection:
            failing = alarms.failing_gates(connection)
        page = {"kind": kind, "one": one, "form": form, "failing": failing}
        return view.page("definitions.html", 200, items=_items(view, kind).values(), **page)

    @needs(Permission.CONFIGURE)
    def edit(view: CurrentView, name: str = "") -> Response:
        definition = _as_shown(view, kind, name)
        page: dict[str, Any] = {"kind": kind, "one": one, "name": name, "form": form}
        if kind == "cameras" and name:
            camera = view.layout.cameras[name]
            page |= {
                "camera": camera,
                "host": host_of(camera),
                "health": health_of(view).get(name),
                "quality": system.camera_quality(view.backend, view.caller, name),
                "gated": any(name in gate.cameras for gate in view.layout.gates.values()),
                "tick": picture_tick(),
            }
        return view.page("definition.html", definition=definition, **page)

    @needs(Permission.CONFIGURE, MAX_FORM_BYTES)
    def save(view: CurrentView, name: str = "") -> Response:
        given = form.read(view, _as_shown(view, kind, name))
        given["name"] = name or view.text("name")
        if kind == "cameras":
            _put_login_into(given, "source")
            given["certificate"] = view.text("trust") or given.get("certificate")
        elif "email" in given:
            _put_login_into(given["email"], "server")
        try:
            if kind == "sites":
                _check_losses_are_meant(view, given)
            layout.put_definition(view.backend, view.caller, kind, given, new=not name)
        except (SetupError, InputError) as error:
            raise InputError(form.in_its_words(str(error))) from None
        own_page = address(f"/{kind}/edit", name=given["name"])
        words = f"The {one} {given['name']} is saved."
        return view.done(words, own_page if kind == "cameras" else f"/{kind}")

    @needs(Permission.CONFIGURE)
    def ask_to_delete(view: CurrentView, name: str) -> Response:
        found(_items(view, kind).get(name), one)
        words = "Its settings and passwords cannot be brought back."
        if kind == "sites" and (losses := _losses(view, Site(name=name))):
            words += f" The general retention then deletes {losses}."
        return view.ask(f"Delete the {one} {name}?", words, "Delete", f"/{kind}")

    @needs(Permission.CONFIGURE)
    def delete(view: CurrentView, name: str) -> Response:
        layout.delete_definition(view.backend, view.caller, kind, name)
        return view.done(f"The {one} {name} is deleted.")

    if kind not in ("cameras", "sites"):
        router.add_api_route(f"/{kind}", every)
    router.add_api_route(f"/{kind}/edit", edit)
    router.add_api_route(f"/{kind}/edit", save, methods=["POST"])
    router.add_api_route(f"/{kind}/delete", ask_to_delete)
    router.add_api_route(f"/{kind}/delete", delete, methods=["POST"])


for _kind in KINDS:
    _add_routes(_kind)

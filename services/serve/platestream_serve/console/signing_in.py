"""The first admin, signing in and out, and one's own account."""

from zoneinfo import available_timezones

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from platestream_serve.api import credentials
from platestream_serve.api.access import SessionId
from platestream_serve.api.layout import put_definition
from platestream_serve.api.routes import needs
from platestream_serve.console.view import CurrentView, View, own_address
from platestream_serve.history.records import RequestModel
from platestream_serve.site import sessions, users
from platestream_serve.site.passwords import Password
from platestream_serve.site.permissions import ADMIN, Caller, Forbidden, Permission
from platestream_serve.site.users import NewUser, PasswordChange
from platestream_shared.definitions import Name, Site
from platestream_shared.errors import InputError

router = APIRouter(include_in_schema=False)

FIRST_SITE = "main"


class Login(RequestModel):
    name: Name
    password: Password


def time_zones() -> list[str]:
    return [*sorted(name for name in available_timezones() if "/" in name), "UTC"]


def _has_users(view: View) -> bool:
    with view.backend.database.reading() as connection:
        return users.any_exist(connection)


def _enter(view: View, caller: Caller, notice: str = "") -> Response:
    response = view.done(notice, own_address(view.text("next")))
    credentials.sign_in(view.backend.authenticator, caller, view.request, response)
    return response


def _check_repeated(view: View, name: str) -> None:
    if view.fields.get(name) != view.fields.get("repeated"):
        raise InputError("the two passwords differ")


@router.get("/login")
@needs(Permission.PUBLIC)
def login_page(view: CurrentView) -> Response:
    if not (view.text("token") or _has_users(view)):
        return RedirectResponse("/setup", 303)
    return view.page("login.html")


@router.post("/login")
@needs(Permission.PUBLIC)
def log_in(view: CurrentView) -> Response:
    authenticator = view.backend.authenticator
    client = credentials.address_of(view.request)
    if "token" in view.fields:
        caller = authenticator.by_token(view.text("token"), client)
        if caller is None or not caller.may(Permission.VIEW):
            raise Forbidden("that is no token for the console")
        return _enter(view, caller)
    login = view.parse(Login)
    if not (caller := authenticator.by_password(login.name, login.password, client)):
        raise Forbidden("the name or the password is wrong")
    return _enter(view, caller)


@router.post("/logout")
@needs(Permission.SIGNED_IN)
def log_out(view: CurrentView) -> Response:
    response = view.done("You are signed out.", "/login")
    credentials.sign_out(view.backend.authenticator, view.request, response)
    return response


@router.get("/setup")
@needs(Permission.PUBLIC)
def setup_page(view: CurrentView) -> Response:
    if _has_users(view):
        return RedirectResponse("/login", 303)
    return view.page("setup.html", zones=time_zones() if _needs_zone(view) else None)


@router.post("/setup")
@needs(Permission.PUBLIC)
def make_first_admin(view: CurrentView) -> Response:
    backend = view.backend
    if not backend.authenticator.allows_setup(
        view.text("code"), credentials.address_of(view.request)
    ):
        raise Forbidden("that is not the admin token, nor a link that this server has printed")
    new = view.parse(NewUser, role="admin", sites=[])
    site = view.parse(Site, name=FIRST_SITE, exempt=[]) if _needs_zone(view) else None
    _check_repeated(view, "password")
    user = users.create(backend.database, view.layout, ADMIN, new, first=True)
    caller = Caller(user.name, user.role, user_id=user.id)
    if site:
        put_definition(backend, caller, "sites", site.model_dump(mode="json"))
    return _enter(view, caller, f"Welcome, {user.name}. You are this installation's first admin.")


def _needs_zone(view: View) -> bool:
    layout = view.layout
    return not (layout.config.timezone or layout.sites) and layout.site_names <= {FIRST_SITE}


@router.get("/account")
@needs(Permission.VIEW)
def account(view: CurrentView) -> Response:
    with view.backend.database.reading() as connection:
        own = sessions.of_user(connection, view.caller.user_id) if view.caller.user_id else []
    return view.page("account.html", sessions=own)


@router.post("/account/password")
@needs(Permission.VIEW)
def change_password(view: CurrentView) -> Response:
    change = view.parse(PasswordChange)
    _check_repeated(view, "new_password")
    client = credentials.address_of(view.request)
    if not view.backend.authenticator.by_password(
        view.caller.name, change.current_password, client
    ):
        raise InputError("the current password is wrong")
    users.set_own_password(view.backend.database, view.caller, change.new_password)
    return view.done("Your password is changed, and your other sessions have ended.")


@router.post("/account/sessions/{session}/end")
@needs(Permission.VIEW)
def end_own_session(view: CurrentView, session: SessionId) -> Response:
    users.end_session(view.backend.database, view.caller, view.caller.user_id or 0, session)
    return view.done("The session has ended.")

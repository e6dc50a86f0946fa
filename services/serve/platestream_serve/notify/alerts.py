"""Alerts for people: by e-mail, as a templated request, or through Apprise."""

from collections.abc import Callable
from datetime import tzinfo
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from typing import Any
from urllib.parse import unquote, urlsplit

import aiosmtplib

from platestream_serve.db.database import Database
from platestream_serve.history.notices import Notice
from platestream_serve.notify import http
from platestream_serve.notify.evidence import image_of
from platestream_serve.notify.failures import NotDelivered, Refused, not_connected
from platestream_serve.notify.wording import escape_for, filled, in_address, report_of, words_of
from platestream_shared.definitions import Alert, Email, TemplatedRequest
from platestream_shared.pictures import for_browsers

USUAL = set("watched denied doubtful relay_failed camera_down camera_up overstay full".split())
SECONDS, APPRISE_ATTEMPTS = 20.0, 12
Picture = tuple[str, bytes, str]
"""Its file name, its bytes and its media type."""


class AlertTarget:
    def __init__(
        self, database: Database, alert: Alert, zone_of: Callable[[str | None], tzinfo | None]
    ) -> None:
        self.database, self.alert, self._zone_of = database, alert, zone_of
        self.name = f"alert {alert.name}"
        self.once = True
        self.timeout = alert.http.timeout if alert.http else SECONDS
        self.max_attempts = APPRISE_ATTEMPTS if alert.apprise else None

    def wants(self, notice: Notice) -> bool:
        alert = self.alert
        kinds = {notice.event} - {"erased"}
        kinds |= {"watched"} if notice.on_list("watch") else set()
        kinds |= {"denied"} if notice.on_list("deny") else set()
        return (
            bool(kinds & set(alert.events or (kinds if alert.lists else USUAL)))
            and (not alert.lists or any(match.list in alert.lists for match in notice.matches))
            and (not alert.cameras or notice.place in alert.cameras)
            and (not alert.sites or notice.site in alert.sites)
        )

    def send(self, notice: Notice) -> None:
        alert = self.alert
        words = words_of(notice, self._zone_of(notice.site))
        picture = None
        if not alert.http or alert.http.picture:
            picture = self._picture(notice)
        title = " ".join(filled(alert.title, words).split())
        message = filled(alert.message, words)
        if notice.report:
            message += f"\n\n{report_of(notice.report)}"
        if alert.http:
            _request(alert.http, words, picture)
        elif alert.email:
            _mail(alert.email, title, message, picture)
        elif alert.apprise:
            _apprise(alert.apprise.get_secret_value(), title, message, picture)

    def _picture(self, notice: Notice) -> Picture | None:
        stored = image_of(self.database, notice, "picture") or image_of(
            self.database, notice, "crop"
        )
        if not stored:
            return None
        data, media_type = for_browsers(stored)
        return f"vehicle.{media_type.partition('/')[2]}", data, media_type


def _request(request: TemplatedRequest, words: dict[str, str], picture: Picture | None) -> None:
    if request.picture and not picture and request.otherwise:
        request = request.model_copy(update={"url": request.otherwise})
    address = urlsplit(request.url.get_secret_value())
    path, query = (filled(part, words, in_address) for part in (address.path, address.query))
    parts: dict[str, Any] = {"url": address._replace(path=path, query=query).geturl()}
    if request.body:
        escape = escape_for(http.content_type(request))
        parts["content"] = filled(request.body.get_secret_value(), words, escape)
    if request.form:
        parts["data"] = {n: filled(v.get_secret_value(), words) for n, v in request.form.items()}
    if request.picture == "body":
        parts["content"] = picture[1] if picture else b""
    elif request.picture and picture:
        parts["files"] = {request.picture: picture}
    http.send(request, **parts)


def _mail(email: Email, title: str, message: str, picture: Picture | None) -> None:
    letter = EmailMessage()
    server = urlsplit(email.server.get_secret_value())
    letter["From"], letter["To"], letter["Subject"] = email.sender, ", ".join(email.to), title
    letter["Date"] = formatdate()
    letter["Message-ID"] = make_msgid(domain=email.sender.partition("@")[2])
    letter.set_content(message)
    if picture:
        name, data, media_type = picture
        letter.add_attachment(data, "image", media_type.partition("/")[2], filename=name)
    secure = server.scheme == "smtps"
    # None leaves STARTTLS to the server's offer. A password never goes out in the clear.
    start_tls = True if server.username else None
    sending = aiosmtplib.send(
        letter,
        hostname=server.hostname,
        port=server.port,
        username=server.username and unquote(server.username),
        password=server.username and unquote(server.password or ""),
        use_tls=secure,
        start_tls=False if secure else start_tls,
    )
    try:
        refused, _ = http.within(SECONDS, sending)
    except aiosmtplib.SMTPRecipientsRefused as error:
        raise _smtp_failure(min(each.code for each in error.recipients)) from None
    except aiosmtplib.SMTPResponseException as error:
        raise _smtp_failure(error.code) from None
    except OSError as error:
        raise not_connected(error) from None
    except aiosmtplib.SMTPException:
        raise Refused("it offers no STARTTLS, or no login that is known here") from None
    if refused:  # the others have it, and must not get it again
        raise Refused(f"it refuses {len(refused)} of {len(email.to)} recipients")


def _smtp_failure(code: int) -> NotDelivered:
    return (Refused if code >= 500 else NotDelivered)(f"it answers {code}")


def _apprise(url: str, title: str, message: str, picture: Picture | None) -> None:
    from apprise import Apprise, NotifyFormat
    from apprise.attachment.memory import AttachMemory

    attached = picture and AttachMemory(name=picture[0], content=picture[1], mimetype=picture[2])
    if not Apprise(url).notify(
        message, title, body_format=NotifyFormat.TEXT, attach=attached, timeout=SECONDS
    ):
        raise NotDelivered("Apprise could not deliver it")

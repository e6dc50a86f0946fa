"""Signed webhooks."""

import hmac
import json
import time
from typing import Any

from platestream_serve.db.database import Database
from platestream_serve.dialects import openalpr
from platestream_serve.history.notices import Notice
from platestream_serve.notify import http
from platestream_serve.notify.evidence import PATIENCE_SECONDS, image_of
from platestream_shared.definitions import Request, Webhook


class WebhookTarget:
    timeout, max_attempts, once = 10.0, None, False

    def __init__(self, database: Database, webhook: Webhook) -> None:
        self.database, self.webhook, self.name = database, webhook, f"webhook {webhook.name}"

    def wants(self, notice: Notice) -> bool:
        hook, vehicle = self.webhook, notice.vehicle
        if notice.event not in hook.events or (hook.cameras and notice.place not in hook.cameras):
            return False
        # OpenALPR sends one group for each vehicle, and has no way to say that it is not whole.
        groupable = bool(vehicle and vehicle.closed and vehicle.text and not vehicle.reason)
        suits = hook.format == "platestream" or groupable
        return suits and (hook.only is None or notice.on_list("watch"))

    def send(self, notice: Notice, id: str | None = None) -> None:
        body = json.dumps(self._body(notice)).encode()
        sent = str(int(time.time()))
        secret = self.webhook.secret.get_secret_value().encode()
        signature = hmac.digest(secret, f"{sent}.".encode() + body, "sha256").hex()
        headers = {
            "Content-Type": "application/json",
            "Platestream-Id": id or notice.id,
            "Platestream-Timestamp": sent,
            "Platestream-Signature": f"sha256={signature}",
        }
        request = Request(url=self.webhook.url, headers=headers, timeout=self.timeout)
        http.send(request, content=body)

    def _body(self, notice: Notice) -> dict[str, Any]:
        if self.webhook.format == "platestream" or not notice.vehicle:
            return notice.body()
        crop = image_of(
            self.database, notice, "crop", 0 if notice.vehicle.closed else PATIENCE_SECONDS
        )
        picture = image_of(self.database, notice, "picture")
        custom = {name: v.get_secret_value() for name, v in self.webhook.custom_data.items()}
        return openalpr.group(notice.vehicle, crop, picture) | {"custom_data": custom}

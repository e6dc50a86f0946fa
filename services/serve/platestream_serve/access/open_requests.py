"""Opening by hand. Only `notify` can reach the relays, so the order goes there through Redis."""

import secrets
import time

from platestream_shared.errors import Unavailable
from platestream_shared.messages import Message
from platestream_shared.streams.broker import Broker

ORDERS = "platestream:orders"
TAKING_SECONDS, SENDING_SECONDS = 2, 35
"""An order that no worker has taken by then is void, so it cannot open a gate later."""
POLL_SECONDS = 0.01


class OpenRequest(Message):
    id: str
    gate: str
    by: str

    def take(self, broker: Broker) -> bool:
        """True for only one of those who hear it."""
        return bool(broker.redis.delete(self._key("waiting")))

    def answer(self, broker: Broker, problem: str | None) -> None:
        broker.redis.set(self._key("answer"), problem or "", ex=SENDING_SECONDS)

    def _key(self, part: str) -> str:
        return f"platestream:order:{self.id}:{part}"


def open_by_hand(broker: Broker, gate: str, by: str) -> str | None:
    """Returns what went wrong with the relay, if anything did."""
    order = OpenRequest(id=secrets.token_hex(8), gate=gate, by=by)
    given = time.monotonic()
    broker.redis.set(order._key("waiting"), 1, ex=TAKING_SECONDS + 1)
    broker.redis.publish(ORDERS, order.pack())
    while (waited := time.monotonic() - given) < SENDING_SECONDS:
        if (answer := broker.redis.getdel(order._key("answer"))) is not None:
            return answer.decode() or None
        if waited > TAKING_SECONDS and order.take(broker):
            raise Unavailable("a notify worker: none has taken the order")
        time.sleep(POLL_SECONDS)
    return "its worker has stopped while sending"

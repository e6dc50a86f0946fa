"""A connection to an MQTT broker that never delivers a message after its deadline."""

import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from platestream_serve.notify.failures import NotDelivered, Unanswered
from platestream_shared import problems
from platestream_shared.chores import ErrorReporter

SECONDS = 2.0


class Publish(NamedTuple):
    topic: str
    payload: str | bytes
    qos: int = 1
    """A broker keeps nothing of 0 for a subscriber that is away, so commands use that."""
    retain: bool = False


class _Client(Client):
    def reconnect(self) -> MQTTErrorCode:
        try:
            return super().reconnect()
        except UnicodeError:  # paho's thread would die of a malformed host name
            raise OSError("not a host name") from None


class Link:
    def __init__(
        self,
        url: str,
        set_up: Callable[[Client], None] = lambda _: None,
        greet: Callable[[Client], None] = lambda _: None,
    ) -> None:
        """`set_up` is called before a client connects, and `greet` each time that it has."""
        self._address = urlsplit(url)
        self._set_up = set_up
        self._greet = greet
        self._name = f"the MQTT broker at {self._address.hostname}"
        self._answered = threading.Condition()
        self._replacing = threading.Lock()
        self._echoes: deque[tuple[Client, int | None]] = deque(maxlen=1000)
        self._first_greeting = time.monotonic() + SECONDS / 2
        self.client = self._connect()

    def publish(self, messages: Iterable[Publish]) -> None:
        client = self.client
        while not client.is_connected() and time.monotonic() < self._first_greeting:
            time.sleep(0.01)
        if not client.is_connected():
            raise NotDelivered("it is not connected; check the address and the password")
        # Asked first, so that nothing is written into a connection that has gone dead.
        if not self._echo(client):
            raise NotDelivered("it does not answer")
        for message in messages:
            client.publish(*message)
        if not self._echo(client):
            raise Unanswered("it does not acknowledge")

    def close(self) -> None:
        self.client.disconnect()
        _let_go(self.client)

    def _echo(self, client: Client) -> bool:
        """A broker answers in order, and answers this whatever its access rules are."""
        _, number = client.unsubscribe("platestream/echo")
        with self._answered:
            if self._answered.wait_for(lambda: (client, number) in self._echoes, SECONDS):
                self._echoes.remove((client, number))
                return True
        with self._replacing:
            if client is self.client:
                self._abort(client)
                self.client = self._connect()
        return False

    def _abort(self, client: Client) -> None:
        """Else the client, or the kernel, would send what it holds on the broker's return."""
        with suppress(OSError, AttributeError):
            opened: Any = client.socket()
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.disconnect()
        _let_go(client)

    def _hear_answer(
        self, client: Client, _: object, __: object, answer: ReasonCode, ___: object
    ) -> None:
        if answer.is_failure:
            problems.report(self._name, f"refuses the connection: {str(answer).lower()}")
            return
        problems.clear(self._name)
        with ErrorReporter("greeting the MQTT broker"):  # an error would end paho's thread
            self._greet(client)

    def _hear_echo(self, client: Client, _: object, number: int, *__: Any) -> None:
        with self._answered:
            self._echoes.append((client, number))
            self._answered.notify_all()

    def _connect(self) -> Client:
        client = _Client(CallbackAPIVersion.VERSION2)
        address = self._address
        secure = address.scheme == "mqtts"
        if secure:
            client.tls_set()
        if address.username:
            client.username_pw_set(unquote(address.username), unquote(address.password or ""))
        client.reconnect_delay_set(1, 2)
        client.on_unsubscribe = self._hear_echo
        client.on_socket_open = lambda _, __, opened: _without_delay(opened)
        client.on_connect = self._hear_answer
        client.on_connect_fail = lambda *_: problems.report(self._name, "cannot be reached")
        self._set_up(client)
        client.connect_async(address.hostname or "", address.port or (8883 if secure else 1883), 30)
        client.loop_start()
        return client


def _without_delay(opened: Any) -> None:
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _let_go(client: Client) -> None:
    """Its thread may be stuck in connecting, which is not worth waiting for."""
    stopping = threading.Thread(target=client.loop_stop, daemon=True)
    stopping.start()
    stopping.join(0.2)

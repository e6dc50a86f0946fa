"""Messages that no worker could finish: keeping, listing and replaying them."""

from collections.abc import Iterator
from dataclasses import dataclass

from platestream_shared.errors import SetupError, UnreadableMessage
from platestream_shared.messages import Frame, Options
from platestream_shared.streams.broker import Broker, Command, Delivery, key, stream
from platestream_shared.streams.routing import onward

LATE = -1
"""The number of a replayed camera frame, whose place in the order has been given up."""


@dataclass(frozen=True)
class DeadLetter:
    delivery: Delivery

    @property
    def id(self) -> str:
        return f"{self.delivery.partition}/{self.delivery.id}"

    @property
    def reason(self) -> str:
        return self.delivery.fields[b"reason"].decode()


def _graveyard(partition: str) -> str:
    return key(partition, "dead-letters")


def bury(broker: Broker, delivery: Delivery, reason: str) -> None:
    """Keep the message, and tell whoever waits for it that it failed."""
    entry = ("stage", delivery.stage, "reason", reason, "sender", delivery.sender)
    commands: list[Command] = [
        (
            "XADD",
            _graveyard(delivery.partition),
            "*",
            *entry,
            "number",
            str(delivery.number),
            "body",
            delivery.body,
        )
    ]
    kind = delivery.sender.partition(":")[0]
    # An empty body is the note sent here; if `track` fails even on that, no other follows.
    if kind == "camera" and delivery.body:
        commands += broker.enqueue(
            delivery.partition, "track", delivery.sender, delivery.number, b""
        )
    elif kind == "job":
        try:
            frame = Frame.unpack(delivery.body)
        except UnreadableMessage:
            frame = Frame(
                source=f"input {delivery.number}", captured_at=0, options=Options(), route=[]
            )
        frame.fail(f"{delivery.stage} failed: {reason}")
        frame.route = []
        commands += onward(broker, delivery, frame)
    broker.settle([(delivery, commands)])


def dead_letters(broker: Broker) -> Iterator[DeadLetter]:
    for partition in broker.partitions:
        after = "-"
        while entries := broker.redis.xrange(_graveyard(partition), after, count=16):
            for entry_id, fields in entries:
                yield DeadLetter(
                    Delivery(partition, fields[b"stage"].decode(), entry_id.decode(), fields)
                )
            after = f"({entries[-1][0].decode()}"


def count(broker: Broker) -> int:
    return sum(broker.redis.xlen(_graveyard(partition)) for partition in broker.partitions)


def find(broker: Broker, wanted: list[str]) -> list[DeadLetter]:
    found = [letter for letter in dead_letters(broker) if letter.id in wanted]
    if missing := set(wanted) - {letter.id for letter in found}:
        raise SetupError(f"there is no dead letter {min(missing)}")
    return found


def discard(broker: Broker, letter: DeadLetter, *, replay: bool) -> None:
    dead = letter.delivery
    number = LATE if dead.sender.startswith("camera:") else dead.number
    keys = [_graveyard(dead.partition), stream(dead.partition, dead.stage)]
    again = (dead.sender, number, dead.body) if replay else ()
    broker.run("discard", keys, dead.id, *again)

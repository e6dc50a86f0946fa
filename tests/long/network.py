"""A network that leads nowhere, for programs that must not meet the machine's own."""

import os
from contextlib import contextmanager

from tests.support.basics import ip

BRIDGE, SUBNET = "site", "192.0.2"
HOST = f"{SUBNET}.1"


@contextmanager
def own_network():
    """Moves this thread there, with the threads and processes that it starts. It needs root."""
    usual = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    os.unshare(os.CLONE_NEWNET)
    try:
        ip("link set lo up")
        ip(f"link add {BRIDGE} up type bridge")
        ip(f"address add {HOST}/24 dev {BRIDGE}")
        ip(f"route add multicast 224.0.0.0/4 dev {BRIDGE}")  # Home Assistant needs one
        yield
    finally:
        os.setns(usual, os.CLONE_NEWNET)
        os.close(usual)

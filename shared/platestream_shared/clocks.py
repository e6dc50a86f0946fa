"""Whether another machine's clock agrees with this one's."""

import time
from collections.abc import Callable

TOLERATED_SECONDS = 2.0
"""A gate refuses a vehicle that was last seen 5 seconds ago, and reading takes some of that."""


def disagreement(read_clock: Callable[[], float], whose: str) -> str | None:
    """In words. `read_clock` gives seconds since 1970. A slow answer counts for nothing."""
    asked = time.time()
    theirs = read_clock()
    answered = time.time()
    for seconds, relation in ((theirs - answered, "behind"), (asked - theirs, "ahead of")):
        if seconds > TOLERATED_SECONDS:
            return f"{seconds:.0f} s {relation} {whose}"
    return None

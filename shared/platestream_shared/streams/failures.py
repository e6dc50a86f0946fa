"""Redis's errors, sorted into outages, which pass, and refusals, which need a person."""

import re
from collections.abc import Callable
from functools import wraps

from redis import exceptions

from platestream_shared.errors import Unavailable


class RedisNotReady(exceptions.ResponseError):
    """An outage for which redis-py has no class, such as BUSY or MISCONF."""


class RedisRefusal(Unavailable, exceptions.ResponseError):
    """Redis will go on refusing until someone changes it. No message is at fault, so none is lost.

    Its text is safe to log and to show.
    """


OUTAGES = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.OutOfMemoryError,
    exceptions.ReadOnlyError,
    exceptions.NoScriptError,
    exceptions.TryAgainError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
    RedisNotReady,
)
"""What our clients raise while Redis is away, full or changing hands."""
REDIS_FAILURES = (*OUTAGES, RedisRefusal)

# NOGROUP and "no such key" follow a flush or a failover, and end when the worker joins again.
_PASSING = re.compile(
    r"\b(BUSY|MISCONF|NOREPLICAS|UNBLOCKED|NOGROUP|REDIRECT)\b"
    r"|no such key|non local key|cluster is down"
)
_RIGHTS = "~platestream:* &platestream:* +@all -@dangerous +info +bgrewriteaof"
_ADVICE = {
    "WRONGPASS|NOAUTH|AUTH|Authentication": "check the user name and password in its address",
    "NOPERM|ACL|user executing the script": f"the user needs {_RIGHTS}",
    "WRONGTYPE": "another program has written a key that begins with platestream:; remove it",
    "[Uu]nknown (Redis )?command": "it must be Redis 7 or later, with this command not renamed",
    "MOVED|CROSSSLOT": "it is a Cluster, so its address must begin with redis+cluster://",
    "CERTIFICATE_VERIFY_FAILED": "name its authority in the address, as ?ssl_ca_certs=FILE",
}
_PRIVATE = re.compile(r", with args beginning.*|^.* of pipeline caused error: |'platestream:.*'")
"""Where Redis and redis-py quote arguments and keys, which may hold a plate."""


def sorting_errors[**Arguments, Reply](
    call: Callable[Arguments, Reply],
) -> Callable[Arguments, Reply]:
    """So that an `except` clause can tell the two kinds apart. By redis-py's classes it cannot."""

    @wraps(call)
    def sorted_call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Reply:
        try:
            return call(*arguments, **options)
        except RedisRefusal, RedisNotReady, exceptions.DataError:
            raise
        except (exceptions.RedisError, exceptions.RedisClusterException) as error:
            if cause := _lasting_cause(error):
                raise refusal(_words_of(cause)) from None
            if isinstance(error, OUTAGES):
                raise
            raise RedisNotReady(_words_of(error)) from None

    return sorted_call


def refusal(words: str) -> RedisRefusal:
    advice = [f" ({advice})" for sign, advice in _ADVICE.items() if re.search(sign, words)]
    return RedisRefusal(f"Redis: {words}{advice[0] if advice else ''}")


def _lasting_cause(error: BaseException) -> BaseException | None:
    if isinstance(error, exceptions.RedisClusterException):
        if "Cluster mode is not enabled" in str(error):
            return error
        return _lasting_cause(error.__cause__) if error.__cause__ else None
    bad_login = isinstance(error, exceptions.AuthenticationError | exceptions.AuthorizationError)
    if bad_login or "CERTIFICATE_VERIFY_FAILED" in str(error):
        return error
    if isinstance(error, (*OUTAGES, OSError)) or _PASSING.search(_words_of(error)):
        return None
    return error


def _words_of(error: BaseException) -> str:
    """With the code at its start, which redis-py takes off those that it knows."""
    words = _PRIVATE.sub("", str(error)).strip()
    code = getattr(error, "status_code", None)
    if code and code != "ERR" and not words.startswith(code):
        return f"{code} {words}"
    return words

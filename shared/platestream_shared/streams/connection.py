"""One address to a client, whether Redis is standalone, under Sentinel or a Cluster."""

from typing import Any
from urllib.parse import urlsplit

from redis import Redis, RedisCluster, RedisError, Sentinel
from redis.backoff import ExponentialWithJitterBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from platestream_shared.errors import SetupError

OUTAGES = (RedisError, RedisClusterException)
"""What redis-py raises while Redis is away, full or changing hands."""
SOCKET_TIMEOUT = 5.0
"""Longer than any blocking read, and short enough to notice a connection that has gone dead."""


def connect(url: str) -> Any:
    """A client of any of the three kinds; they share their commands but no type."""
    scheme, _, rest = url.partition("://")
    transport, _, kind = scheme.partition("+")
    options: dict[str, Any] = {
        "protocol": 2,  # one shape of reply from every server
        "socket_timeout": SOCKET_TIMEOUT,
        "socket_connect_timeout": SOCKET_TIMEOUT,
        "retry": Retry(ExponentialWithJitterBackoff(base=0.05, cap=0.5), 2),
    }
    try:
        if not kind:
            return Redis.from_url(url, **options)
        parts = urlsplit(f"{transport}://{rest}")
        login, at, hosts = parts.netloc.rpartition("@")
        nodes = [
            (node.hostname or "", node.port)
            for node in map(urlsplit, (f"//{h}" for h in hosts.split(",")))
        ]
        options |= parse_url(f"{transport}://{login}{at}?{parts.query}")  # type: ignore[no-untyped-call]
        options["ssl"] = options.pop("connection_class", None) is not None
        if kind == "cluster":
            seeds = [ClusterNode(host, port or 6379) for host, port in nodes]  # type: ignore[no-untyped-call]
            return RedisCluster(startup_nodes=seeds, require_full_coverage=False, **options)
        if kind == "sentinel" and (service := parts.path.strip("/")):
            sentinels = [(host, port or 26379) for host, port in nodes]
            return Sentinel(sentinels, sentinel_kwargs=options, **options).master_for(service)
    except (ValueError, TypeError):
        pass  # the error would quote the address, password and all
    raise SetupError(
        "the Redis address must look like redis://host:6379, unix:///path, "
        "redis+sentinel://host:26379,host:26379/service or redis+cluster://host:6379; "
        "rediss stands for TLS"
    )

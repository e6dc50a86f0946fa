"""The Redis that `up` starts: on a socket that only its owner can reach, and kept on disk."""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platestream.runtime.processes import Child, stop_all
from platestream_shared.errors import SetupError, explained
from platestream_shared.streams import append_only
from platestream_shared.streams.connection import OUTAGES, REDIS_FAILURES, connect

log = logging.getLogger(__name__)

ADDRESS_FILE = "redis-address"
MEMORY = "1gb"
BLOCK_BYTES = 2**20
POLL_SECONDS, REWRITE_SECONDS = 0.02, 10.0


def server_program() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        raise SetupError(
            "there is no redis-server or valkey-server on the PATH: install one, or give --redis"
        )
    return program


def address_in(data_dir: Path) -> str:
    try:
        return (data_dir / ADDRESS_FILE).read_text()
    except OSError:
        raise SetupError(
            f"no `up` runs on {data_dir}: start it, run this in the site's folder, "
            "or give --config, --data-dir or --redis"
        ) from None


@contextmanager
def private_redis(data_dir: Path) -> Iterator[tuple[str, Child]]:
    files = data_dir.resolve() / "redis"
    with explained(files):
        _prepare(files)
    # Not in the data folder: a socket's path may be only about 100 bytes long.
    with tempfile.TemporaryDirectory(prefix="platestream-") as folder:
        socket = Path(folder) / "redis.sock"
        settings = {
            "port": "0",
            "unixsocket": str(socket),
            "dir": str(files),
            "save": "",
            "appendonly": "yes",
            # A snapshot at the file's start would keep deleted entries that lie among live ones.
            "aof-use-rdb-preamble": "no",
            "maxmemory": MEMORY,
            "logfile": "redis.log",
            "loglevel": "warning",
        }
        flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
        server = Child("redis", [server_program(), *flags])
        url = f"unix://{socket}"
        try:
            server.keep_running()
            _await(server, url, files / "redis.log")
            (data_dir / ADDRESS_FILE).write_text(url)
            yield url, server
        finally:
            (data_dir / ADDRESS_FILE).unlink(missing_ok=True)
            _shed_past_traffic(url)
            stop_all([server])


def _prepare(files: Path) -> None:
    """Redis makes its files readable by all, so their folder must not be."""
    files.mkdir(exist_ok=True)
    files.chmod(0o700)
    for unfinished in files.rglob("temp-*.aof"):
        unfinished.unlink()
    for file in files.rglob("*.incr.aof"):
        _cut_zeros(file)


def _cut_zeros(path: Path) -> None:
    """After a power cut, a file may be longer than what reached the disk.

    No whole command ends in a zero, and Redis itself drops one that is cut short.
    """
    with path.open("r+b") as file:
        size = end = file.seek(0, os.SEEK_END)
        while end:
            start = file.seek(max(0, end - BLOCK_BYTES))
            written = len(file.read(end - start).rstrip(b"\0"))
            end = start + written
            if written:
                break
        if end < size:
            log.warning("%s ended in %d zeros, as after a power cut", path.name, size - end)
            file.truncate(end)


def _shed_past_traffic(url: str) -> None:
    """So that the folder of a system that was stopped right after an erasure is clean too."""
    deadline = time.monotonic() + REWRITE_SECONDS
    with suppress(*REDIS_FAILURES), connect(url) as client:
        while not append_only.start_rewrite(client) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        while append_only.is_rewriting(client) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def _await(server: Child, url: str, log_file: Path) -> None:
    with connect(url) as client:
        while server.process and server.process.poll() is None:
            with suppress(*OUTAGES):
                client.ping()
                return
            time.sleep(POLL_SECONDS)
    raise SetupError(f"Redis did not start; {log_file} says why")

"""Paths, programs and processes."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "samples"
DATA = Path(os.environ.get("PLATESTREAM_TEST_DATA", ROOT.parent / "shared" / "data"))
PLATES = dict(line.split(",") for line in (SAMPLES / "labels.csv").read_text().split()[1:])
DAY, DAY_PLATE = SAMPLES / "day.jpg", PLATES["day.jpg"]
COMMAND = [sys.executable, "-m", "platestream"]

NO_DATA = "no labelled photos: set PLATESTREAM_TEST_DATA"
needs_data = pytest.mark.skipif(not (DATA / "dev").is_dir(), reason=NO_DATA)
# Below the ports that the kernel hands out, and apart for each process of a parallel run.
_lane = int(os.environ.get("PYTEST_XDIST_WORKER", "").removeprefix("gw") or os.getpid())
_ports = count(10_000 + _lane % 20 * 1000)


def program(name, tools="main"):
    """From the PATH or from what `.ci/run` installs. Without it, the test is skipped."""
    places = [os.environ["PATH"]] if tools == "main" else []
    places += map(
        str, [ROOT / ".tools" / tools / "bin", *Path("/usr/lib/postgresql").glob("*/bin")]
    )
    return shutil.which(name, path=os.pathsep.join([*places, "/usr/sbin"])) or pytest.skip(
        f"{name} is not installed ({tools})"
    )


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_ports))):
            return port


def until(condition, seconds=60, tolerating=()):
    """The first true value of `condition`. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(*tolerating):
            if value := condition():
                return value
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def listening(port):
    until(
        lambda: socket.create_connection(("127.0.0.1", port), 1).close() or 1, tolerating=[OSError]
    )


class Process:
    """A child whose output goes to a file."""

    def __init__(self, command, log, env=None, **more):
        self.command, self.log, self.more = [str(word) for word in command], Path(log), more
        self.env = os.environ | {name: str(value) for name, value in (env or {}).items()}
        self.start()

    def start(self):
        self._running = True
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=self.env, **self.more
            )

    def kill(self):
        self.child.kill()
        self.child.wait()

    def terminate(self):
        """Only once: a second signal could hit it after it has put its handlers away."""
        if self._running:
            self._running = False
            self.child.terminate()

    def stop(self):
        self.terminate()
        try:
            return self.child.wait(30)
        finally:
            self.kill()

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def run(*words, status=0, command=COMMAND, timeout=600, **more):
    line = [*command, *map(str, words)]
    done = subprocess.run(line, capture_output=True, timeout=timeout, **more)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
    assert done.returncode == status, done.stderr + done.stdout
    assert "Traceback" not in done.stderr, done.stderr
    return done


def ip(words):
    run(*words.split(), command=[program("ip")])


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@contextmanager
def workers(url, folder, *groups, flags=(), prefix=()):
    """A worker process for each group of stages, all of which have joined."""
    started = [
        Process(
            [*prefix, *COMMAND, "worker", *group.split(), "--redis", url, *flags],
            folder / f"worker-{next(_ports)}.log",
        )
        for group in groups
    ]
    try:
        until(lambda: all(" INFO " in process.output for process in started))
        yield started
    finally:
        for process in started:
            process.terminate()
        for process in started:
            process.stop()

"""Real servers on loopback."""

import os
import shutil
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import redis
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.basics import Process, free_port, listening, program, run, until

SLOTS = 16384
SERVERS = {
    "redis": ("redis-server", "main"),
    "redis8": ("redis-server", "redis8"),
    "valkey": ("valkey-server", "main"),
}


class RedisServer(Process):
    def __init__(self, folder, *settings, kind="redis", sentinel=False):
        self.port = free_port()
        home = folder / f"redis-{self.port}"
        home.mkdir()
        usual = [] if sentinel else ["appendonly yes", 'save ""', "repl-diskless-sync-delay 0"]
        lines = [f"port {self.port}", "bind 127.0.0.1", f'dir "{home}"', *usual, *settings]
        (home / "conf").write_text("\n".join(lines) + "\n")
        self.url, self.client = (
            f"redis://127.0.0.1:{self.port}",
            redis.Redis("127.0.0.1", self.port),
        )
        command = [program(*SERVERS[kind]), home / "conf", *["--sentinel"] * sentinel]
        super().__init__(command, home / "log")

    def start(self):
        super().start()
        listening(self.port)


@contextmanager
def sentinels(folder, kind="redis"):
    """A master, two replicas and three sentinels, as the manual advises.

    Yields the address and the three servers.
    """
    with ExitStack() as stack:

        def server(*settings):
            own = RedisServer(folder, "min-replicas-to-write 1", *settings, kind=kind)
            return stack.enter_context(own)

        master = server()
        replicas = [server(f"replicaof 127.0.0.1 {master.port}") for _ in range(2)]
        until(lambda: master.client.info()["min_slaves_good_slaves"] == 2)
        settings = (
            f"sentinel monitor main 127.0.0.1 {master.port} 2",
            "sentinel down-after-milliseconds main 1000",
            "sentinel failover-timeout main 3000",
        )
        guards = [
            stack.enter_context(RedisServer(folder, *settings, kind=kind, sentinel=True))
            for _ in range(3)
        ]
        until(
            lambda: all(
                g.client.sentinel_master("main")["num-other-sentinels"] == 2 for g in guards
            )
        )
        hosts = ",".join(f"127.0.0.1:{guard.port}" for guard in guards)
        yield f"redis+sentinel://{hosts}/main", [master, *replicas]


def _shard(folder, kind):
    bus = free_port()
    server = RedisServer(folder, "cluster-enabled yes", f"cluster-port {bus}", kind=kind)
    server.contact = "127.0.0.1", server.port, bus
    return server


def _await_cluster(shards, *lines):
    def agrees(shard):
        info = shard.client.execute_command("CLUSTER", "INFO").decode().split()
        return all(line in info for line in ("cluster_state:ok", *lines))

    until(lambda: all(map(agrees, shards)))


@contextmanager
def cluster(folder, kind="redis", size=3):
    """Yields the address and the servers."""
    with ExitStack() as stack:
        shards = [stack.enter_context(_shard(folder, kind)) for _ in range(size)]
        for place, shard in enumerate(shards):
            slots = SLOTS * place // size, SLOTS * (place + 1) // size - 1
            shard.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            shard.client.execute_command("CLUSTER", "MEET", *shards[0].contact)
        _await_cluster(shards)
        yield f"redis+cluster://127.0.0.1:{shards[0].port}", shards


@contextmanager
def another_shard(folder, shards, slot):
    """It joins them and takes over one slot, which must hold no key."""
    with _shard(folder, "redis") as new:
        for shard in shards:
            new.client.execute_command("CLUSTER", "MEET", *shard.contact)
        name = new.client.execute_command("CLUSTER", "MYID")
        _await_cluster([new])
        for shard in [new, *shards]:
            handing_over = partial(shard.client.execute_command, "CLUSTER", "SETSLOT", slot)
            until(partial(handing_over, "NODE", name), tolerating=[redis.ResponseError])
            new.client.execute_command("CLUSTER", "BUMPEPOCH")
        _await_cluster([new, *shards], f"cluster_size:{len(shards) + 1}")
        yield new


class Postgres:
    def __init__(self, fsync="off"):
        self._fsync = fsync
        # PostgreSQL refuses to run as root.
        self._as = {"user": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}
        self.port, self._made, initdb = free_port(), 0, program("initdb")
        self.home = Path(tempfile.mkdtemp())
        if self._as:
            shutil.chown(self.home, "postgres")
        self._run(initdb, "-U", "test", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()

    def _run(self, *command):
        subprocess.run(
            [*command, "-D", self.home], check=True, stdout=subprocess.DEVNULL, **self._as
        )

    def start(self):
        options = f"-p {self.port} -k {self.home} -c fsync={self._fsync}"
        self._run(program("pg_ctl"), "start", "-o", options, "-l", self.home / "log")

    def stop(self):
        self._run(program("pg_ctl"), "stop", "-m", "immediate")

    def new_database(self):
        self._made += 1
        login = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "test"]
        subprocess.run([program("createdb"), *login, f"db{self._made}"], check=True)
        return f"postgresql://test@127.0.0.1:{self.port}/db{self._made}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.home)


def certificate(folder):
    """A server's context with a self-signed `certificate.pem` for 127.0.0.1."""
    flags = "-x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", folder / "key.pem", "-out", folder / "certificate.pem"]
    run("req", *flags.split(), *files, command=[program("openssl")])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "certificate.pem", folder / "key.pem")
    return context


@contextmanager
def http_server(answer, tls=None, host="127.0.0.1"):
    """Calls `answer` with each request's handler. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                answer(self)

        do_POST = do_PUT = do_GET

        def reply(self, status, body=b"", kind="text/plain"):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256  # it may stand for many devices

    with Server((host, free_port()), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{host}:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def receiver(host="127.0.0.1"):
    """Yields its address, what each path has received, and the status of any path that fails."""
    received, failing = {}, {}

    def answer(request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        path = request.path.partition("?")[0][1:]
        if status := failing.get(path):
            received.setdefault("refused", []).append(path)
        else:
            received.setdefault(path, []).append((request.headers, body))
        request.reply(status or 204)

    with http_server(answer, host=host) as url:
        yield url, received, failing


class Mosquitto(Process):
    """With a subscriber to everything, whose messages are in `heard`."""

    def __init__(self, folder):
        self.port, self.heard, self._clients = free_port(), [], []
        self.url = f"mqtt://127.0.0.1:{self.port}"
        super().__init__([program("mosquitto"), "-p", self.port], folder / "mosquitto.log")
        listening(self.port)
        self.client = self.subscriber(self.heard)

    def subscriber(self, heard, name="", lasting=False):
        client, ready = Client(CallbackAPIVersion.VERSION2, name, not lasting), threading.Event()
        client.on_message = lambda _, __, message: heard.append(message)
        client.on_connect = lambda *_: client.subscribe("#", 1)
        client.on_subscribe = lambda *_: ready.set()
        client.reconnect_delay_set(0.05, 0.05)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self._clients.append(client)
        assert ready.wait(60)
        return client

    def payloads(self, ending):
        return [message.payload for message in self.heard if message.topic.endswith(ending)]

    def stop(self):
        for client in self._clients:
            client.disconnect()
            client.loop_stop()
        return super().stop()


class RtspServer(Process):
    """mediamtx, with video files played into it in a loop, as cameras would."""

    def __init__(self, folder, host="127.0.0.1"):
        self.host, self.port, self._done = host, free_port(), threading.Event()
        off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
        (folder / "mediamtx.yml").write_text(
            f"rtspAddress: {host}:{self.port}\nrtspTransports: [tcp]\n{off}paths:\n  all_others:\n"
        )
        command = [program("mediamtx"), folder / "mediamtx.yml"]
        super().__init__(command, folder / "mediamtx.log", cwd=folder)

    def play(self, name, video, skip=0):
        """It starts so many seconds into the video, which must be a key frame's time."""
        url = f"rtsp://{self.host}:{self.port}/{name}"
        threading.Thread(target=self._publish, args=(url, video, skip), daemon=True).start()
        return url

    def _publish(self, url, video, skip):
        while not self._done.wait(0.2):
            with (
                suppress(av.FFmpegError),
                av.open(video) as source,
                av.open(url, "w", "rtsp", options={"rtsp_transport": "tcp"}, timeout=2) as sink,
            ):
                recorded = source.streams.video[0]
                sent, offset = sink.add_stream_from_template(recorded), 0
                began = time.monotonic() - skip
                while not self._done.is_set():
                    source.seek(0 if offset else round(skip * av.time_base))
                    for packet in (p for p in source.demux(recorded) if p.dts is not None):
                        packet.pts, packet.dts, packet.stream = (
                            packet.pts + offset,
                            packet.dts + offset,
                            sent,
                        )
                        if self._done.wait(
                            began + float(packet.dts * recorded.time_base) - time.monotonic()
                        ):
                            return
                        sink.mux(packet)
                    offset += recorded.duration

    def stop(self):
        self._done.set()
        return super().stop()

"""Runs Compose's services with runc, which needs no daemon, as Docker would set them up."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tests.long.network import BRIDGE, HOST, SUBNET
from tests.support.basics import ROOT, Process, program, run

# A service with any other key would run otherwise under Docker than it does here.
APPLIED = {"command", "environment", "volumes", "tmpfs", "read_only", "cap_drop", "security_opt"}
APPLIED |= {"entrypoint", "healthcheck"}
LEFT_OUT = {"build", "depends_on", "image", "networks", "ports", "pull_policy", "restart"}
LEFT_OUT |= {"stop_grace_period"}
_numbers = count(2)


def buildah(*words):
    return run(*words, command=[program("buildah")], timeout=None).stdout.strip()


class Image(NamedTuple):
    root: Path
    settings: dict


@contextmanager
def built_image():
    buildah("build", "--pull-never", "--network", "host", "-t", "platestream", ROOT)
    settings = json.loads(buildah("inspect", "--type", "image", "platestream"))["OCIv1"]["config"]
    container = buildah("from", "--pull-never", "platestream")
    try:
        yield Image(Path(buildah("mount", container)), settings)
    finally:
        buildah("rm", container)


class Container(Process):
    """With an address of its own. The names `redis` and `postgres` lead to the test's."""

    def __init__(self, name, service, image, folder):
        assert set(service) <= APPLIED | LEFT_OUT, name
        number = next(_numbers)
        self.name, self.service, self.address = name, service, f"{SUBNET}.{number}"
        self._id, bundle = f"platestream-{os.getpid()}-{number}", folder / f"{name}-{number}"
        self._runc = [program("runc"), "--root", folder / "runc"]
        bundle.mkdir()
        (bundle / "hosts").write_text(f"127.0.0.1 localhost\n{HOST} redis postgres\n")
        (bundle / "config.json").write_text(json.dumps(_specification(service, image, bundle)))
        plug_in = f"""
            ip link add eth0 type veth peer name port{number} netns {os.getpid()}
            nsenter --target {os.getpid()} --net ip link set port{number} master {BRIDGE} up
            ip address add {self.address}/24 dev eth0
            ip link set eth0 up
            ip link set lo up
            exec "$@"
        """
        command = ["unshare", "--net", "sh", "-ec", plug_in, "sh", *self._runc, "run", self._id]
        super().__init__(command, folder / f"{name}.log", cwd=bundle, stdin=subprocess.DEVNULL)
        in_network = ["nsenter", "--target", str(self.child.pid), "--net"]
        self._inside = [*in_network, *self._runc, "exec", self._id]

    def is_healthy(self):
        assert self.child.poll() is None, self.output
        kind, *command = self.service["healthcheck"]["test"]
        assert kind == "CMD"
        return subprocess.run([*self._inside, *command], capture_output=True).returncode == 0

    def execute(self, *command, status=0):
        return run(*command, command=self._inside, status=status)

    def signal(self, name):
        run("kill", self._id, name, command=self._runc)

    def kill(self):
        subprocess.run([*self._runc, "delete", "--force", self._id], capture_output=True)
        super().kill()


def _specification(service, image, bundle):
    run("spec", command=[program("runc")], cwd=bundle)
    specification = json.loads((bundle / "config.json").read_text())
    user, group = map(int, image.settings["User"].split(":"))
    variables = dict(entry.split("=", 1) for entry in image.settings["Env"])
    specification["root"] = {"path": str(image.root), "readonly": service["read_only"]}
    specification["hostname"] = bundle.name
    specification["process"] |= {
        "terminal": False,
        "user": {"uid": user, "gid": group},
        "args": [*(service["entrypoint"] or image.settings["Entrypoint"]), *service["command"]],
        "env": [f"{name}={value}" for name, value in (variables | service["environment"]).items()],
        "cwd": image.settings.get("WorkingDir") or "/",
        "noNewPrivileges": "no-new-privileges:true" in service["security_opt"],
    }
    if service["cap_drop"] == ["ALL"]:
        specification["process"]["capabilities"] = {}
    namespaces = specification["linux"]["namespaces"]
    namespaces.remove({"type": "network"})  # it keeps the one that it is started in
    specification["mounts"] += [
        _bound(bundle / "hosts", "/etc/hosts", read_only=True),
        *map(_in_memory, service["tmpfs"]),
        *(_volume(volume, image, bundle.parent / "volumes") for volume in service["volumes"]),
    ]
    return specification


def _bound(source, target, read_only):
    options = ["rbind", "ro" if read_only else "rw"]
    return {"type": "bind", "source": str(source), "destination": target, "options": options}


def _in_memory(target):
    options = ["noexec", "nosuid", "nodev"]  # Docker's defaults
    return {"type": "tmpfs", "source": "tmpfs", "destination": target, "options": options}


def _volume(volume, image, volumes):
    """A new named volume starts as a copy of the image's folder, with its owner and mode."""
    source = volume["source"]
    if volume["type"] == "volume" and not (source := volumes / source).exists():
        original = image.root / volume["target"].lstrip("/")
        shutil.copytree(original, source)
        os.chown(source, original.stat().st_uid, original.stat().st_gid)
    return _bound(source, volume["target"], volume.get("read_only", False))

"""A contender in its host process, as the harness sees it. None is timed before it has been shown to confine."""

import os
import select
import socket
import sys
from pathlib import Path
from statistics import median

from benchmarks.harness.json_process import JsonProcess
from benchmarks.harness.supplies import CHECKOUT

TRUE = ["/bin/true"]
NO_NAMESPACES = "turngate, no namespaces"
LIKE_DOCKER = (sys.executable, "-m", "tests.machines.simulate", "docker")


def start_host(stack, prefix=()):
    return stack.enter_context(JsonProcess([*prefix, sys.executable, "-m", "benchmarks.harness.host"], cwd=CHECKOUT))


class Entrant:
    def __init__(self, host, name, workspace, **options):
        self.host, self.name = host, name
        host.request("open", [name, str(workspace), options])
        self.first_call = self.seconds(TRUE)
        self._check_confinement(workspace)

    def run(self, argv):
        """The exit code and the output."""
        return self.host.request("repeat", [self.name, argv, 1])[0][1:]

    def seconds(self, argv, count=1, expected=""):
        return median(self._checked(self.host.request("repeat", [self.name, argv, count]), expected))

    def seconds_together(self, first, second, expected=""):
        return max(self._checked(self.host.request("together", [self.name, first, second]), expected))

    def pid(self):
        return self.host.request("pid", [])

    def uses_namespaces(self):
        return self.run(["readlink", "/proc/self/ns/mnt"])[1].strip() != os.readlink(f"/proc/{self.pid()}/ns/mnt")

    def _checked(self, outcomes, expected):
        for seconds, code, output in outcomes:
            if code != 0 or expected not in output:
                raise RuntimeError(f"{self.name} exited with {code}, {expected=}, and wrote: {output[-1000:]}")
            yield seconds

    def _check_confinement(self, workspace):
        """The bare contender takes the same test, and must get through."""
        files = Path(workspace, "probe"), Path(workspace).parent / "probe"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            script = f': 3<>/dev/tcp/127.0.0.1/{listener.getsockname()[1]}; touch "$@"; echo ran'
            self.seconds(["bash", "-c", script, "bash", *map(str, files)], expected="ran")
            connected = bool(select.select([listener], [], [], 0)[0])
        inside, outside = (file.exists() for file in files)
        for file in files:
            file.unlink(missing_ok=True)
        if not inside or {outside, connected} != {self.name == "bare"}:
            raise RuntimeError(f"{self.name} does not follow the policy: wrote {inside=}, {outside=}, {connected=}")


def enter_each(stack, names, workspace, prefix=()):
    """Each in a process of its own, so that none pays for another's threads and memory."""
    return {name: Entrant(start_host(stack, prefix), name, workspace) for name in names}


def enter_without_namespaces(stack, workspace):
    entrant = Entrant(start_host(stack, LIKE_DOCKER), "turngate", workspace)
    if entrant.uses_namespaces():
        raise RuntimeError("turngate made namespaces on a machine that was meant to allow none")
    return entrant

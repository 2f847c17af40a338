"""Round trips and idle memory of `turngate serve` and, if it is on PATH, `codex app-server`, in one run.

Run it with `benchmarks/run wire`, which leaves Codex no network to reach its services by.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.harness.json_process import JsonProcess
from benchmarks.harness.memory import descendants, total_bytes
from benchmarks.harness.timing import median_times

ROUNDS = 20
CALLS_A_ROUND = 10
EXEC = {"command": ["/bin/true"], "sandboxPolicy": {"type": "workspaceWrite"}}


class Server(JsonProcess):
    def __init__(self, command, base):
        variables = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "CODEX_"))}
        super().__init__(
            command,
            cwd=base / "workspace",
            env={**variables, "HOME": str(base / "home")},
            stderr=subprocess.DEVNULL,
        )
        self.request("initialize", {"clientInfo": {"name": "benchmark", "version": "1"}})
        self.thread = self.request("thread/start", {"sandbox": "workspace-write"})["thread"]["id"]

    def request(self, method, params, copies=1):
        result = super().request(method, params, copies)
        if result.get("exitCode") or result.get("exit_code"):
            raise SystemExit(f"the command failed: {result}")
        return result


def report_memory(name, server):
    """RSS counts shared pages once for each process, and PSS once in all. Codex's Node launcher is left out."""
    time.sleep(1)
    family = [server.process.pid, *descendants(server.process.pid)]
    pids = [pid for pid in family if Path(f"/proc/{pid}/exe").resolve().name != "node"]
    rss, pss = (total_bytes(pids, key) for key in ("Rss", "Pss"))
    print(f"{name:48}{rss / 1e6:7.1f} MB RSS{pss / 1e6:7.1f} MB PSS{len(pids):3} processes")


def main():
    commands = {"turngate": [sys.executable, "-m", "turngate", "serve"]}
    if codex := shutil.which("codex"):
        commands["codex"] = [codex, "app-server"]
    with ExitStack() as stack:
        base = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        for folder in ("home", "workspace"):
            (base / folder).mkdir()
        servers = {name: stack.enter_context(Server(command, base)) for name, command in commands.items()}
        for name, server in servers.items():
            report_memory(f"{name}, one idle thread", server)
        ours = servers["turngate"]
        call = {"threadId": ours.thread, "tool": "shell", "input": {"command": ["/bin/true"]}}
        jobs = {f"{name}, command/exec": partial(each.request, "command/exec", EXEC) for name, each in servers.items()}
        jobs["turngate, tool/call"] = partial(ours.request, "tool/call", call)
        jobs["bare spawn"] = partial(subprocess.run, ["/bin/true"], check=True)
        times = median_times(jobs, ROUNDS, CALLS_A_ROUND)
        for name, server in servers.items():
            report_memory(f"{name}, idle again after the calls", server)
        ours.request("tool/call", {**call, "input": {"command": "sleep 0.5"}}, copies=8)
        report_memory("turngate, idle after 8 calls at once", ours)
    for name, seconds in times.items():
        print(f"{name:48}{seconds * 1000:7.2f} ms{seconds / times['turngate, command/exec']:8.1f}x")


if __name__ == "__main__":
    main()

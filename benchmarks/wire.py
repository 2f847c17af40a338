"""Round trips and idle memory of `turngate serve` and, if it is on PATH, `codex app-server`, in one run.

Linux only. Codex tries to reach its services, so run it with no network:
`unshare -rn sh -c 'ip link set lo up; python benchmarks/wire.py'`.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

ROUNDS = 20
CALLS_A_ROUND = 10
EXEC = {"command": ["/bin/true"], "sandboxPolicy": {"type": "workspaceWrite"}}


class Server:
    def __init__(self, command, base):
        variables = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "CODEX_"))}
        self.process = subprocess.Popen(
            command,
            cwd=base / "workspace",
            env={**variables, "HOME": str(base / "home")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.request("initialize", {"clientInfo": {"name": "benchmark", "version": "1"}})
        self.thread = self.request("thread/start", {"sandbox": "workspace-write"})["thread"]["id"]

    def request(self, method, params, copies=1):
        self.process.stdin.write((json.dumps({"id": "b", "method": method, "params": params}) + "\n").encode() * copies)
        self.process.stdin.flush()
        for _ in range(copies):
            while (message := json.loads(self.process.stdout.readline())).get("id") != "b":
                pass
        result = message["result"]
        if result.get("exitCode") or result.get("exit_code"):
            raise SystemExit(f"the command failed: {result}")
        return result

    def close(self):
        self.process.stdin.close()
        self.process.wait()


def process_tree(pid):
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for child in children.split() for each in process_tree(int(child)))]


def report_memory(name, server):
    """RSS counts shared pages once for each process, and PSS once in all. Codex's Node launcher is left out."""
    time.sleep(1)
    pids = [pid for pid in process_tree(server.process.pid) if Path(f"/proc/{pid}/exe").resolve().name != "node"]
    rollups = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids]
    rss, pss = (sum(int(text.split(f"\n{key}:")[1].split()[0]) for text in rollups) for key in ("Rss", "Pss"))
    print(f"{name:48}{rss * 1024 / 1e6:7.1f} MB RSS{pss * 1024 / 1e6:7.1f} MB PSS{len(pids):3} processes")


def median_times(jobs):
    """Take turns, so that a change in the machine's load falls on every job alike."""
    samples = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            for _ in range(CALLS_A_ROUND):
                start = time.perf_counter()
                job()
                samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in samples.items()}


def main():
    commands = {"turngate": [sys.executable, "-m", "turngate", "serve"]}
    if codex := shutil.which("codex"):
        commands["codex"] = [codex, "app-server"]
    with ExitStack() as stack:
        base = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        for folder in ("home", "workspace"):
            (base / folder).mkdir()
        servers = {name: stack.enter_context(closing(Server(command, base))) for name, command in commands.items()}
        for name, server in servers.items():
            report_memory(f"{name}, one idle thread", server)
        ours = servers["turngate"]
        call = {"threadId": ours.thread, "tool": "shell", "input": {"command": ["/bin/true"]}}
        jobs = {f"{name}, command/exec": partial(each.request, "command/exec", EXEC) for name, each in servers.items()}
        jobs["turngate, tool/call"] = partial(ours.request, "tool/call", call)
        jobs["bare spawn"] = partial(subprocess.run, ["/bin/true"], check=True)
        times = median_times(jobs)
        for name, server in servers.items():
            report_memory(f"{name}, idle again after the calls", server)
        ours.request("tool/call", {**call, "input": {"command": "sleep 0.5"}}, copies=8)
        report_memory("turngate, idle after 8 calls at once", ours)
    for name, seconds in times.items():
        print(f"{name:48}{seconds * 1000:7.2f} ms{seconds / times['turngate, command/exec']:8.1f}x")


if __name__ == "__main__":
    main()

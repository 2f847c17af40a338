"""Many calls at once, with and without faults. The tests run a short storm; this runs one of any length:

python -m tests.load.storm CALLS [--faults]
"""

import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from turngate import Session
from turngate.sandbox.helper.meter import PARENT, all_processes

AT_ONCE = 64


def descendants():
    """Each process below this one, with its depth."""
    parents = {pid: int(fields[PARENT]) for pid, fields in all_processes().items()}
    found, generation, depth = {}, {os.getpid()}, 0
    while generation := {pid for pid, parent in parents.items() if parent in generation}:
        depth += 1
        found.update(dict.fromkeys(generation, depth))
    return found


def footprint():
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return {
        "megabytes": resident >> 20,
        "descriptors": len(os.listdir("/proc/self/fd")),
        "processes": len(descendants()),
    }


def kill_helpers(stop, seed):
    """Keepers and cells. The listener is a thread of its cell, so it goes with it."""
    chance = random.Random(seed)
    while not stop.wait(chance.uniform(0.02, 0.2)):
        helpers = [pid for pid, depth in descendants().items() if depth == 2 or (depth == 1 and chance.random() < 0.3)]
        try:
            if helpers:
                os.kill(chance.choice(helpers), signal.SIGKILL)
        except ProcessLookupError:
            pass


def storm(session, workspace, outside, calls, *, faults=False, at_once=AT_ONCE):
    """Checks every result, and gives how many had each status."""

    def call(number):
        script = f"echo {number} >> ran; read word; echo $word; : > {outside}/{number}; exit {number % 100 + 1}"
        result = session.shell(script, stdin=f"word{number}\n")
        if result.status == "failed":
            assert faults and "sandbox" in result.reason, result.reason
        elif result.exit_code != 128 + signal.SIGKILL or not faults:
            assert (result.stdout, result.exit_code) == (f"word{number}\n", number % 100 + 1), result
            assert [denial.target for denial in result.denials] == [f"{outside}/{number}"], result
        return result.status

    (workspace / "ran").write_text("")
    stop = threading.Event()
    with ThreadPoolExecutor(at_once + 1) as pool:
        killer = pool.submit(kill_helpers, stop, calls) if faults else None
        try:
            statuses = Counter(pool.map(call, range(calls)))
        finally:
            stop.set()
    if killer:
        killer.result()
    runs = Counter((workspace / "ran").read_text().split())
    assert max(runs.values()) == 1, "a command ran twice"
    assert len(runs) >= calls - statuses["failed"] or faults
    assert not list(outside.iterdir()), "a command ran unconfined"
    return statuses


def main(calls, *options):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as base:
        workspace, outside = Path(base, "workspace"), Path(base, "outside")
        for folder in (workspace, outside):
            folder.mkdir()
        with Session(workspace, approval="never") as session:
            for _ in range(10):
                started = time.monotonic()
                statuses = storm(session, workspace, outside, int(calls) // 10, faults="--faults" in options)
                print(dict(statuses), footprint(), f"{int(calls) / 10 / (time.monotonic() - started):.0f} calls/s")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Many live sessions in one process: `python -m benchmarks.sessions [COUNT]`.

A start is opening a session and running its first command. Memory is the proportional set size of this process and
all its descendants; what the kernel keeps for namespaces and mounts is shown apart, as the growth of its slabs.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.harness.memory import descendants, field_bytes, tree_bytes
from turngate import Session

CALLS = 4000
COMMAND = ["/bin/true"]


def memory():
    pid = os.getpid()
    return (
        tree_bytes(pid),
        field_bytes("/proc/meminfo", "Slab"),
        1 + len(descendants(pid)),
        len(os.listdir("/proc/self/fd")),
    )


def call(session):
    result = session.shell(COMMAND)
    assert result.exit_code == 0, result.model_output


def rate(jobs, threads):
    """Each thread takes its own share of the jobs in turn."""

    def work(share):
        for number in range(CALLS // threads):
            share[number % len(share)]()

    with ThreadPoolExecutor(threads) as pool:
        began = time.perf_counter()
        list(pool.map(work, [jobs[first::threads] for first in range(threads)]))
        return CALLS // threads * threads / (time.perf_counter() - began)


def measure(base, count, stack):
    before, sessions, starts = memory(), [], []
    for number in range(count):
        (base / str(number)).mkdir()
        began = time.perf_counter()
        sessions.append(stack.enter_context(Session(base / str(number))))
        call(sessions[-1])
        starts.append((time.perf_counter() - began) * 1000)
    typical, slow = statistics.median(starts), sorted(starts)[count * 95 // 100]
    print(f"start: median {typical:.1f} ms, 95th percentile {slow:.1f} ms, first (with imports) {starts[0]:.1f} ms")

    # Some builds of Python would close the sessions' descriptors one by one, though each closes on exec anyway.
    bare = [partial(subprocess.run, COMMAND, check=True, close_fds=False)] * count
    for threads in sorted({1, min(count, 2 * (os.cpu_count() or 1)), count}):
        confined, plain = rate([partial(call, session) for session in sessions], threads), rate(bare, threads)
        print(f"{threads:4} threads: {confined:6.0f} calls a second; bare spawns {plain:6.0f}; {confined / plain:.2f}x")

    own, kernel, processes, files = ((after - then) / count for after, then in zip(memory(), before, strict=True))
    print(
        f"each: {own / 1e6:.1f} MB, {kernel / 1e6:.1f} MB of slabs, {processes:.1f} processes, {files:.1f} descriptors"
    )


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    print(f"{count} sessions, {os.cpu_count()} cores, up to {resource.getrlimit(resource.RLIMIT_NOFILE)[0]} open files")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as base, ExitStack() as stack:
        os.environ["XDG_STATE_HOME"] = f"{base}/state"
        measure(Path(base), count, stack)


if __name__ == "__main__":
    main()

"""A sandboxed download through the proxy, against the same one made directly: `benchmarks/run proxy`."""

import subprocess
import sys
import tempfile
import time
from functools import partial

from benchmarks.harness.timing import medians, take_turns
from turngate import Session

# On loopback, so that nothing leaves the machine, but not among the addresses that bypass the proxy.
HOST = "127.0.0.2"
GIGABYTE = 10**9
ROUNDS = 3
PARALLEL = 200
PROTOCOLS = {
    "plain HTTP": "",
    "CONNECT": "--proxytunnel",
    "SOCKS5": '--proxy "$FTP_PROXY"',
    "redirected": "--noproxy '*'",
}

SERVER = f"""
import socket, threading
listener = socket.create_server(({HOST!r}, 0), backlog=1024)
print(listener.getsockname()[1], flush=True)
block = bytes(10**6)
everyone = threading.Barrier({PARALLEL})

def serve(sock):
    with sock:
        _, mode, size = sock.recv(65536).split()[1].split(b"/")[:3]
        if mode == b"together":
            everyone.wait(60)
        sock.sendall(b"HTTP/1.1 200 OK\\r\\nConnection: close\\r\\nContent-Length: %s\\r\\n\\r\\n" % size)
        for _ in range(int(size) // len(block)):
            sock.sendall(block)

while True:
    threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()
"""


def direct(script):
    return subprocess.run(["env", "no_proxy=*", "bash", "-c", script], capture_output=True, text=True).stdout


def megabytes_per_second(run, options, url, size, count=1):
    start = time.perf_counter()
    sizes = run(f"curl -fsS {options} -o /dev/null -w '%{{size_download}}\\n' '{url}'").split()
    seconds = time.perf_counter() - start
    if sizes != [str(size)] * count:
        sys.exit(f"curl {options} {url}: {sizes.count(str(size))} of {count} downloads arrived whole")
    return size * count / seconds / 1e6


def peak_megabytes():
    # Not `ru_maxrss`, which starts at the peak of the process that this one was forked from.
    with open("/proc/self/status") as status:
        return int(status.read().partition("VmHWM:")[2].split()[0]) / 1000


def compare(session, label, url, size, options="", count=1):
    def sandboxed(script):
        return session.shell(script).stdout

    jobs = {"direct": (direct, options)} | {name: (sandboxed, f"{options} {how}") for name, how in PROTOCOLS.items()}
    turns = {name: partial(megabytes_per_second, *job, url, size, count) for name, job in jobs.items()}
    speeds = medians(take_turns(turns, ROUNDS))
    print(f"{label}: peak memory of the host process {peak_megabytes():.1f} MB")
    for name, speed in speeds.items():
        print(f"  {name:12}{speed:8.0f} MB/s{speed / speeds['direct']:7.2f} of direct")


def main():
    server = subprocess.Popen([sys.executable, "-c", SERVER], stdout=subprocess.PIPE)
    try:
        base = f"http://{HOST}:{int(server.stdout.readline())}"
        with tempfile.TemporaryDirectory() as folder, Session(cwd=folder, allow_hosts=[HOST]) as session:
            for label, size in ("100 MB", GIGABYTE // 10), ("1 GB", GIGABYTE):
                compare(session, label, f"{base}/alone/{size}", size)
            size = GIGABYTE // PARALLEL
            url = f"{base}/together/{size}/[1-{PARALLEL}]"
            options = f"--parallel --parallel-immediate --parallel-max {PARALLEL}"
            compare(session, f"{PARALLEL} connections at once", url, size, options, PARALLEL)
    finally:
        server.kill()


if __name__ == "__main__":
    main()

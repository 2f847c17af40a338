"""Helpers that tests share."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

TURNGATE = [sys.executable, "-m", "turngate"]
GRANULAR_ON = {
    "granular": dict.fromkeys(
        ("sandbox_approval", "rules", "skill_approval", "request_permissions", "mcp_elicitations"), True
    )
}


class Recorder:
    """An approver that gives the answers in turn, then repeats the last, and keeps the requests."""

    def __init__(self, *answers):
        self.answers = answers or ("accept",)
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        return self.answers[min(len(self.requests), len(self.answers)) - 1]


def turngate_cli(*arguments, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([*TURNGATE, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def bare(script, cwd):
    """The same script with no sandbox at all."""
    return subprocess.run(
        ["bash", "-c", script], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    command = ["git", "-C", str(folder), *identity, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def processes_with(marker):
    """The ids of the host's processes whose command line holds a marker that the test made up."""
    if sys.platform == "darwin":
        listing = subprocess.check_output(["/bin/ps", "-axww", "-o", "pid=,command="], text=True, errors="replace")
        return [int(line.split()[0]) for line in listing.splitlines() if marker in line]
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        try:
            if marker.encode() in Path(f"/proc/{entry}/cmdline").read_bytes():
                found.append(int(entry))
        except OSError:
            pass
    return found


def remove_tree(path):
    subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True, check=False)
    shutil.rmtree(path)

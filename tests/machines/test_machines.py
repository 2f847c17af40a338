"""What turngate makes of the machine that it finds itself on."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.machines.simulate import MACHINES
from tests.support import TURNGATE, needs
from turngate.sandbox.linux.abi import ARCHITECTURES

ROOT = Path(__file__).parents[2]
REPORT_BACKEND = "import turngate; s = turngate.Session(); s.shell('true'); print(s._gate.sandbox.backend().name)"
HEADERS = {"x86_64": "/usr/x86_64-linux-gnu/include", "aarch64": "/usr/aarch64-linux-gnu/include"}


def on(machine, *command, cwd):
    simulate = [sys.executable, "-m", "tests.machines.simulate", machine, *map(str, command)]
    variables = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.run(simulate, cwd=cwd, env=variables, capture_output=True, text=True, check=False)


@needs("gcc")
@pytest.mark.parametrize("machine", [name for name in MACHINES if MACHINES[name][2] and name != "this-kernel"])
def test_the_strongest_back_end_that_works_is_chosen(machine, workspace, home):
    if on("this-kernel", sys.executable, "-c", REPORT_BACKEND, cwd=workspace).stdout != "namespaces\n":
        pytest.skip("a machine cannot be made to look better than it is")
    (home / ".cache").mkdir()
    assert on(machine, sys.executable, "-c", REPORT_BACKEND, cwd=workspace).stdout == MACHINES[machine][2] + "\n"


def test_with_no_back_end_nothing_runs_and_the_way_forward_is_named(workspace):
    done = on("nothing", *TURNGATE, "run", "--", "touch", "made", cwd=workspace)
    assert done.returncode == 125
    assert all(word in done.stderr for word in ("user namespaces", "Landlock", "external-sandbox"))
    assert not (workspace / "made").exists()
    assert (
        on("nothing", *TURNGATE, "run", "-s", "external-sandbox", "--", "touch", "made", cwd=workspace).returncode == 0
    )


@needs("setarch")
def test_an_unknown_architecture_is_refused(workspace):
    done = on("this-kernel", "setarch", "linux32", *TURNGATE, "run", "--", "touch", "made", cwd=workspace)
    assert (done.returncode, "architecture" in done.stderr) == (125, True)
    assert not (workspace / "made").exists()


@needs("cpp")
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_call_numbers_are_those_of_the_kernels_headers(architecture):
    foreign = [] if architecture == os.uname().machine else ["-nostdinc", "-I", HEADERS[architecture]]
    if foreign and not os.path.isdir(HEADERS[architecture]):
        pytest.skip(f"needs the kernel's headers for {architecture}")
    audit, calls = ARCHITECTURES[architecture]
    names = {*calls, *(name for _, table in ARCHITECTURES.values() for name in table)}
    source = "#include <asm/unistd.h>\n#include <linux/audit.h>\n" + f"@audit AUDIT_ARCH_{architecture.upper()}\n"
    source += "".join(f"@{name} __NR_{name}\n" for name in names)
    expanded = subprocess.run(["cpp", "-P", *foreign], input=source, capture_output=True, text=True, check=True).stdout
    theirs = {name: eval(value) for name, value in re.findall(r"^@(\w+) ([\d(].*)", expanded, re.MULTILINE)}
    assert theirs.pop("audit") == audit
    # Calls that are newer than these headers have one number everywhere.
    assert {name: number for name, number in calls.items() if number < 424 or name in theirs} == theirs


def test_under_another_listener_nothing_runs_and_the_reason_is_named(workspace):
    code = """
import ctypes, struct, subprocess, sys
from turngate.sandbox.linux import kernel
allow_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
kernel.call("seccomp", 1, 8, struct.pack("HP", 1, ctypes.addressof(allow_all)))
sys.exit(subprocess.call(sys.argv[1:]))
"""
    done = on("this-kernel", sys.executable, "-c", code, *TURNGATE, "run", "--", "touch", "made", cwd=workspace)
    assert (done.returncode, "one seccomp listener" in done.stderr) == (125, True)
    assert not (workspace / "made").exists()

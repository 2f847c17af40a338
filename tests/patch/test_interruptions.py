"""What is left when a program is stopped in the middle of a patch."""

import signal
import subprocess
import sys

import pytest

from tests.config.files import write
from tests.patch.support import patch, tree
from tests.support import TURNGATE, eventually

NAMES = [f"f{number}" for number in range(500)]
OLD = b"old\n" * 100
# It stops itself as soon as it can see that the patch has begun.
PROGRAM = """
import os, signal, sys, threading, turngate

def stop():
    while len(os.listdir()) == {count} and b"new" not in open("f0", "rb").read():
        pass
    {how}

with turngate.Session(".") as session:
    (stopper := threading.Thread(target=stop)).start()
    session.apply_patch(sys.stdin.read())
    stopper.join()
"""


@pytest.fixture
def text(workspace):
    for name in NAMES:
        (workspace / name).write_bytes(OLD)
    return patch("\n".join(f"*** Update File: {name}\n+new" for name in NAMES))


def test_a_killed_program_leaves_each_file_whole(workspace, outside, text):
    command = [*TURNGATE, "patch", "-C", workspace, write(outside / "patch", text)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as program:
        eventually(lambda: "new" in (workspace / "f0").read_text())
        program.kill()
    assert {(workspace / name).read_bytes().removesuffix(b"new\n") for name in NAMES} == {OLD}


@pytest.mark.parametrize(
    ("how", "status"), [("signal.raise_signal(signal.SIGINT)", -signal.SIGINT), ("session.close()", 0)]
)
def test_ctrl_c_and_closing_let_a_patch_finish(workspace, text, how, status):
    command = [sys.executable, "-c", PROGRAM.format(count=len(NAMES), how=how)]
    program = subprocess.run(
        command, cwd=workspace, input=text, text=True, capture_output=True, check=False, timeout=100
    )
    assert program.returncode == status, program.stderr
    assert tree(workspace) == dict.fromkeys(NAMES, OLD + b"new\n")

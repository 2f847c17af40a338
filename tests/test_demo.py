import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

DEMO = [sys.executable, str(Path(__file__).parent.parent / "examples/demo/demo.py")]


def test_with_no_terminal_it_answers_itself():
    ran = subprocess.run(DEMO, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert all(text in ran.stdout for text in ("answers yes itself", "FAILED", "Blocked", "still confined"))


@pytest.mark.parametrize(("answer", "ending", "status"), [("y", "still confined", 0), ("n", "was not written", 1)])
def test_on_a_terminal_it_asks(answer, ending, status):
    demo = pexpect.spawn(DEMO[0], DEMO[1:])
    demo.expect_exact("/N] ")
    demo.sendline(answer)
    assert ending in demo.read().decode()
    assert demo.wait() == status

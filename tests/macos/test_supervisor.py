"""Orphans are found and ended without Linux's subreaper."""

import os
import subprocess
import sys

import pytest

from tests.macos import linux_process_table
from tests.support import processes_with
from turngate import Command, Limits
from turngate.sandbox.cells import Cell, Pool
from turngate.sandbox.helper.channel import Channel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on a Mac the shared suite covers the real table")


@pytest.fixture
def mark():
    return f"30.{int.from_bytes(os.urandom(6))}"


@pytest.fixture
def start(workspace, mark):
    ours, theirs = Channel.pair()
    command = [sys.executable, "-P", linux_process_table.__file__, str(theirs.fileno())]
    with subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True), open(os.devnull, "w") as null:
        theirs.close()
        ours.send(({"PATH": os.defpath, "MARK": mark},))

        def run(script, marked=True, **fields):
            cell = Cell(ours, None, Pool())
            command = Command(["bash", "-c", script], str(workspace), **fields)
            cell.run(command, [null.fileno()] * 2, marker=mark if marked else None)
            return cell

        yield run
        ours.close()


@pytest.mark.parametrize(("script", "marked"), [("set -m; sleep {} &", False), ("setsid -f sleep {}; sleep 0.2", True)])
def test_what_is_left_running_is_ended(start, mark, script, marked):
    with subprocess.Popen(["sleep", "30"]) as bystander:
        report = start(script.format(mark), marked).read_report()
        assert (report.exit_code, report.finished, report.leftovers) == (0, True, True)
        assert not processes_with(mark)
        assert bystander.poll() is None
        bystander.kill()


def test_a_kept_job_is_followed_until_it_ends(start, workspace):
    os.mkfifo(workspace / "go")
    cell = start("cat go &", keep_background=True, limits=Limits(processes=None))
    assert not cell.read_report().finished
    (workspace / "go").write_text("")
    assert cell.read_report().finished


@pytest.mark.parametrize(
    ("limit", "value", "script"),
    [
        ("processes", 4, "for _ in 1 2 3 4 5 6; do sleep 30 & done; wait"),
        ("memory_bytes", 20 << 20, f"{sys.executable} -c 'import time; held = b\"x\" * (50 << 20); time.sleep(30)'"),
        ("cpu_seconds", 0.1, "while ((SECONDS < 30)); do :; done"),
    ],
    ids=["processes", "memory", "cpu"],
)
def test_caps(start, limit, value, script):
    assert start(script, limits=Limits(**{limit: value})).read_report().limit == limit

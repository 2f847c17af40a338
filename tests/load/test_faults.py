"""Each fault ends in a right result or a clear error. Nothing runs unconfined or twice, and the next call works."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.load.storm import descendants, footprint, storm
from tests.support import eventually, needs, processes_with
from turngate import Session


@pytest.fixture
def session(workspace):
    with Session(workspace, approval="never") as opened:
        yield opened


def in_own_process(code, workspace, *prefix):
    done = subprocess.run(
        [*prefix, sys.executable, "-c", textwrap.dedent(code)],
        cwd=workspace,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_many_calls_at_once_leave_nothing_behind(session, workspace, outside):
    assert storm(session, workspace, outside, 400) == {"denied": 400}
    before = footprint()
    assert storm(session, workspace, outside, 800) == {"denied": 800}
    eventually(lambda: footprint()["processes"] <= max(before["processes"], 5))
    after = footprint()
    assert after["descriptors"] <= before["descriptors"] + 16
    assert after["megabytes"] <= before["megabytes"] + 10


def test_helpers_that_are_killed_at_random(session, workspace, outside):
    statuses = storm(session, workspace, outside, 600, faults=True, at_once=8)
    assert statuses["denied"]
    assert storm(session, workspace, outside, 20) == {"denied": 20}


@pytest.mark.parametrize("depth", [1, 2], ids=["keeper", "cell"])
def test_a_helper_killed_under_a_command_takes_the_command_along(session, workspace, depth):
    marker = f"600.{uuid.uuid4().int % 10**12}"
    others = set(descendants())
    kept = session.shell('f=$(mktemp); echo kept > "$f"; printf %s "$f"').stdout
    with ThreadPoolExecutor() as pool:
        call = pool.submit(session.shell, f"(setsid sleep {marker} &); touch started; sleep {marker}")
        eventually((workspace / "started").exists)
        for pid, found_at in descendants().items():
            if found_at == depth and pid not in others:
                os.kill(pid, signal.SIGKILL)
        assert (call.result().status, "was lost" in call.result().reason) == ("failed", True)
    eventually(lambda: not processes_with(marker))
    assert session.shell(["cat", kept]).stdout == "kept\n"


def test_a_cell_that_is_stopped_does_not_hang_its_call(session):
    others = set(descendants())
    session.shell("true")
    for pid, depth in descendants().items():
        if depth == 2 and pid not in others:
            os.kill(pid, signal.SIGSTOP)
    assert session.shell("true", timeout_ms=100).status == "timed_out"
    assert session.shell("echo next").stdout == "next\n"


def test_running_out_of_descriptors(workspace, outside):
    code = f"""
        import os, resource, turngate
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        turngate.Session().shell("touch {outside}/f").model_output
        for warm in (False, True):
            for spare in range(16):
                with turngate.Session() as session:
                    warm and session.shell("true")
                    held = []
                    try:
                        while True:
                            held.append(os.dup(0))
                    except OSError:
                        [os.close(held.pop()) for _ in range(spare)]
                    result = session.shell("echo ran; touch {outside}/f")
                    [os.close(descriptor) for descriptor in held]
                    assert result.status == "denied" or "Too many open files" in result.reason, (spare, result)
                    assert session.shell("echo next").stdout == "next\\n"
        print(len(os.listdir("/proc/self/fd")))
    """
    assert int(in_own_process(code, workspace)) < 16
    assert not list(outside.iterdir())


@needs("unshare")
def test_a_full_disk(workspace, base):
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs a mount namespace for its small disk")
    (disk := base / "disk").mkdir()
    code = f"""
        import os, subprocess, turngate
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m,nr_inodes=300", "small", "{disk}"], check=True)
        os.chdir("{disk}"); os.mkdir("work"); os.environ["XDG_STATE_HOME"] = "{disk}/state"
        open("work/a", "w").write("old\\n")
        patch = "*** Begin Patch\\n*** Update File: a\\n-old\\n+new\\n*** Add File: b\\n+x\\n*** End Patch"
        with turngate.Session("work") as session:
            assert "No space left" in session.shell("cat /dev/zero > $(mktemp -p . fill.XXX)").stderr
            result = session.apply_patch(patch)
            assert result.status == "failed" and "No space left" in result.reason, result
            assert open("work/a").read() == "old\\n" and not os.path.exists("work/b")
            session.shell("for i in $(seq 400); do : > fill.$i; done")
            with turngate.Session("work") as second:
                result = second.shell("echo ran")
                assert result.stdout == "ran\\n" or "No space left" in result.reason, result
                session.shell("rm -r fill.*")
                assert second.shell("echo next").stdout == "next\\n"
            assert session.apply_patch(patch).status == "completed"
    """
    in_own_process(code, workspace, "unshare", "-Urm")


def test_the_state_folder_is_removed_under_a_session(session, home):
    session.shell("true")
    subprocess.run(["rm", "-rf", home / ".local"], check=False)
    eventually(lambda: session.shell("mktemp").exit_code == 0)


def test_a_host_that_ignores_its_childrens_deaths(workspace):
    code = """
        import signal, socket, turngate
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        socket.setdefaulttimeout(0.001)
        for mode in ("workspace-write", "danger-full-access"):
            with turngate.Session(sandbox=mode) as session:
                print(session.shell("sleep .05; exit 3").exit_code)
    """
    assert in_own_process(code, workspace) == "3\n3\n"


def test_a_guarded_name_that_keeps_coming_and_going(session, workspace):
    done = threading.Event()

    def flicker():
        while not done.wait(0.01):
            (workspace / ".agents").mkdir()
            done.wait(0.01)
            (workspace / ".agents").rmdir()

    with ThreadPoolExecutor() as pool:
        flickering = pool.submit(flicker)
        try:
            results = [session.shell("echo ran") for _ in range(20)]
        finally:
            done.set()
        flickering.result()
    assert [result.stdout for result in results] == ["ran\n"] * 20

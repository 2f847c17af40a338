"""All of the back end but Seatbelt itself, with stand-ins for the system's programs."""

import json
import shlex
import socket
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.macos import stand_ins
from tests.support import Recorder, eventually, needs, processes_with
from turngate import Command, Denial, Session, Terminal, doctor
from turngate.gate import machine
from turngate.sandbox import sandbox
from turngate.sandbox.macos import canaries, programs
from turngate.sandbox.probes import catalogue


@pytest.fixture
def system(base, monkeypatch):
    (folder := base / "system").mkdir()
    for constant, name in (("SANDBOX_EXEC", "sandbox-exec"), ("LOG", "log")):
        command = shlex.join([sys.executable, "-I", "-S", stand_ins.__file__, name, str(folder)])
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)
        monkeypatch.setattr(programs, constant, str(folder / name))
    monkeypatch.setattr(sandbox, "sys", types.SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(machine.places, "spare_state_folder", lambda: str(base / "spare"))
    return folder


@pytest.fixture
def session(system, workspace, monkeypatch):
    monkeypatch.setattr(canaries, "_prove", lambda _: None)
    with Session(workspace) as session:
        yield session


def refusal(workspace):
    with Session(workspace) as session:
        results = [session.shell("touch made") for _ in range(2)]
    assert [result.status for result in results] == ["failed"] * 2
    assert not (workspace / "made").exists()
    return results[0].reason


def test_the_canaries_refuse_a_seatbelt_that_confines_nothing(system, workspace):
    reason = refusal(workspace)
    # The cell ends a stray child whatever the profile does.
    missing = [name for name, description in catalogue.GUARDS.items() if description not in reason]
    assert missing in ([], ["stray_child"])
    assert "external-sandbox" in reason
    assert doctor()[1:3] == (None, reason)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo 'sandbox-exec: unbound variable: x' >&2; exit 65", "unbound variable"),
        ("echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71", "inside another sandbox"),
        ("exit 0", "could not be tried"),
    ],
)
def test_the_canaries_refuse_a_seatbelt_that_runs_nothing(system, workspace, script, said):
    (system / "sandbox-exec").write_text(f"#!/bin/sh\n{script}\n")
    assert said in refusal(workspace)


def test_a_mac_with_no_sandbox_exec(system, workspace):
    (system / "sandbox-exec").unlink()
    assert "has no" in refusal(workspace)


def test_a_logged_denial_leads_to_a_narrow_grant(session, outside):
    target = outside / "report"
    result = session.shell(["touch", str(target)], env={"REFUSE": str(target)}, approver=(asked := Recorder()))
    assert [attempt.denials for attempt in result.attempts] == [[Denial("write", str(target))], []]
    assert asked.requests[0].additional_permissions.write == [str(outside)]
    assert target.exists()


def test_parallel_calls_get_their_own_denials(session, outside):
    targets = [str(outside / name) for name in "abc"]
    with ThreadPoolExecutor() as threads:
        results = threads.map(lambda target: session.shell("true", env={"REFUSE": target}), targets)
    assert [result.denials for result in results] == [[Denial("write", target)] for target in targets]


def test_with_no_log_commands_run_and_the_shortfall_is_named(system, session):
    (system / "log").write_text("#!/bin/sh\necho 'log: Must be admin to run stream command' >&2; exit 77\n")
    assert session.shell("echo ran").stdout == "ran\n"
    assert "administrator" in session._gate.sandbox.backend().shortfalls()[0][1]


def test_loader_variables_reach_the_command_but_not_sandbox_exec(system, session):
    result = session.shell(["printenv", "DYLD_FALLBACK_LIBRARY_PATH"], env={"DYLD_FALLBACK_LIBRARY_PATH": "planted"})
    assert result.stdout == "planted\n"
    assert "planted" not in json.loads((system / "environment.json").read_text()).values()


def test_exit_statuses_and_odd_program_names(session, workspace):
    (workspace / "a=b").write_text("echo ran")
    assert session.shell(["./a=b"]).exit_code == 126
    (workspace / "a=b").chmod(0o755)
    assert session.shell(["./a=b"]).stdout == "ran\n"
    for argv, not_started in ((["no-such-program"], True), (["sh", "-c", "exit 127"], False)):
        execution = session.start_command(Command(argv, str(workspace)))
        execution.wait()
        assert (execution.exit_code, execution.not_started) == (127, not_started)


def test_the_working_folder_is_the_commands_own(session, workspace):
    assert session.shell(["printenv", "PWD"]).stdout == f"{workspace}\n"


def test_a_terminal(session, workspace):
    execution = session.start_command(Command(["stty", "size"], str(workspace), terminal=Terminal(30, 100)))
    execution.wait()
    assert execution.take_output().stdout == b"30 100\r\n"


def test_a_python_file_runs_under_sandbox_exec(system, session, workspace, outside):
    (outside / "tool.py").write_text("import os, sys\nos.write(1, repr((__name__, sys.argv, os.read(0, 9))).encode())")
    command = Command(["tool", "é"], str(workspace), stdin=b"in", python_file=str(outside / "tool.py"))
    execution = session.start_command(command)
    execution.wait()
    assert execution.take_output().stdout.decode() == repr(("__main__", ["tool", "é"], b"in"))
    assert (system / "environment.json").exists()


def test_the_temporary_folder_goes_with_the_session_and_caches_stay(session, home):
    tmp, cache = map(
        Path, session.shell("mktemp $TMPDIR/XXXXXX; mkdir $PIP_CACHE_DIR; echo $PIP_CACHE_DIR").stdout.split()
    )
    assert tmp.exists()
    session.close()
    assert not tmp.parent.exists()
    assert cache.is_dir() and cache.is_relative_to(home / ".local/state/turngate/caches")


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
def test_the_log_is_followed_only_while_the_session_is_open(system, session):
    session.shell("true")
    assert processes_with(str(system))
    session.close()
    eventually(lambda: not processes_with(str(system)))


@needs("curl")
def test_the_proxy_asks_about_a_host(session):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as threads:

        def answer():
            with server.accept()[0] as connection:
                connection.recv(4096)
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

        server.settimeout(30)
        threads.submit(answer)
        fetch = f"curl -sf --noproxy '' http://127.0.0.1:{server.getsockname()[1]}/"
        assert session.shell(fetch, approver=Recorder("decline")).status == "denied"
        assert session.shell(fetch, approver=(asked := Recorder())).stdout == "ok"
    assert [request.kind for request in asked.requests] == ["network"]


def test_a_patch_is_applied_under_sandbox_exec(system, session, workspace):
    result = session.apply_patch("*** Begin Patch\n*** Add File: new/é.txt\n+text\n*** End Patch")
    assert result.status == "completed", result.model_output
    assert (workspace / "new/é.txt").read_text() == "text\n"
    assert (system / "environment.json").exists()

"""Nothing outlives its call, caps hold, and a lost helper costs one call at most."""

import os
import socket
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sandbox.tools import python, ran_quietly
from tests.support import Recorder, eventually, processes_with

BOTH = pytest.mark.parametrize("sandbox", ["workspace-write", "danger-full-access"])


@pytest.fixture
def sleeper():
    """A command that can be told from every other process on the machine."""
    return f"sleep 600.{uuid.uuid4().int % 10**12}"


def running(sleeper):
    return processes_with(sleeper.split()[1])


@BOTH
def test_a_timeout_ends_the_whole_tree(open_session, sandbox, sleeper):
    script = f"trap '' TERM; echo before; (setsid {sleeper} &); {sleeper} & {sleeper} | cat"
    session = open_session(sandbox=sandbox)
    session.shell("true")  # So that the helper's start is no part of the time.
    result = session.shell(script, timeout_ms=1000)
    assert (result.status, result.exit_code, result.stdout) == ("timed_out", 124, "before\n")
    assert not running(sleeper)


@BOTH
def test_what_is_left_running_is_ended_and_the_model_is_told(open_session, sandbox, sleeper):
    result = open_session(sandbox=sandbox).shell(f"(setsid {sleeper} &); echo done")
    assert (result.status, result.stdout) == ("completed", "done\n")
    assert "background" in result.model_output
    assert not running(sleeper)


@BOTH
def test_closing_the_session_ends_a_running_call(open_session, sandbox, sleeper, workspace):
    session = open_session(sandbox=sandbox)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(session.shell, f"touch started; {sleeper}")
        eventually((workspace / "started").exists)
        session.close()
        assert call.result().status == "cancelled"
    assert not running(sleeper)


@BOTH
def test_killing_the_host_ends_its_commands(workspace, home, sandbox, sleeper):
    code = "import os, turngate; turngate.Session(sandbox=os.environ['MODE']).shell(os.environ['SCRIPT'])"
    env = {**os.environ, "MODE": sandbox, "SCRIPT": f"(setsid {sleeper} &); touch started; {sleeper}"}
    with subprocess.Popen([sys.executable, "-c", code], cwd=workspace, env=env) as host:
        eventually((workspace / "started").exists)
        host.kill()
    eventually(lambda: not running(sleeper))
    eventually(lambda: not list(home.glob(".local/state/turngate/sessions/*")))


def test_a_fork_of_the_host_has_cells_of_its_own(workspace):
    code = """
import os, turngate
with turngate.Session() as session:
    session.shell("true")
    if not (pid := os.fork()):
        print(session.shell("echo child").stdout, end="", flush=True)
        session.close()
        os._exit(0)
    os.waitpid(pid, 0)
    print(session.shell("echo parent").stdout, end="")
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=workspace, capture_output=True, text=True, check=True)
    assert done.stdout == "child\nparent\n"


def test_a_session_that_is_dropped_closes_itself(workspace, home):
    from turngate import Session

    ran_quietly(Session(workspace).shell("true"))
    eventually(lambda: not list(home.glob(".local/state/turngate/sessions/*")))


def test_the_process_cap(open_session, sleeper):
    session, most = open_session(limits={"processes": 32}), 0
    with ThreadPoolExecutor() as pool:
        call = pool.submit(session.shell, ["bash", "-c", "for i in $(seq 100); do $S & done; wait"], env={"S": sleeper})
        while not call.done():
            most = max(most, len(running(sleeper)))
    assert "processes = 32" in call.result().model_output
    assert not running(sleeper)
    assert ran_quietly(session.shell("echo next")) == "next\n"
    from turngate.sandbox.linux.process_ids import has_ids_per_namespace

    if has_ids_per_namespace() and session.shell("echo $PPID").stdout == "1\n":
        assert most <= 32


@BOTH
@pytest.mark.parametrize(
    ("limit", "value", "script"),
    [
        ("memory_bytes", 100 << 20, python("import time; a = b'x' * (300 << 20); time.sleep(60)")),
        ("cpu_seconds", 1, "for i in 1 2; do while :; do :; done & done; wait"),
        ("file_bytes", 1 << 20, "head -c 2M /dev/zero > big"),
    ],
)
def test_the_cap_that_was_hit_is_named(open_session, workspace, sandbox, limit, value, script):
    session = open_session(sandbox=sandbox, limits={limit: value})
    result = session.shell(script)
    assert result.exit_code != 0
    assert result.data == {"limit": limit}
    assert limit in result.model_output
    assert all(path.stat().st_size <= 1 << 20 for path in workspace.iterdir())
    assert session.shell("echo next").model_output == "Exit code: 0\nOutput:\nnext"


def test_a_published_port_answers_the_host_until_the_session_closes(open_session):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    session = open_session(background="keep", approver=Recorder())
    serve = f"import os, socket; s = socket.create_server(('127.0.0.1', {port})); os.fork() and exit()\n"
    serve += "while True: s.accept()[0].sendall(b'hello')"
    assert session.shell(python(serve), additional_permissions={"publish": [port]}).exit_code == 0
    with socket.create_connection(("127.0.0.1", port)) as client:
        assert client.recv(5) == b"hello"
    session.close()
    eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)))


def test_parallel_calls_keep_their_own_results(session, outside):
    barrier = threading.Barrier(16)

    def call(number):
        barrier.wait()
        return session.shell(f"echo {number}; touch $OUT/{number}; exit {number}")

    with ThreadPoolExecutor(16) as pool:
        for number, result in enumerate(pool.map(call, range(16))):
            assert (result.stdout, result.exit_code) == (f"{number}\n", number)
            assert [denial.target for denial in result.denials] == [f"{outside}/{number}"]


@BOTH
def test_a_command_on_a_terminal_controls_it(open_session, workspace, sandbox):
    from turngate import Command, Terminal

    argv = ["sh", "-c", "stty size < /dev/tty; echo by name > $(tty); echo stream > /dev/stdout"]
    execution = open_session(sandbox=sandbox).start_command(Command(argv, str(workspace), terminal=Terminal(10, 20)))
    execution.wait()
    assert execution.take_output()[:2] == (0, b"10 20\r\nby name\r\nstream\r\n")


def test_a_signal_handler_can_end_a_command_while_another_signals_it(session, workspace, monkeypatch):
    from turngate import Command

    execution = session.start_command(Command(["sleep", "60"], str(workspace)))
    send = execution.process.channel.send

    def interrupted(message):
        monkeypatch.setattr(execution.process.channel, "send", send)
        execution.terminate()
        send(message)

    monkeypatch.setattr(execution.process.channel, "send", interrupted)
    execution.send_signal(1)
    execution.wait()
    assert execution.exit_code == 137

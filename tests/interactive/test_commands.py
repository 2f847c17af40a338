"""Starting a command in one call and talking to it in later ones."""

import os
import socket
import subprocess
import sys
import threading
import urllib.request

import pytest

from tests.interactive.driving import finish, read_until, start, write
from tests.support import Recorder, eventually, needs, processes_with
from turngate import OutputReceived, TurngateError
from turngate.gate import jobs


def test_a_short_command_is_over_in_one_call(session, home):
    (home / ".bash_profile").write_text("echo login")
    result = session().call("exec_command", {"cmd": "echo out; echo err >&2; exit 3", "login": True})
    assert (result.status, result.exit_code, result.stdout, result.stderr) == ("completed", 3, "out\n", "err\n")
    assert not result.data


def test_input_without_a_terminal(session):
    one = session()
    job = start(one, "test -t 0 || sort")
    write(one, job, "b\n")
    result = finish(one, job, "a\n", close_stdin=True)
    assert (result.exit_code, result.stdout, one.jobs()) == (0, "a\nb\n", [])
    assert "no command has the session ID" in write(one, job).reason


def test_a_terminal_is_resized_and_interrupted(session):
    one = session()
    job = start(one, "while read; do stty size; done", tty=True, rows=10, columns=50)
    read_until(one, job, "10 50", "\n")
    write(one, job, rows=33, columns=99)
    read_until(one, job, "33 99", "\n")
    assert finish(one, job, "\x03").exit_code == 130


def test_ctrl_c_interrupts_a_command_that_has_no_terminal(session):
    one = session()
    job = start(one, "trap 'echo stopping; exit 7' INT; read; echo ready; while :; do sleep .05; done")
    read_until(one, job, "ready", "\n")
    result = finish(one, job, "\x03")
    assert (result.exit_code, result.stdout) == (7, "stopping\n")


@pytest.mark.parametrize("chars", ["abc", "ab\n"])
def test_closing_a_terminals_input_ends_it_in_the_middle_of_a_line_too(session, workspace, chars):
    one = session()
    assert finish(one, start(one, "cat > f", tty=True), chars, close_stdin=True).exit_code == 0
    assert (workspace / "f").read_text() == chars


def test_input_that_cannot_arrive_raises_no_question(session):
    one = session(background="keep", approver=(asked := Recorder()))
    one.shell("sleep 600 &")
    assert ("input is closed" in write(one, one.jobs()[0].id, "x").reason, asked.requests) == (True, [])


@pytest.mark.parametrize("tokens", [1, 2, 3, 4, 5])
def test_clipping_splits_no_character(session, tokens):
    result = session().call("exec_command", {"cmd": "printf '€%.0s' {1..50}", "max_output_tokens": tokens})
    kept = "€" * (2 * tokens // 3)
    assert result.stdout == f"{kept}\n[... {150 - 6 * len(kept)} bytes omitted ...]\n{kept}"


def test_a_search_tool_gets_no_pipe_to_wait_on(session):
    result = session().call("exec_command", {"cmd": "rg() { test -p /dev/stdin || echo folder; }; rg word"})
    assert result.stdout == "folder\n"


@pytest.mark.parametrize("how", ["terminate", "end_job", "close"])
def test_the_whole_tree_ends(session, how):
    one, marker = session(), f"600.{int.from_bytes(os.urandom(4))}"
    job = start(one, f"setsid sleep {marker} & sleep {marker}")
    assert [info.id for info in one.jobs()] == [job]
    assert processes_with(marker)
    if how == "terminate":
        result = write(one, job, terminate=True)
        assert (result.status, result.exit_code) == ("completed", 137)
    elif how == "end_job":
        one.end_job(job)
    else:
        one.close()
    assert (one.jobs(), processes_with(marker)) == ([], [])
    with pytest.raises(TurngateError, match="no job 99"):
        one.end_job(99)


def test_output_is_drained_and_capped_between_polls(session, workspace):
    one = session()
    job = start(one, "read; until [ -e go ]; do sleep .02; done; seq 2000000; touch done")
    write(one, job, "\n")
    (workspace / "go").touch()
    eventually((workspace / "done").exists)
    result = finish(one, job, max_output_tokens=100)
    assert result.truncated
    assert len(result.stdout) < 500
    assert result.stdout.startswith("1\n2\n")
    assert result.stdout.endswith("\n2000000\n")


def test_a_character_is_not_split_between_polls(session):
    one = session()
    job = start(one, r"printf '\xe2\x82'; read; printf '\xac'")
    assert finish(one, job, "\n").stdout == "€"


def test_cancelling_a_poll_leaves_the_command_running(session):
    one = session()
    job = start(one, "cat")
    result = one.call("write_stdin", {"session_id": job, "yield_time_ms": 300_000}, on_event=lambda _: one.cancel())
    assert result.status == "cancelled"
    assert finish(one, job, "alive\n", close_stdin=True).stdout == "alive\n"


@pytest.mark.parametrize(
    ("input", "fault"),
    [
        ({"session_id": None}, "required"),
        ({"session_id": "1"}, "whole number"),
        ({"rows": 5, "columns": 5}, "tty"),
        ({"chars": "x", "terminate": True}, "together"),
        ({"char": "x"}, "did you mean 'chars'"),
    ],
)
def test_bad_input_is_a_result(session, input, fault):
    one = session()
    result = one.call("write_stdin", {"session_id": start(one, "cat"), **input})
    assert (result.status, len(one.jobs())) == ("failed", 1)
    assert fault in result.reason


def test_live_commands_are_capped(session, workspace, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_RUNNING", 2)
    one = session()
    first, _ = start(one, "cat"), start(one, "cat")
    result = one.call("exec_command", {"cmd": "touch third"})
    assert (result.status, (workspace / "third").exists()) == ("failed", False)
    one.end_job(first)
    assert one.call("exec_command", {"cmd": "touch third"}).exit_code == 0


def test_a_patch_is_intercepted(session, workspace):
    cmd = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a\n+x\n*** End Patch\nEOF"
    assert session().call("exec_command", {"cmd": cmd, "yield_time_ms": 500}).exit_code == 0
    assert (workspace / "a").read_text() == "x\n"


@needs("curl")
@pytest.mark.parametrize("tool", ["exec_command", "shell"])
def test_a_development_server_answers_the_next_call_and_the_host(session, workspace, tool):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (workspace / "page").write_text("hello")
    url, serve = f"http://127.0.0.1:{port}/page", f"{sys.executable} -m http.server -b 127.0.0.1 {port}"
    if tool == "shell":
        one = session(background="keep", publish_ports=[port])
        assert one.shell(f"{serve} &").exit_code == 0
    else:
        one = session(approver=Recorder())
        start(one, serve, additional_permissions={"publish": [port]})
    eventually(lambda: one.shell(f"curl -fsS {url}").stdout == "hello")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=20) as reply:
        assert (reply.status, reply.read()) == (200, b"hello")
    assert len(one.jobs()) == 1
    one.close()
    socket.create_server(("127.0.0.1", port)).close()


def test_a_gigabyte_of_output_costs_under_50_mb(workspace):
    code = """if True:
        import time, turngate
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        with turngate.Session() as session:
            before = peak()
            flood = "head -c 1G /dev/zero"
            assert session.shell(flood).truncated
            job = session.call("exec_command", {"cmd": f"read; {flood}", "yield_time_ms": 250}).data["session_id"]
            result = session.call("write_stdin", {"session_id": job, "chars": "\\n", "yield_time_ms": 100_000})
            assert result.exit_code == 0 and result.truncated
            print(peak() - before)
    """
    done = subprocess.run([sys.executable, "-c", code], cwd=workspace, capture_output=True, text=True, check=True)
    assert int(done.stdout) < 50_000


def descendants(pid):
    try:
        tasks = [f"/proc/{pid}/task/{task}/children" for task in os.listdir(f"/proc/{pid}/task")]
        children = [child for task in tasks for child in open(task).read().split()]  # noqa: SIM115
    except OSError:
        return []
    return [each for child in children for each in (child, *descendants(child))]


def test_no_process_descriptor_or_thread_piles_up(session):
    one = session(background="keep")

    def use():
        write(one, start(one, "sleep 600 & cat", tty=True), terminate=True)
        one.shell("sleep 600 &")
        one.end_job(one.jobs()[0].id)
        one.call("exec_command", {"cmd": "true", "tty": True})

    def held():
        # A zombie is a descendant too, and so is an idle cell.
        return len(os.listdir("/proc/self/fd")), threading.active_count(), len(descendants(os.getpid()))

    use()
    use()
    before = held()
    for _ in range(8):
        use()
    eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)), seconds=5)


def test_a_shell_call_past_the_cap_keeps_its_result(session, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_RUNNING", 1)
    one = session(background="keep")
    start(one, "cat")
    result = one.shell("sleep 300 & echo done; exit 3")
    assert (result.status, result.exit_code, result.stdout, len(one.jobs())) == ("completed", 3, "done\n", 1)
    assert "were ended: 1 commands are still running" in result.model_output


def test_a_command_that_loses_the_last_place_keeps_its_output(session, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_RUNNING", 1)
    one = session()

    def take_the_place(event):
        if isinstance(event, OutputReceived) and not one.jobs():
            start(one, "cat")

    result = one.call("exec_command", {"cmd": "echo begun; cat", "yield_time_ms": 1500}, on_event=take_the_place)
    assert (result.status, result.stdout, len(one.jobs())) == ("failed", "begun\n", 1)

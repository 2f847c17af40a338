"""Broken lines, slow readers, and clients that go away."""

import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from tests.server.client import COMMAND_QUESTION, audit_trail, capped, crowded, peak_memory
from tests.support import TURNGATE, eventually, processes_with, turngate_cli
from turngate.json_size import BYTES_PER_VALUE, MOST_VALUES, has_too_many_values
from turngate.server.limits import INPUT_DEPTH, LINE_BYTES, RUNNING_BYTES, THREADS

HELLO = json.dumps({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "é", "version": "1"}}})
FLOOD = {"processId": "p", "streamStdoutStderr": True, "disableOutputCap": True, "disableTimeout": True}


def settled(read):
    """The value, once it has stopped changing."""
    before = None
    while (now := read()) != before or not now:
        before = now
        time.sleep(0.3)
    return now


def test_lines_with_no_request_in_them_get_no_reply(start):
    client = start(stderr=subprocess.PIPE)
    lines = [b"", b" \r", b"not json", b"\xff\xfe", b"[1]", b"3", b"null", b"{}", b'{"id":{},"method":"tool/list"}']
    client.write(b"\n".join([*lines, b"[" * 100_000, b'{"method":"unknown"}', b""]))
    client.write(b"broken\n" * 20_000)  # More complaints than an unread error stream holds.
    client.exec("true")
    assert len(client.seen) == 2


@pytest.mark.parametrize(
    "params",
    [b'{"command":["a"', b'{"command":["\xff"]}}', b'{"command":["\\ud800"]}}', b'{"a":' + b"[" * 100_000],
    ids=["cut short", "not UTF-8", "half a pair", "too deep"],
)
def test_a_broken_request_is_told_so(client, params):
    client.write(b'{"jsonrpc":"2.0","id":7,"method":"command/exec","params":' + params + b"\n")
    assert client.reply(7)["error"]["code"] in (-32700, -32600)
    assert client.exec("echo next")["stdout"] == "next\n"


@pytest.mark.parametrize(
    ("method", "member", "choice"),
    [
        ("thread/start", "sandbox", "read-only"),
        ("thread/start", "approvalPolicy", "on-request"),
        ("tool/list", "shape", "anthropic"),
    ],
)
def test_a_wrong_word_is_told_the_right_ones(client, method, member, choice):
    assert choice in client.error(method, **{member: "readOnly"})["message"].split("; choose from ")[1].split(", ")


def test_an_oversized_line_is_refused_in_bounded_memory(client):
    opening, closing = b'{"id":%d,"method":"tool/list","params":{"padding":"', b'"}}\n'
    client.write(opening % 1)
    for _ in range(10):
        client.write(b"a" * LINE_BYTES)
    client.write(closing)
    assert "32 MiB" in client.reply(1)["error"]["message"]
    assert peak_memory(client) < 4 * LINE_BYTES
    client.write((opening % 2).ljust(LINE_BYTES + 1 - len(closing), b"a") + closing)
    assert client.result(2)["tools"]


def test_the_limits_hold_under_a_cap_on_memory_and_time(start, monkeypatch):
    def call(input):
        client.seen.clear()
        client.write(
            b'{"id":7,"method":"tool/call","params":{"threadId":"%b","tool":"shell","input":%b}}\n' % (thread, input)
        )
        return client.reply(7)

    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    client = capped(start())
    thread, room = client.thread().encode(), LINE_BYTES - 200
    assert "100,000 values" in call(crowded(room))["error"]["message"]
    assert "nested" in call(b"[" * 40_000 + b"]" * 40_000)["error"]["message"]
    assert "out of range" in call(b"1" * room)["error"]["message"]
    assert call(crowded(MOST_VALUES))["result"]["status"] == "failed"
    assert int(call(b'{"command":"wc -l","stdin":"%b"}' % (b",[\\n" * (room // 4)))["result"]["stdout"]) == room // 4


@pytest.mark.parametrize("kind", ["text", "values"])
def test_a_request_is_refused_for_the_size_of_those_that_run(client, workspace, kind):
    def start_large(name):
        return client.send("command/exec", command=["sleep", "600"], processId=name, disableTimeout=True, **padding)

    room = 6  # For that many, and not for one more.
    size = RUNNING_BYTES * 2 // (2 * room + 1)
    padding = {"padding": "a" * size if kind == "text" else [0] * (size // (BYTES_PER_VALUE + 3))}
    thread = client.thread()
    running = [start_large(f"p{number}") for number in range(room)]
    assert client.reply(start_large("refused"))["error"]["code"] == -32001
    call = {"threadId": thread, "tool": "shell", "input": {"command": "touch refused"}, **padding}
    assert "128 MiB" in client.error("tool/call", **call)["message"]

    assert client.shell(thread, "touch asked", "accept", sandbox_permissions="require_escalated")["exit_code"] == 0
    client.call("turn/interrupt", threadId=thread, **padding)
    client.call("command/exec/terminate", processId="p0")
    assert client.result(running[0])["exitCode"] == 137
    listed = eventually(lambda: client.reply(client.send("command/exec", command=["ls"], **padding)).get("result"))
    assert listed["stdout"] == "asked\n"


def test_finished_calls_give_their_memory_back(client):
    thread, stdin = client.thread(), "a" * (8 << 20)
    for _ in range(24):
        client.seen.clear()
        assert client.shell(thread, "true", stdin=stdin)["exit_code"] == 0
    assert peak_memory(client) < 24 * len(stdin)


@pytest.mark.parametrize("value", [0, "a", ',"[{', "\\"])
def test_values_are_counted_and_text_is_not(value):
    assert not has_too_many_values(json.dumps([value] * MOST_VALUES).encode())
    assert has_too_many_values(json.dumps([value] * (MOST_VALUES + 2)).encode())


def test_nesting_and_threads_are_limited(client):
    def call(depth):
        input = json.loads("[" * depth + "]" * depth)
        return client.reply(client.send("tool/call", threadId=thread, tool="shell", input=input))

    thread = client.thread()
    assert call(INPUT_DEPTH)["result"]["status"] == "failed"
    assert "nested" in call(INPUT_DEPTH + 1)["error"]["message"]
    for _ in range(THREADS - 1):
        client.seen.clear()
        client.thread()
    assert client.error("thread/start")["code"] == -32001
    client.call("thread/unsubscribe", threadId=thread)
    assert client.thread()


@pytest.mark.parametrize(("before", "after"), [("", "\n"), ("\ufeff", "\r\n"), ("\n\n  ", "")])
def test_requests_from_a_file(workspace, outside, before, after):
    (requests := outside / "requests").write_text(before + HELLO + after, encoding="utf-8")
    with requests.open() as stdin:
        done = turngate_cli("serve", stdin=stdin, cwd=workspace)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["result"]["userAgent"].startswith("é/")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--listen", "ws://127.0.0.1:1"], "stdio://"), (["-c", "sandbox_mode=no"], "sandbox_mode"), (["-P", "x"], "'x'")],
)
def test_a_bad_option_stops_the_start(workspace, arguments, cause):
    done = turngate_cli("app-server", *arguments, cwd=workspace, input=HELLO)
    assert (done.returncode, done.stdout) == (125, "")
    assert cause in done.stderr


def test_a_slow_reader_holds_the_command_up_and_loses_nothing(client, workspace):
    script = "for n in $(seq 300); do yes $n | head -c 100000; echo >> progress; done"
    running = client.send("command/exec", command=["sh", "-c", script], **FLOOD)
    progress = workspace / "progress"
    assert settled(lambda: progress.exists() and progress.stat().st_size) < 30
    client.send("command/exec", command=["touch", "still-serving"])
    eventually((workspace / "still-serving").exists)
    assert client.result(running)["exitCode"] == 0
    assert client.streamed("p") == b"".join((b"%d\n" % n * 50_000)[:100_000] for n in range(1, 301))
    assert peak_memory(client) < 60 << 20


def test_a_client_that_lags_can_still_terminate(client, base):
    running = client.send("command/exec", command=["yes", f"flood-{base.name}"], **FLOOD)
    eventually(lambda: processes_with(f"flood-{base.name}"))
    time.sleep(0.2)
    client.send("command/exec/terminate", processId="p")
    eventually(lambda: not processes_with(f"flood-{base.name}"))
    assert client.result(running)["exitCode"] == 137


def test_a_timeout_does_not_wait_for_a_slow_reader(client, base):
    params = {**FLOOD, "disableTimeout": False, "timeoutMs": 1000}
    running = client.send("command/exec", command=["yes", f"flood-{base.name}"], **params)
    eventually(lambda: processes_with(f"flood-{base.name}"))
    eventually(lambda: not processes_with(f"flood-{base.name}"), 5)
    assert client.result(running)["exitCode"] == 124


@pytest.mark.parametrize(("options", "input"), [([], {"timeout_ms": 1000}), (["--timeout", "1"], {})])
def test_nor_does_the_timeout_of_a_tool_call(start, base, options, input):
    client = start(*options)
    running = client.start_shell(client.thread(), ["yes", f"flood-{base.name}"], **input)
    eventually(lambda: processes_with(f"flood-{base.name}"))
    eventually(lambda: not processes_with(f"flood-{base.name}"), 10)
    assert client.result(running)["status"] == "timed_out"


def test_a_client_that_only_writes_is_made_to_wait(client):
    sent = []

    def flood():
        while len(sent) < 100_000 and not stop.is_set():
            sent.append(client.send("tool/list"))

    stop, writer = threading.Event(), threading.Thread(target=flood)
    writer.start()
    assert settled(lambda: len(sent)) < 100_000
    assert peak_memory(client) < 60 << 20
    stop.set()
    replies = 0
    while writer.is_alive() or replies < len(sent):
        if replies < len(sent):
            assert json.loads(client.process.stdout.readline())["id"] == sent[replies]
            replies += 1


LEAVING = {
    "closes its output": lambda process: process.stdin.close(),
    "closes its input": lambda process: process.stdout.close(),
    "terminates the server": lambda process: process.terminate(),
}


@pytest.mark.parametrize("leave", LEAVING)
def test_a_client_that_goes_away(client, workspace, home, sleeper, leave):
    script, marker = sleeper
    thread = client.thread()
    client.start_shell(thread, script)
    for policy in ("workspaceWrite", "dangerFullAccess"):
        client.send("command/exec", command=["bash", "-c", script], sandboxPolicy={"type": policy}, disableTimeout=True)
    client.start_shell(thread, "touch a", sandbox_permissions="require_escalated")
    client.first(COMMAND_QUESTION)
    eventually(lambda: len(processes_with(marker)) == 3)
    LEAVING[leave](client.process)
    assert client.process.wait(20) == (128 + signal.SIGTERM if "terminates" in leave else 0)
    assert (processes_with(marker), os.listdir(workspace)) == ([], [])
    assert sorted(entry["status"] for entry in audit_trail(home)) == ["cancelled"] * 3 + ["declined"]


def test_a_server_that_is_killed_leaves_no_process(client, sleeper):
    script, marker = sleeper
    client.start_shell(client.thread(), script)
    client.send("command/exec", command=["bash", "-c", script], sandboxPolicy={"type": "dangerFullAccess"})
    eventually(lambda: len(processes_with(marker)) == 2)
    client.process.kill()
    eventually(lambda: not processes_with(marker))


def test_a_client_that_leaves_without_reading(client, base):
    client.send("command/exec", command=["yes", f"flood-{base.name}"], **FLOOD)
    for _ in range(2):
        client.send("command/exec", command=["sh", "-c", "yes | head -c 9000000; touch done"], disableOutputCap=True)
    eventually((base / "workspace/done").exists)
    time.sleep(0.3)
    client.send("tool/list")  # Its reply cannot be sent, so the end of the input is never read.
    client.process.stdin.close()
    assert client.process.wait(20) == 0
    assert processes_with(f"flood-{base.name}") == []


def test_no_command_or_hook_can_reach_the_wire(start, outside):
    forged = """echo '{"id":"forged","result":{}}'"""
    script = f"for n in 3 4 5 6 7 8 9; do {forged} >&$n; done 2>/dev/null; cat >/dev/null; true"
    hooks = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": script}]}]}}
    (outside / "hooks.json").write_text(json.dumps(hooks))
    client = start("--hooks", outside / "hooks.json")
    assert client.shell(client.thread(sandbox="danger-full-access"), script)["status"] == "completed"
    assert "forged" not in [message.get("id") for message in client.seen]


def test_the_schema_in_the_docs_is_current():
    printed = subprocess.run([*TURNGATE, "serve", "--schema"], capture_output=True, check=True).stdout
    stored = (Path(__file__).parents[2] / "docs/wire.schema.json").read_bytes()
    assert json.loads(stored) == json.loads(printed), "run `turngate serve --schema > docs/wire.schema.json`"

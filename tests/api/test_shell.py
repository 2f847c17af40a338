"""The shell tool's inputs and its record."""

import json
import signal
from types import MappingProxyType

import pytest

from tests.support import Recorder, processes_with

MIB = 1 << 20


def test_the_record_of_a_retry(open_session, workspace, outside):
    command = "{ echo x > $OUT/report; } 2>/dev/null && echo ok"
    result = open_session(approver=Recorder()).shell(command)
    attempt = {"type": "workspace-write", "permission_profile": ":workspace", "workspace_roots": [str(workspace)]}
    denial = {"op": "write", "target": f"{outside}/report"}
    granted = {"additional_permissions": {"write": [str(outside)]}}
    assert json.loads(json.dumps(result.to_dict())) == {
        "tool": "shell",
        "call_id": "c1",
        "turn_id": "t1",
        "input": {"command": command},
        "approval_policy": "on-request",
        "status": "completed",
        "reason": None,
        "exit_code": 0,
        "stdout": "ok\n",
        "stderr": "",
        "truncated": False,
        "denials": [],
        "approvals": [{"approval_id": "c1:retry", "by": "user", "decision": "accept"}],
        "attempts": [
            {**attempt, "retry_reason": None, "exit_code": 1, "denials": [denial]},
            {**attempt, "retry_reason": "sandbox_denied", **granted, "exit_code": 0, "denials": []},
        ],
    }
    assert result.attempts[0].denials[0].target == denial["target"]


@pytest.mark.parametrize("sandbox", ["workspace-write", "danger-full-access"])
@pytest.mark.parametrize(
    ("command", "options", "expected"),
    [
        ("echo a; echo b >&2; exit 3", {}, (3, "a\n", "b\n")),
        (("printf", "%s|", "a b", "$HOME", ""), {}, (0, "a b|$HOME||", "")),
        ("cat", {}, (0, "", "")),
        ("cat", {"stdin": "é\r\n\0"}, (0, "é\r\n\0", "")),
        ("wc -c", {"stdin": bytes(5 * MIB)}, (0, f"{5 * MIB}\n", "")),
        ("true", {"stdin": bytes(5 * MIB)}, (0, "", "")),
        ("echo $A ${OUT-gone}", {"env": MappingProxyType({"A": "1", "OUT": None})}, (0, "1 gone\n", "")),
        ("basename $PWD", {"workdir": "../outside"}, (0, "outside\n", "")),
        ("basename $PWD", dict.fromkeys(["workdir", "env", "stdin", "timeout_ms"]), (0, "workspace\n", "")),
        ("true", {"timeout_ms": 10**400}, (0, "", "")),
        (r"printf 'a\377'", {}, (0, "a\ufffd", "")),
        (["sh", "-c", 'printf %s "$0" | wc -c', "\udcff"], {}, (0, "1\n", "")),
        ("kill -TERM $$", {}, (128 + signal.SIGTERM, "", "")),
        ("kill -KILL $$", {}, (128 + signal.SIGKILL, "", "")),
        ("yes | head -1", {}, (0, "y\n", "")),
        (["no-such-program"], {}, (127, "", "no-such-program: command not found\n")),
        (["/dev/null"], {}, (126, "", "/dev/null: Permission denied\n")),
        (f"wc -c <<'END'\n{'é' * 200_000}\nEND\necho $#; cat", {"stdin": "in"}, (0, "400001\n0\nin", "")),
        (["sh", "-c", "echo $#", "sh", *["argument"] * 50_000], {}, (0, "50000\n", "")),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_inputs(open_session, sandbox, command, options, expected):
    result = open_session(sandbox=sandbox).shell(command, **options)
    assert (result.status, result.exit_code, result.stdout, result.stderr) == ("completed", *expected)


@pytest.mark.parametrize(
    ("input", "reason"),
    [
        ({"command": None}, "required"),
        ({"command": " \n"}, "empty"),
        ({"command": []}, "empty"),
        ({"command": 1}, "not int"),
        ({"command": ["touch", 1]}, "must be a string"),
        ({"command": "touch ran\0"}, "NUL"),
        ({"command": "touch ran \ud800"}, "cannot be encoded"),
        ({"timeout": 1}, "did you mean 'timeout_ms'"),
        *(({"timeout_ms": value}, "milliseconds") for value in (0, -1, "5", True, float("nan"))),
        ({"workdir": "missing"}, "missing"),
        ({"workdir": "/dev/null"}, "/dev/null"),
        ({"workdir": []}, "must be a string"),
        ({"env": ["A=1"]}, "must be an object"),
        ({"env": {"A=": "1"}}, "name of a variable"),
        ({"env": {"A": 1}}, "must be a string"),
        ({"stdin": 1}, "must be a string"),
        ({"justification": 1}, "must be a string"),
        ({"prefix_rule": "touch"}, "list of strings"),
        ({"sandbox_permissions": "escalated"}, "did you mean 'require_escalated'"),
        ({"sandbox_permissions": "with_additional_permissions"}, "needs"),
        ({"sandbox_permissions": "require_escalated", "additional_permissions": {"network": True}}, "together"),
        ({"additional_permissions": {"writes": ["a"]}}, "did you mean 'write'"),
        ({"additional_permissions": {"write": "a"}}, "list of strings"),
        ({"additional_permissions": {"connect": ["a b:c"]}}, "host:port"),
        ({"additional_permissions": {"publish": [0]}}, "port numbers"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_input_is_a_result(session, workspace, input, reason):
    result = session.call("shell", {"command": "touch ran", **input})
    assert (result.status, result.stdout, result.stderr) == ("failed", "", "")
    assert reason in result.reason and reason in result.model_output
    assert json.loads(json.dumps(result.to_dict()))["status"] == "failed"
    assert not (workspace / "ran").exists()


def test_a_call_that_is_not_one(session):
    nested = []
    for _ in range(5000):
        nested = [nested]
    calls = [("shel", {}), (None, {}), ("shell", '{"command": "ls"}'), ("shell", {"command": nested})]
    assert [session.call(*call).to_dict()["status"] for call in calls] == ["failed"] * 4


@pytest.mark.parametrize(
    "command", ["touch ran #" + "x" * 8 * MIB, ["touch", "ran", "x" * MIB]], ids=["script", "argv"]
)
def test_more_than_the_kernel_takes_is_refused_with_a_way_out(session, workspace, command):
    result = session.shell(command)
    assert (result.status, (workspace / "ran").exists()) == ("failed", False) and "as stdin" in result.reason
    assert session.shell("wc -c", stdin="x" * 8 * MIB).stdout == f"{8 * MIB}\n"


def test_each_stream_keeps_its_head_and_tail(session):
    result = session.shell("seq 1000000; seq 5 1000005 >&2")
    assert result.truncated
    for text, head, tail in ((result.stdout, "1\n", "\n1000000\n"), (result.stderr, "5\n", "\n1000005\n")):
        assert text.startswith(head) and text.endswith(tail) and "bytes omitted" in text
        assert MIB <= len(text) < MIB + 100
    assert not session.shell(f"head -c {MIB} /dev/zero").truncated


def test_a_timeout_keeps_the_output_and_ends_the_tree(session, marker):
    result = session.shell(f"echo early; trap '' TERM; sleep {marker} & sleep {marker} | cat", timeout_ms=700)
    assert (result.status, result.exit_code, result.stdout) == ("timed_out", 124, "early\n")
    assert not processes_with(marker)

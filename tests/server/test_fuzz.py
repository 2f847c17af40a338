"""Whatever is sent, each request gets one reply, no reply is a crash, and the server lives on."""

import io
import json

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from turngate import ApprovalRequest, Decision, Permissions
from turngate.server.approvals import read_answer
from turngate.server.lines import BadLine, Envelope, read_message

on_one_server = settings(max_examples=400, suppress_health_check=list(HealthCheck))

# No word here names a program that does anything, or a sandbox that confines nothing.
WORDS = ["", "true", "p", ".", "~", "/", "/nowhere", "a\0b", "a=b", "\ud800", "é", "x" * 5000, "never", ":read-only"]
scalars = st.sampled_from([*WORDS, None, True, False, 0, 1, -1, 65536, 2**63 - 1, 2**64, 10**400, 0.5, 1e308])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2)
)


def valid_requests(thread):
    size, policy = {"rows": 1, "cols": 1}, {"type": "workspaceWrite", "writableRoots": [], "networkAccess": False}
    place = {"cwd": ".", "approvalPolicy": "never", "approvalsReviewer": "user", "runtimeWorkspaceRoots": None}
    exec = {"command": ["true"], "cwd": ".", "env": {"A": "b"}, "timeoutMs": 2000, "outputBytesCap": 9}
    shell = {"command": ["true"], "workdir": ".", "env": {"A": "b"}, "timeout_ms": 2000, "stdin": ""}
    return [
        ("initialize", {"clientInfo": {"name": "a", "version": "1"}}),
        ("permissionProfile/list", {"cwd": ".", "cursor": "0", "limit": 1}),
        (
            "thread/start",
            {**place, "sandbox": "read-only", "permissions": None, "config": {"limits": {"processes": 9}}},
        ),
        ("thread/unsubscribe", {"threadId": "other"}),
        ("turn/start", {"threadId": thread, **place, "sandboxPolicy": policy, "input": [{"type": "text", "text": ""}]}),
        ("turn/end", {"threadId": thread, "turnId": "other"}),
        ("tool/list", {"shape": "mcp"}),
        ("tool/call", {"threadId": thread, "tool": "shell", "input": shell, "callId": None}),
        ("command/exec", {**exec, "sandboxPolicy": policy}),
        ("command/exec", {**exec, "permissionProfile": ":read-only", "processId": "p", "tty": True, "size": size}),
        ("command/exec/write", {"processId": "p", "deltaBase64": "YQ==", "closeStdin": True}),
        ("command/exec/resize", {"processId": "p", "size": size}),
    ]


@st.composite
def mutated(draw, value):
    """The value with one part of it replaced."""
    if not (value and isinstance(value, dict | list)) or draw(st.integers(0, 9)) == 9:
        return draw(scalars | values)
    copy = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = draw(mutated(value[key]))
    return copy


@pytest.fixture
def confined(start):
    client = start("--approval", "never", "--sandbox", "read-only")
    thread = client.thread()
    client.first("thread/started")
    return client, thread


@on_one_server
@given(st.data())
def test_requests_with_one_part_replaced(confined, data):
    client, thread = confined
    client.seen.clear()
    client.call("turn/start", threadId=thread, sandboxPolicy={"type": "readOnly"})
    method, params = data.draw(st.sampled_from(valid_requests(thread)))
    client.write({"id": 0, "method": method, "params": data.draw(mutated(params))})
    assert "internal error" not in client.reply(0).get("error", {}).get("message", "")


@on_one_server
@given(st.data())
def test_lines_with_damaged_bytes(confined, data):
    client, _ = confined
    client.seen.clear()
    line = bytearray(b'{"id":12,"method":"command/exec/resize","params":{"processId":"p","size":{"rows":1,"cols":1}}}')
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(line)))
        line[start : start + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    client.write(bytes(line) + b"\n")
    assert client.error("turn/end", threadId="none")["message"].startswith("thread not found")
    assert len(client.seen) <= 2
    assert all(reply["error"]["code"] != -32603 for reply in client.seen)


@given(st.binary() | values.map(lambda value: json.dumps({"id": value, "method": value, "params": value}).encode()))
def test_the_line_after_any_bytes_is_read(noise):
    stream = io.BytesIO(noise + b'\n{"id":"last"}\n')
    *earlier, last = (message for message, _ in iter(lambda: read_message(stream), None))
    assert last.id == "last"
    assert all(isinstance(message, Envelope | BadLine) for message in earlier)


paths = st.lists(st.sampled_from(["a", "b", "ab", "..", ".", ""]), max_size=4).map(lambda names: "/" + "/".join(names))


@given(st.lists(paths, max_size=3), st.lists(paths, max_size=3), st.booleans())
def test_a_grant_never_exceeds_the_request(read, write, network):
    asked = Permissions(read=["/b"], write=["/a/b"], connect=["/a/socket", "a.test:443"])
    request = ApprovalRequest("permissions", "c", "c", "t", "tool", "/", additional_permissions=asked)
    given = {"fileSystem": {"read": read, "write": write}, "network": {"enabled": network}}
    answer = read_answer(request, msgspec.json.encode({"permissions": given}))
    if answer != Decision.DECLINE:
        _, granted = answer
        assert all(f"{path}/".startswith("/a/b/") for path in granted.write)
        assert all(f"{path}/".startswith(("/a/b/", "/b/")) for path in granted.read)
        assert (granted.connect, granted.network) == (["a.test:443"] * network, False)

"""The stream against JSON-RPC 2.0 and MCP, with damaged input, and at its limits in a capped process."""

import json
import os
import subprocess
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.mcp_server.support import MODERN, yes_to
from tests.server.client import capped, crowded
from tests.server.test_fuzz import mutated
from tests.support import eventually
from turngate.mcp.limits import LINE_BYTES, OPEN_BYTES, OPEN_REQUESTS
from turngate.mcp.transport import TOO_MANY_CALLS

CALL = b'"method":"tools/call","params":{"name":"shell","arguments":{"command":"touch ran",%b}}'


def request(number, method="ping", **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def line(value):
    return json.dumps(value).encode() + b"\n"


def fault(reply):
    return reply["id"], reply["error"]["code"]


@pytest.mark.parametrize("version", ["2025-11-25", MODERN])
def test_what_is_no_message_gets_the_error_that_json_rpc_prescribes(wire, workspace, version):
    client = wire(version=version, stderr=subprocess.PIPE)
    cases = {
        b"not json": (None, -32700),
        b"\xff\xfe": (None, -32700),
        b'{"jsonrpc":"2.0","id":1,%b}' % (CALL % b'"stdin":"\xff"'): (1, -32700),
        b'{%b,"jsonrpc":"2.0","id":"a"}' % (CALL % b'"stdin":"\\ud800"'): ("a", -32700),
        b'{"jsonrpc":"2.0","id":2,%b}' % (CALL % b'"timeout_ms":NaN'): (2, -32700),
        b'{"jsonrpc":"2.0","id":3,"result":{': (None, -32700),
        b"[]": (None, -32600),
        b"1": (None, -32600),
        json.dumps([request(4)]).encode(): (None, -32600),
        b'{"id":5,"method":"ping"}': (5, -32600),
        b'{"jsonrpc":"2.0","id":6,"method":1}': (6, -32600),
        b'{"jsonrpc":"2.0","method":1}': (None, -32600),
        **{json.dumps(request(bad)).encode(): (None, -32600) for bad in (None, 1.5, True, [])},
    }
    for _ in range(100):  # More than an unread error stream would hold complaints about.
        for sent, expected in cases.items():
            client.write(b"\n \r\n" + sent + b"\n")
            assert fault(client.read()) == expected, sent
    client.send(method="notifications/unknown")
    assert (client.request("unknown"), -32601) == fault(client.read())
    assert client.shell("ls")["structuredContent"]["stdout"] == ""


def test_a_batch_is_answered_as_one_in_the_version_that_has_them(wire, marker):
    client = wire(version="2025-03-26")
    echo, sleep = ({"name": "shell", "arguments": {"command": command}} for command in ("echo a", f"sleep {marker}"))
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "c"}}
    client.write(line([cancel]))
    client.write(
        line([request("a", "tools/call", **echo), request("b"), 1, request("c", "tools/call", **sleep), cancel])
    )
    replies = {reply["id"]: reply for reply in client.read()}
    assert (set(replies), fault(replies[None])) == ({"a", "b", None}, (None, -32600))
    assert replies["a"]["result"]["content"][0]["text"].endswith("a")


def test_a_call_past_the_limit_is_refused_and_the_rest_is_still_heard(wire, workspace):
    client = wire("-a", "untrusted", version="2025-11-25")
    numbers = [client.start("touch asked") for _ in range(OPEN_REQUESTS)]
    assert {client.read()["method"] for _ in numbers} == {"elicitation/create"}
    assert (client.start("touch refused"), TOO_MANY_CALLS) == fault(client.read())
    client.write(line(request(numbers[1])))
    assert fault(client.read()) == (numbers[1], -32600)
    assert client.request("ping") == client.read()["id"]
    client.send(method="notifications/cancelled", params={"requestId": numbers[0]})
    assert client.read()["method"] == "notifications/cancelled"
    assert client.shell("pwd")["structuredContent"]["stdout"] == f"{workspace}\n"
    assert os.listdir(workspace) == []


def large(command):
    """Two of these calls can be open, and not three."""
    return {"name": "shell", "arguments": {"command": command, "stdin": "a" * (OPEN_BYTES // 3)}}


def test_a_call_is_refused_for_the_size_of_those_that_are_open(wire, workspace):
    client = wire("-a", "untrusted", version="2025-11-25")
    asked = {client.request("tools/call", **large("touch asked")): client.read() for _ in range(2)}
    assert (client.request("tools/call", **large("touch refused")), TOO_MANY_CALLS) == fault(client.read())
    assert client.shell("pwd")["structuredContent"]["stdout"] == f"{workspace}\n"
    number, question = asked.popitem()
    client.send(id=question["id"], result={"action": "accept"})
    assert client.read()["id"] == number
    client.request("tools/call", **large("touch later"))
    assert (client.read()["method"], os.listdir(workspace)) == ("elicitation/create", ["asked"])


def test_an_answer_is_not_refused_for_the_size_of_other_calls(wire, marker):
    client = wire()
    asks = large("wc -c")
    asks["arguments"]["sandbox_permissions"] = "require_escalated"
    client.request("tools/call", **asks)
    question = client.read()["result"]
    for _ in range(3):
        number = client.request("tools/call", **large(f"sleep {marker}"))
    assert fault(client.read()) == (number, TOO_MANY_CALLS)
    client.request("tools/call", **asks, **yes_to(question))
    assert int(client.read()["result"]["structuredContent"]["stdout"]) == OPEN_BYTES // 3


def test_the_limits_hold_under_a_cap_on_memory_and_time(wire, workspace, monkeypatch):
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    client = capped(wire(version="2025-11-25"))
    room = LINE_BYTES - 200
    for members, cause in [
        (b'"x":%b' % crowded(room), "100,000 values"),
        (b'"x":' + b"[" * 50_000, "recursion"),
        (b'"x":' + b"1" * 1_000_000, "out of range"),
        (b'"stdin":"%b"' % (b"a" * LINE_BYTES), "64 MiB"),
    ]:
        client.write(b'{%b,"jsonrpc":"2.0","id":7}\n' % (CALL % members))
        reply = client.read()
        assert (reply["id"], cause in reply["error"]["message"]) == (7, True)
    assert os.listdir(workspace) == []
    client.request("tools/call", name="shell", arguments={"command": "wc -c", "stdin": ",[{" * (room // 3)})
    assert int(client.read()["result"]["structuredContent"]["stdout"]) == room // 3 * 3


def test_a_client_that_only_writes_is_made_to_wait(wire):
    client, ids, sent = wire(version="2025-11-25"), [f"{number:x>2000}" for number in range(1500)], []
    writer = threading.Thread(target=lambda: sent.extend(client.write(line(request(each))) for each in ids))
    writer.start()
    eventually(lambda: len(sent) > OPEN_REQUESTS)
    writer.join(1)
    assert len(sent) < len(ids)
    assert {client.read()["id"] for _ in ids} == set(ids)


@pytest.mark.parametrize("version", ["2025-03-26", MODERN])
def test_no_damaged_message_ends_the_server_or_crashes_a_handler(wire, version):
    client = wire("-a", "never", "-s", "read-only", version=version)
    meta = {**client.meta, "progressToken": 1, "x-codex-turn-metadata": {"turn_id": "t"}}
    shell = {"name": "shell", "arguments": {"command": ["true"], "timeout_ms": 2000}, "_meta": meta}
    whole = [
        request(0, "tools/call", **shell),
        request(0, "tools/call", **shell, requestState="a", inputResponses={"a": {"action": "accept"}}),
        request(0, "tools/list", cursor="a", _meta=meta),
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 0}},
        {"jsonrpc": "2.0", "id": 0, "result": {"action": "accept"}},
        [request(0), request(1)],
    ]
    client.shell("true")

    @settings(max_examples=200, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(whole).flatmap(mutated), st.integers(0, 600), st.integers(0, 3), st.binary(max_size=3))
    def check(message, at, cut, noise):
        sent = json.dumps(message).encode()
        client.write((sent[:at] + noise + sent[at + cut :] if at < len(sent) else sent) + b"\n")
        number = f"after {os.urandom(4).hex()}"
        client.write(line(request(number, "unknown", _meta=client.meta)))
        while isinstance(reply := client.read(), list) or reply.get("id") != number:
            for each in reply if isinstance(reply, list) else [reply]:
                assert each.get("error", {}).get("code") in (None, -32700, -32600, -32601, -32602, -32022), each
        assert fault(reply) == (number, -32601)

    check()
    client.write(
        line(request("last", "tools/call", name="shell", arguments={"command": "echo alive"}, _meta=client.meta))
    )
    while "alive" not in str(reply := client.read()):
        pass
    assert (reply["id"], reply["result"]["isError"]) == ("last", False)

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.server.client import COMMAND_QUESTION
from tests.support import needs


@pytest.fixture
def thread(client):
    return client.thread(approvalPolicy="untrusted")


def amendment(*prefix):
    return {"acceptWithExecpolicyAmendment": {"execpolicy_amendment": list(prefix)}}


def item_status(client):
    return client.sent("item/completed")[-1]["item"]["status"]


def test_accept_is_for_once(client, thread, workspace):
    assert client.shell(thread, "touch a", "accept")["status"] == "completed"
    methods = [message.get("method") for message in client.seen]
    assert methods[methods.index("item/started") :] == [
        "item/started",
        "thread/status/changed",
        COMMAND_QUESTION,
        "serverRequest/resolved",
        "thread/status/changed",
        "item/completed",
        None,
    ]
    assert client.sent("thread/status/changed")[1]["status"]["activeFlags"] == ["waitingOnApproval"]
    [question] = client.sent(COMMAND_QUESTION)
    assert (question["command"], question["cwd"]) == ("/bin/bash -c 'touch a'", str(workspace))
    offered = ["accept", "acceptForSession", amendment("touch", "a"), "decline", "cancel"]
    assert question["availableDecisions"] == offered
    assert client.shell(thread, "touch a", "decline")["status"] == "declined"
    assert item_status(client) == "declined"


def test_accept_for_session_is_for_that_thread(client, thread):
    client.shell(thread, "touch a", "acceptForSession")
    client.call("turn/start", threadId=thread)
    assert client.shell(thread, "touch a", "decline")["approvals"][0]["by"] == "session"
    assert client.shell(client.thread(approvalPolicy="untrusted"), "touch a", "decline")["status"] == "declined"


@pytest.mark.parametrize(
    ("prefix", "later"),
    [(["touch", "a"], "saved"), (["touch"], "saved"), (["touch", "a", "b"], "user"), (["ls"], "user"), ([], "user")],
)
def test_an_amendment_saves_no_more_than_the_client_named(client, thread, prefix, later):
    assert client.shell(thread, "touch a", amendment(*prefix))["status"] == "completed"
    other = client.thread(approvalPolicy="untrusted")
    assert client.shell(other, "touch a", "decline")["approvals"][0]["by"] == later
    assert client.shell(other, "touch b", "decline")["status"] == "declined"


def test_cancel_ends_the_turn_and_its_other_calls(client, thread, workspace):
    other = client.start_shell(thread, "touch b")
    client.first(COMMAND_QUESTION)
    assert client.shell(thread, "touch a", "cancel")["status"] == "cancelled"
    assert client.result(other)["status"] == "cancelled"
    assert client.first("turn/completed")["params"]["turn"]["status"] == "interrupted"
    assert (item_status(client), os.listdir(workspace)) == ("declined", [])


def test_nothing_but_a_yes_runs_it(client, thread, workspace):
    decisions = ["yes", "defer", "accept_always", True, None, {}]
    replies = [{"result": {"decision": decision}} for decision in decisions]
    replies += [{"result": None}, {"result": "accept"}, {}, {"error": {"code": 1, "message": "no"}}]
    replies += [{"result": {"decision": "accept"}, "error": {"code": 1, "message": "no"}}]
    lines = [json.dumps({"id": number, **reply}).encode() for number, reply in enumerate(replies)]
    lines += [b'{"id":%d,"result":{"decision":"accept"' % len(lines)]
    for line in lines:
        client.seen.clear()
        running = client.start_shell(thread, "touch a")
        client.first(COMMAND_QUESTION)
        client.write(line + b"\n")
        assert (client.result(running)["status"], item_status(client)) == ("declined", "failed"), line
    assert os.listdir(workspace) == []


def test_answers_find_their_own_question(client, thread, workspace):
    running = [client.start_shell(thread, f"touch {name}") for name in "ab"]
    while len(questions := [each for each in client.seen if each.get("method") == COMMAND_QUESTION]) < 2:
        client.read()
    client.write({"id": 99, "result": {"decision": "accept"}})
    client.write({"id": questions[0]["id"], "method": "tool/list"})
    for question in reversed(questions):
        decision = "accept" if question["params"]["input"]["command"] == "touch b" else "decline"
        client.write({"id": question["id"], "result": {"decision": decision}})
    assert [client.result(each)["status"] for each in running] == ["declined", "completed"]
    assert os.listdir(workspace) == ["b"]


@pytest.mark.parametrize(("decision", "second"), [("accept", "workspace-write"), ("acceptUnsandboxed", "none")])
def test_a_retry_is_one_item_and_names_what_was_blocked(client, outside, decision, second):
    record = client.shell(client.thread(approvalPolicy="on-failure"), f"touch {outside}/a", decision)
    assert [attempt["type"] for attempt in record["attempts"]] == ["workspace-write", second]
    [question] = client.sent(COMMAND_QUESTION)
    assert question["approvalId"] == f"{record['call_id']}:retry"
    assert question["denials"] == [{"op": "write", "target": f"{outside}/a"}]
    assert question["additionalPermissions"]["fileSystem"]["write"] == [str(outside)]
    assert decision in question["availableDecisions"]
    assert (len(client.sent("item/started")), item_status(client), os.listdir(outside)) == (1, "completed", ["a"])


def test_dropping_the_sandbox_is_refused_where_it_was_not_offered(client, outside):
    assert client.shell(client.thread(), f"touch {outside}/a", "acceptUnsandboxed")["status"] == "denied"
    assert os.listdir(outside) == []


def test_automatic_review_with_no_guardian_asks_nobody(client, workspace):
    started = client.call("thread/start", approvalsReviewer="auto_review")
    thread, escalated = started["thread"]["id"], {"sandbox_permissions": "require_escalated"}
    assert client.shell(thread, "touch a", "accept", **escalated)["approvals"][0]["by"] == "nobody"
    assert (started["approvalsReviewer"], len(client.sent("warning")), os.listdir(workspace)) == ("auto_review", 1, [])
    client.call("turn/start", threadId=thread, approvalsReviewer="user")
    assert client.shell(thread, "touch a", "accept", **escalated)["status"] == "completed"


@pytest.fixture
def site():
    """A loopback server that greets, and as a guardian's model allows everything."""

    class Site(BaseHTTPRequestHandler):
        def do_GET(self, body=b"hello"):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            server.posted.append(self.rfile.read(int(self.headers["Content-Length"])))
            verdict = json.dumps({"outcome": "allow", "risk_level": "low", "rationale": "fine"})
            self.do_GET(json.dumps({"choices": [{"finish_reason": "stop", "message": {"content": verdict}}]}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.posted = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_guardian_answers_and_is_shown_the_turns_input(client, site):
    guardian = {"base_url": f"http://127.0.0.1:{site.server_port}/v1", "model": "scripted"}
    thread = client.thread(approvalsReviewer="auto_review", config={"guardian": guardian})
    client.call("turn/start", threadId=thread, input=[{"type": "text", "text": "please make the file"}])
    record = client.shell(thread, "touch a", sandbox_permissions="require_escalated")
    assert (record["status"], record["approvals"][0]["by"]) == ("completed", "guardian")
    assert b"please make the file" in site.posted[0]


def choice(host, action):
    return {"applyNetworkPolicyAmendment": {"network_policy_amendment": {"host": host, "action": action}}}


@needs("curl")
@pytest.mark.parametrize(("host", "in_url"), [("127.0.0.1", "127.0.0.1"), ("::1", "[::1]")])
def test_a_denying_amendment_lasts_until_its_rule_is_removed(client, site, home, host, in_url):
    fetch = f"curl -fsS --noproxy '' http://{in_url}:{site.server_port}/"
    thread = client.thread()
    assert client.shell(thread, fetch, choice(host, "deny"))["status"] == "denied"
    for later in (thread, client.thread()):
        assert client.shell(later, fetch, "accept")["status"] == "denied"
    assert len(client.sent(COMMAND_QUESTION)) == 1
    (home / ".config/turngate/rules/denied-hosts.rules").unlink()
    assert client.shell(client.thread(), fetch, "accept")["stdout"] == "hello"


@needs("curl")
def test_a_network_amendment(client, site):
    fetch = f"curl -fsS --noproxy '' http://127.0.0.1:{site.server_port}/"
    for decision in (choice("other.test", "deny"), choice("other.test", "allow")):
        assert client.shell(client.thread(), fetch, decision)["stdout"] == ""
    question = client.sent(COMMAND_QUESTION)[0]
    assert {"host": "127.0.0.1", "protocol": "http"}.items() <= question["networkApprovalContext"].items()
    assert choice("127.0.0.1", "allow") in question["availableDecisions"]
    assert client.shell(client.thread(), fetch, choice("127.0.0.1", "allow"))["stdout"] == "hello"
    later = client.shell(client.thread(), fetch, "decline")
    assert (later["stdout"], later["approvals"]) == ("hello", [])

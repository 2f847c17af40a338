"""Patches and interactive commands as items."""

import os

import pytest

PATCH = """*** Begin Patch
*** Add File: new.txt
+one
++two
*** Update File: old.txt
*** Move to: moved.txt
@@
-before
+after
*** Delete File: gone.txt
*** End Patch"""


@pytest.fixture
def patch(client, workspace):
    (workspace / "old.txt").write_text("before\n")
    (workspace / "gone.txt").write_text("a\n@@ b\n")
    thread = client.thread(approvalPolicy="untrusted")

    def patch(decision, text=PATCH):
        client.answers = [{"decision": decision}]
        return client.call("tool/call", threadId=thread, tool="apply_patch", input={"patch": text})

    return patch


def test_an_accepted_patch(patch, client, workspace):
    assert patch("accept")["status"] == "completed"
    [started], [completed] = client.sent("item/started"), client.sent("item/completed")
    assert completed["item"] == {**started["item"], "status": "completed"}
    changes = {os.path.relpath(change["path"], workspace): change for change in started["item"]["changes"]}
    assert (changes["new.txt"]["kind"], changes["new.txt"]["diff"]) == ({"type": "add"}, "one\n+two\n")
    assert (changes["gone.txt"]["kind"], changes["gone.txt"]["diff"]) == ({"type": "delete"}, "a\n@@ b\n")
    assert changes["old.txt"]["kind"] == {"type": "update", "move_path": str(workspace / "moved.txt")}
    assert changes["old.txt"]["diff"].endswith("-before\n+after\n")
    [question] = client.sent("item/fileChange/requestApproval")
    assert (question["itemId"], question["changes"]) == (started["item"]["id"], started["item"]["changes"])
    assert sorted(os.listdir(workspace)) == ["moved.txt", "new.txt"]


@pytest.mark.parametrize(("decision", "status"), [("decline", "declined"), ("cancel", "cancelled"), ("?", "declined")])
def test_a_refused_patch(patch, client, workspace, decision, status):
    assert patch(decision)["status"] == status
    assert client.sent("item/completed")[0]["item"]["status"] == "declined"
    assert sorted(os.listdir(workspace)) == ["gone.txt", "old.txt"]


def test_a_file_accepted_for_the_session_is_not_asked_about_again(patch, workspace):
    edit = "*** Begin Patch\n*** Update File: old.txt\n@@\n-{}\n+{}\n*** End Patch".format
    patch("acceptForSession", edit("before", "between"))
    patch("decline", edit("between", "after"))
    assert (workspace / "old.txt").read_text() == "after\n"


def test_an_interactive_command_outlives_its_call_and_turn(client):
    thread = client.thread()
    input = {"cmd": "read line; echo got $line", "tty": True, "yield_time_ms": 250}
    session = client.call("tool/call", threadId=thread, tool="exec_command", input=input)["data"]["session_id"]
    item = client.sent("item/completed")[0]["item"]
    assert (item["processId"], item["exitCode"]) == (str(session), None)
    client.call("turn/start", threadId=thread)
    input = {"session_id": session, "chars": "it\n", "yield_time_ms": 20_000}
    assert "got it" in client.call("tool/call", threadId=thread, tool="write_stdin", input=input)["stdout"]

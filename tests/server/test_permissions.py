"""`item/permissions/requestApproval`: the grant is what was both asked for and given."""

import pytest


@pytest.fixture
def ask(client, outside):
    """Ask to write `a` and `b`, answer, and give the folders that can then be written."""
    for name in ("a/inner", "b", "c"):
        (outside / name).mkdir(parents=True)
    (outside / "a/link").symlink_to(outside / "c")
    thread = client.thread()

    def writable():
        script = f"cd {outside}; for name in . a a/inner b c; do touch $name/x && echo $name; done; true"
        return client.shell(thread, script)["stdout"].split()

    def ask(answer):
        client.answers = [answer]
        input = {"permissions": {"write": [f"{outside}/a", f"{outside}/b"]}, "reason": "for reports"}
        client.call("tool/call", threadId=thread, tool="request_permissions", input=input)
        now = writable()
        client.call("turn/start", threadId=thread)
        return now, writable()

    return ask


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["a", "b"], ["a", "a/inner", "b"]),
        (["b"], ["b"]),
        (["b", "c"], ["b"]),
        (["a/inner"], ["a/inner"]),
        (["."], ["a", "a/inner", "b"]),
        (["a/link", "a/../c"], []),
        ([], []),
    ],
)
def test_a_grant_for_the_turn(ask, outside, given, expected):
    assert ask({"permissions": {"fileSystem": {"write": [f"{outside}/{name}" for name in given]}}}) == (expected, [])


def test_a_grant_for_the_session_given_as_entries(ask, client, outside):
    entries = [{"path": {"type": "path", "path": f"{outside}/{name}"}, "access": "write"} for name in "ab"]
    given = [entries[1], {**entries[0], "access": "read"}]
    assert ask({"permissions": {"fileSystem": {"entries": given}}, "scope": "session"}) == (["b"], ["b"])
    [question] = client.sent("item/permissions/requestApproval")
    assert (question["reason"], question["permissions"]["fileSystem"]["entries"]) == ("for reports", entries)
    assert len(client.sent("item/started")) == 2, "the question itself has no item"


@pytest.mark.parametrize("answer", [{"permissions": {}}, {"decision": "accept"}, {}])
def test_a_refusal(ask, answer):
    assert ask(answer) == ([], [])


def test_network_grants_are_cut_to_what_was_asked(client):
    client.answers = [{"permissions": {"network": {"connect": ["a.test:443", "c.test:443"], "publish": [1]}}}]
    input = {"permissions": {"connect": ["a.test:443", "b.test:443"], "network": True}}
    record = client.call("tool/call", threadId=client.thread(), tool="request_permissions", input=input)
    assert record["data"]["permissions"] == {"connect": ["a.test:443"]}

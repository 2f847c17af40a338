"""`read_file` and `write_file` on the whole path."""

import base64
import os

import pytest

from tests.config.files import hooks_json, write
from tests.support import Recorder
from turngate import Session


@pytest.fixture
def session(workspace):
    with Session(workspace) as session:
        yield session


def test_100_mib_of_binary_go_there_and_back(session, workspace):
    content = os.urandom(1 << 20) * 100
    assert session.call("write_file", {"path": "d/f", "content": content}).exit_code == 0
    returned = base64.b64decode(session.call("read_file", {"path": "d/f", "encoding": "base64"}).stdout)
    assert {returned == content, (workspace / "d/f").read_bytes() == content} == {True}


@pytest.mark.parametrize(
    ("tool", "input", "error"),
    [
        ("read_file", {"path": "absent"}, "ENOENT"),
        ("read_file", {"path": "."}, "EISDIR"),
        ("read_file", {"path": "f"}, "EILSEQ"),
        ("read_file", {"path": "f", "max_bytes": 1}, "EFBIG"),
        ("read_file", {"path": "f", "max_bytes": 1.0}, "EFBIG"),
        ("read_file", {"path": "/dev/zero"}, "EINVAL"),
        ("write_file", {"path": ".", "content": ""}, "EISDIR"),
        ("write_file", {"path": "f/g", "content": ""}, "ENOTDIR"),
        ("write_file", {"path": "f", "content": ""}, "EACCES"),
        ("write_file", {"path": "g", "content": "*", "encoding": "base64"}, "EILSEQ"),
    ],
)
def test_a_failure_names_its_errno(session, workspace, tool, input, error):
    (workspace / "f").write_bytes(b"\xff\xfe")
    (workspace / "f").chmod(0o444)
    result = session.call(tool, input)
    assert (result.status, result.data["errno"]) == ("failed", error)


def test_a_write_that_hits_the_memory_cap_names_it(workspace):
    with Session(workspace, limits={"memory_bytes": 1}) as session:
        result = session.call("write_file", {"path": "f", "content": bytes(200 << 20)})
    assert (result.status, "memory cap" in result.reason, result.data) == ("failed", True, {})


def test_they_share_the_tmp_of_the_sessions_commands(session):
    path = f"/tmp/{os.urandom(8).hex()}"
    session.call("write_file", {"path": path, "content": "a"})
    session.shell(f"printf b >> {path}")
    assert (session.call("read_file", {"path": path}).stdout, os.path.exists(path)) == ("ab", False)


def test_a_store_that_appears_later_is_hidden_too(session, workspace, home):
    session.call("write_file", {"path": "f", "content": ""})
    (home / ".netrc").write_text("fake")
    (workspace / "link").symlink_to(home / ".netrc")
    result = session.call("read_file", {"path": "link"})
    assert (result.status, result.stdout, result.denials[0].target) == ("denied", "", f"{home}/.netrc")
    assert session.call("read_file", {"path": "link"}, approver=Recorder()).stdout == "fake"
    assert session.call("read_file", {"path": "link"}).status == "denied"


def test_a_write_outside_is_a_question_and_a_deny_is_final(workspace, outside):
    with Session(workspace, deny=[outside / "denied"]) as session:
        assert session.call("write_file", {"path": outside / "f", "content": "x"}).status == "declined"
        for name, status in (("f", "completed"), ("denied", "forbidden")):
            input = {"path": outside / name, "content": "x"}
            assert session.call("write_file", input, approver=Recorder()).status == status
    assert os.listdir(outside) == ["f"]


@pytest.mark.parametrize(("matcher", "blocks"), [("Write", True), ("apply_patch", True), ("Read", False)])
def test_a_hook_that_guards_edits_guards_writes(workspace, outside, matcher, blocks):
    with Session(workspace, hooks=write(outside / "hooks.json", hooks_json("exit 2", matcher=matcher))) as session:
        result = session.call("write_file", {"path": "f", "content": b"\xff"})
    assert (result.status == "forbidden", (workspace / "f").exists()) == (blocks, not blocks)


@pytest.mark.parametrize(
    ("path", "granted"),
    [(".config/tool/settings", ".config/tool"), (".config/toolrc", ".config/toolrc")],
)
def test_a_new_file_in_the_home_folder_asks_for_no_more_than_it_needs(workspace, home, path, granted):
    with Session(workspace, approver=(asked := Recorder())) as session:
        result = session.call("write_file", {"path": f"{home}/{path}", "content": "x"})
    assert [request.additional_permissions.write for request in asked.requests] == [[f"{home}/{granted}"]], (
        result.reason
    )
    assert (home / path).read_text() == "x"


def test_a_credential_file_is_written_only_when_asked_for_by_name(workspace, home):
    change = {"path": f"{home}/.netrc", "content": "x"}
    with Session(workspace, approver=Recorder()) as session:
        assert "request_permissions" in session.call("write_file", change).reason
        assert not (home / ".netrc").exists()
        session.call("request_permissions", {"permissions": {"write": [change["path"]]}})
        assert session.call("write_file", change).exit_code == 0
    assert (home / ".netrc").read_text() == "x"

"""What the trail holds, and when it is on disk."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.interactive.driving import read_until
from tests.support import Recorder, bare, turngate_cli
from turngate import AttemptStarted, ConfigError, Session
from turngate.gate.audit import files


@pytest.fixture
def folder(base):
    return base / "audit"


def lines(folder):
    return [json.loads(line) for path in folder.glob("*.jsonl") for line in path.read_text().splitlines()]


def test_one_private_line_per_call(workspace, outside, folder):
    with Session(workspace, audit=folder, approver=Recorder()) as session:
        session.shell(f"seq 41999 42001; touch {outside}/a")
        session.call("nothing", [1, float("nan"), object()])
    first, second = lines(folder)
    assert (first["version"], first["status"], first["exit_code"], second["status"]) == (1, "completed", 0, "failed")
    [approval] = first["approvals"]
    assert (approval["by"], approval["decision"]) == ("user", "accept")
    assert approval["additional_permissions"] == first["attempts"][1]["additional_permissions"]
    assert first["attempts"][0]["denials"][0]["target"] == f"{outside}/a"
    assert "42000" not in json.dumps(first)
    assert not list((folder / "drafts").iterdir())
    assert [path.stat().st_mode & 0o077 for path in (folder, folder / "trail.jsonl")] == [0, 0]


def test_only_approvals_are_synced_and_before_their_action(workspace, folder, monkeypatch):
    order = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: order.append("sync"))
    with Session(workspace, audit=folder, approver=Recorder()) as session:
        session.subscribe(lambda event: isinstance(event, AttemptStarted) and order.append("attempt"))
        session.shell("touch a")
        session.start_turn(approval="untrusted")
        session.shell("touch b")
    assert order[:4] == ["attempt", "sync", "sync", "attempt"]


def test_a_host_that_is_killed_leaves_one_line_with_its_approval(workspace, folder):
    code = f"""if True:
        import os, turngate
        session = turngate.Session(audit={str(folder)!r}, approval="untrusted", approver=lambda _: "accept")
        session.subscribe(lambda event: isinstance(event, turngate.OutputReceived) and os.kill(os.getpid(), 9))
        session.shell("touch a; echo started; sleep 60")
    """
    assert subprocess.run([sys.executable, "-c", code], cwd=workspace, check=False).returncode == -signal.SIGKILL
    [draft] = (folder / "drafts").iterdir()
    content = draft.read_bytes()
    for _ in range(2):  # The second time, as if the process had died between the line and the draft's removal.
        draft.write_bytes(content)
        assert "interrupted" in turngate_cli("log", "--folder", folder).stdout
        [entry] = lines(folder)
        assert (entry["status"], entry["approvals"][0]["decision"]) == ("interrupted", "accept")


def test_a_call_in_flight_is_not_taken_for_dead(workspace, folder):
    with Session(workspace, audit=folder, approval="untrusted", approver=Recorder("defer")) as session:
        pending = session.shell("touch a")
        assert json.loads(turngate_cli("log", "--json", "--folder", folder).stdout)["status"] == "pending"
        session.resume(pending.request.approval_id, "accept")
    assert [entry["status"] for entry in lines(folder)] == ["completed"]


def test_nothing_starts_if_the_trail_cannot_be_written(workspace, folder):
    with Session(workspace, audit=folder) as session:
        (folder / "drafts").rmdir()
        (folder / "drafts").touch()
        result = session.shell("touch a")
        assert (result.status, (workspace / "a").exists()) == ("failed", False)
        assert "audit trail" in result.reason
        (folder / "drafts").unlink()
        assert session.shell("touch a").exit_code == 0
        (folder / "trail.jsonl").unlink()
        (folder / "trail.jsonl").mkdir()
        assert (session.shell("touch b").status, (workspace / "b").exists()) == ("failed", False)
    with pytest.raises(ConfigError, match="cannot be written"):
        Session(workspace, audit=workspace / "a")


def test_the_sandbox_cannot_reach_a_trail_in_the_workspace(workspace):
    folder = workspace / "logs" / "audit"
    with Session(workspace, audit=folder) as session:
        session.shell("true")
        (folder / "trail.jsonl").rename(folder / "trail.1.jsonl")
        assert "version" not in session.shell("cat logs/audit/*.jsonl").stdout
        session.shell("rm -r logs/audit/*; echo x >> logs/audit/trail.jsonl; mv logs moved")
    assert len(lines(folder)) == 3
    assert "version" in bare("cat logs/audit/*.jsonl", workspace).stdout


def test_no_secret_or_content_is_written(workspace, folder, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "fake-from-host")
    patch = "*** Begin Patch\n*** Add File: new\n+fake-body\n*** End Patch"
    (workspace / "old").write_text("fake-line one\n")
    with Session(workspace, audit=folder, approval="untrusted", approver=Recorder()) as session:
        env = {"API_KEY": "fake-given", "MODE": "visible"}
        session.shell("echo fake-from-host fake-given", env=env, stdin="fake-input", justification="token=fake-why")
        session.shell(["echo", "--password", "fake-argument"])
        session.apply_patch(patch)
        session.apply_patch("*** Begin Patch\n*** Update File: old\n@@\n-fake-line two\n+x\n*** End Patch")
        session.apply_patch("*** Begin Patch\n*** Update File: old\n@@ fake-anchor\n+x\n*** End Patch")
        session.apply_patch("*** Begin Patch\nfake-syntax\n*** End Patch")
        session.shell(f"apply_patch <<'EOF'\n{patch}\nEOF")
        session.call("write_file", {"path": "file", "content": "fake-content"})
    text = (folder / "trail.jsonl").read_text()
    assert [line for line in text.splitlines() if "fake-" in line] == []
    assert "visible" in text
    assert f"{workspace}/new" in text


def test_a_secret_does_not_come_back_in_another_field(workspace, outside, folder, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "fake-from-host")
    monkeypatch.setenv("DB_PASSWORD", "accept")
    (outside / "fake-from-host").mkdir()
    refuses = "grep -q mysql && { echo fake-quoted is not welcome >&2; exit 2; }; true"
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "sh " + str(outside / "hook")}]}]}
    (outside / "hook").write_text(refuses)
    (outside / "hooks.json").write_text(json.dumps({"hooks": hooks}))
    drafts = []
    with Session(workspace, audit=folder, approver=Recorder(), hooks=outside / "hooks.json") as session:
        session.subscribe(lambda _: drafts.extend(path.read_text() for path in (folder / "drafts").iterdir()))
        assert session.shell(f"touch {outside}/fake-from-host/a").exit_code == 0
        assert session.shell(f"TOKEN=fake-named; touch {outside}/$TOKEN", justification="uses fake-named").approvals
        assert session.shell(f"read name; touch {outside}/$name", stdin="fake-input\n").approvals
        assert "fake-quoted" in session.shell("mysql -pfake-quoted").reason
        session.shell("true", workdir=str(outside / "fake-from-host"))
        session.call("apply_patch", "*** Begin Patch\n*** Add File: a\n+fake-body\n*** End Patch")
        session.call("apply_patch", {"input": "*** Begin Patch\n*** Add File: b\n+fake-body\n*** End Patch"})
    assert [text for text in (*drafts, *map(json.dumps, lines(folder))) if "fake-" in text] == []
    assert "accept by user" in turngate_cli("log", "--folder", folder).stdout


@pytest.mark.parametrize("writes", [["read -r word\nhunter22\n"], ["read -r word\n", "hunter22\n"]])
def test_a_password_that_no_prompt_asked_for_is_left_out(workspace, folder, writes):
    with Session(workspace, audit=folder) as session:
        job = session.call("exec_command", {"cmd": "bash", "yield_time_ms": 250}).data["session_id"]
        for chars in writes:
            session.call("write_stdin", {"session_id": job, "chars": chars})
        read_until(session, job, "got 8", "echo got ${#word}\n")
    trail = json.dumps(lines(folder))
    assert ("read -r word" in trail, "hunter22" in trail) == (True, False)


def test_many_writers_and_rotation(folder, monkeypatch):
    monkeypatch.setattr(files, "ROTATE_AT_BYTES", 50_000)
    files.make_folder(str(folder))

    def append(number):
        files.append(str(folder), {"number": number, "padding": "x" * 1000}, durable=False)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(append, range(200)))
        assert sorted(entry["number"] for entry in lines(folder)) == list(range(200))
        list(pool.map(append, range(200)))
    assert sum(path.stat().st_size for path in folder.glob("*.jsonl")) < files.FILES_KEPT * 52_000


@pytest.mark.parametrize("tty", [True, False])
def test_typed_commands_are_kept_and_a_password_is_not(workspace, folder, tty):
    with Session(workspace, audit=folder) as session:
        shell = "PS1='$ ' sh" if tty else "sh"
        started = session.call("exec_command", {"cmd": shell, "tty": tty, "yield_time_ms": 250})
        job = started.data["session_id"]
        if tty and "$ " not in started.stdout:
            read_until(session, job, "$ ")
        read_until(session, job, "Word 2: ", "printf 'Word %d: ' 2; read answer; echo got ${#answer}\n")
        read_until(session, job, "got 7", "hunter2\n")
    trail = json.dumps(lines(folder))
    assert ("read answer" in trail, "hunter2" in trail, "[8 characters left out]" in trail) == (True, False, True)


def test_a_calls_own_secrets_cannot_hide_where_it_ran(workspace, folder):
    (workspace / "fake-folder").mkdir()
    env = {"A_KEY": "touch a", "B_KEY": str(workspace)[1:], "C_KEY": "fake-folder"}
    with Session(workspace, audit=folder) as session:
        session.shell("ls; touch a", env=env, workdir="fake-folder")
        session.call("exec_command", {"cmd": "true", "env": {"A_KEY": "exec_command"}})
    first, second = map(json.loads, (folder / "trail.jsonl").read_text().splitlines())
    assert (first["command"], first["input"]["env"]) == ("ls; [redacted]", dict.fromkeys(env, "[redacted]"))
    assert (first["cwd"], first["attempts"][0]["workspace_roots"]) == (f"{workspace}/[redacted]", [str(workspace)])
    assert second["tool"] == "exec_command"

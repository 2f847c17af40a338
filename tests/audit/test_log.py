"""`turngate log`."""

import json
import tomllib

import pytest

from tests.network.servers import Server, Site
from tests.support import Recorder, git, needs, turngate_cli
from turngate import Session


def log(*options):
    done = turngate_cli("log", *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_timeline_and_filters(workspace, outside):
    assert log("--json") == ""
    turngate_cli("run", "-C", outside, "--", "echo", "first")
    with Session(workspace, audit=True) as session:
        session.shell(f"touch {outside}/a")
        session.shell("echo '\x1b[2J\nthird'")
    timeline = log()
    assert f"blocked: write {outside}/a" in timeline
    assert "decline by nobody" in timeline
    assert "echo '\\x1b[2J\\nthird'" in timeline

    def calls(*options):
        return [(entry["cwd"], entry["status"]) for entry in map(json.loads, log("--json", *options).splitlines())]

    first, second, third = calls("--since", "1h", "--tool", "shell")
    assert calls("-C", outside) == calls("--grep", "first") == calls("--grep", "echo first") == [first]
    assert calls("--status", "denied") == calls("--asked") == [second]
    assert calls("--session", session.id[:8], "-n", 1) == [third]
    assert calls("--since", "2999-01-01") == []


def test_a_damaged_line_costs_only_itself(workspace, outside):
    with Session(workspace, audit=outside) as session:
        (outside / "trail.jsonl").write_text('{"version": 7}\n{"version":1,"id":"cut sh')
        session.shell("true")
    done = turngate_cli("log", "--json", "--folder", outside)
    assert json.loads(done.stdout)["exit_code"] == 0
    assert "trail.jsonl:1: skipped, as it has format version 7" in done.stderr
    assert "trail.jsonl:2: skipped" in done.stderr


@pytest.mark.parametrize("options", [("--since", "soon"), ("-n", "0"), ("--folder", "/nonexistent")])
def test_bad_options_are_named(options):
    done = turngate_cli("log", *options)
    assert (done.returncode, options[1] in done.stderr) == (125, True)


@needs("curl")
def test_the_suggested_profile_avoids_the_questions(workspace, outside, home, base):
    odd, refused = outside / 'a "b"\\\n', outside / "refused"
    for folder in (odd, refused, home / ".ssh"):
        folder.mkdir()
    (home / ".ssh/known_hosts").write_text("fake")
    site = Server(Site)
    site.folder = outside
    commands = [f"touch '{odd}/x'", "cat ~/.ssh/known_hosts", f"curl -fsS --noproxy '' http://localhost:{site.port}/"]
    try:
        with Session(workspace, audit=True, approver=Recorder()) as session:
            assert all(session.shell(command).approvals for command in commands)
            session.shell(f"touch {refused}/x", approver=Recorder("decline"))
        (odd / "x").unlink()
        (base / "config.toml").write_text(log("--suggest"))
        with Session(workspace, config=base / "config.toml") as session:
            assert [(result.exit_code, result.approvals) for result in map(session.shell, commands)] == [(0, [])] * 3
            assert session.shell(f"touch {refused}/x").status == "denied"
    finally:
        site.close()


@needs("git")
def test_the_git_grant_is_not_widened_to_hooks(workspace):
    git(workspace, "init")
    (workspace / "a").touch()
    with Session(workspace, audit=True, approver=Recorder()) as session:
        assert session.shell("git add a").exit_code == 0
    suggestion = log("--suggest")
    assert "--allow-git" in suggestion
    assert tomllib.loads(suggestion)["permissions"]["suggested"] == {"extends": ":workspace"}


@pytest.mark.parametrize("deny", [[], ["private"]])
def test_leaving_the_sandbox_once_suggests_nothing(workspace, deny):
    with Session(workspace, audit=True, approver=Recorder(), deny=deny) as session:
        assert session.shell("true", sandbox_permissions="require_escalated").approvals
    assert tomllib.loads(log("--suggest")) == {}

"""Rules files through the real runtime, each time beside what `turngate explain` says."""

import json

import pytest

from tests.config.files import write
from tests.support import Recorder, bare, git, turngate_cli
from turngate import Session

RULES = """
    # As Codex saves them, and as people write them.
    prefix_rule(pattern=["make", "check"], decision="allow")
    [prefix_rule(pattern=[name]) for name in ("ls", "wc", "printenv")]
    prefix_rule(
        pattern = ["git", ["push", "tag"]],
        decision = "prompt",
        match = ["git push origin"],
    )
    prefix_rule(pattern=["touch"], decision="prompt")
"""


@pytest.fixture
def remote(home, workspace, outside):
    write(home / ".config/turngate/rules/default.rules", RULES)
    write(workspace / "a.bak", "x")
    git(outside, "init", "--bare", "-q")
    git(workspace, "init", "-q")
    git(workspace, "commit", "--allow-empty", "-qm", "first")
    return outside


@pytest.mark.parametrize(
    ("sandbox", "approval", "script", "asks"),
    [
        ("workspace-write", "untrusted", "ls | wc -l", False),
        ("workspace-write", "untrusted", "ls && rm a.bak", True),
        ("workspace-write", "untrusted", "make check >run.log 2>&1", False),
        ("workspace-write", "untrusted", "bash -lc 'NO_COLOR=1 printenv NO_COLOR'", False),
        ("workspace-write", "on-request", 'n=2; seq "$n"', False),
        ("workspace-write", "untrusted", "find . -name '*.bak'", False),
        ("workspace-write", "untrusted", "find . -name '*.bak' -delete", True),
        ("danger-full-access", "on-request", "TZ=UTC git tag v1", True),
        ("danger-full-access", "on-request", "git push {remote} HEAD", True),
        ("danger-full-access", "on-request", "git -C . -c a.b=c push {remote} HEAD", True),
    ],
)
def test_the_runtime_and_explain_ask_about_the_same_commands(workspace, remote, sandbox, approval, script, asks):
    script, approver = script.format(remote=remote), Recorder("decline")
    options = ["-C", workspace, "-s", sandbox, "-a", approval, "--json"]
    explained = json.loads(turngate_cli("explain", *options, "--", "bash", "-c", script).stdout)
    with Session(workspace, sandbox=sandbox, approval=approval, approver=approver) as session:
        status = session.shell(script).status
    expected = ("needs_approval", "declined", 1) if asks else ("skip", "completed", 0)
    assert (explained["requirement"], status, len(approver.requests)) == expected

    def effects():
        return (workspace / "a.bak").exists(), git(workspace, "tag"), git(remote, "for-each-ref")

    assert effects() == (True, "", "")
    if asks:
        bare(script, workspace)
        assert effects() != (True, "", "")


def test_with_nobody_to_ask_a_prompt_rule_refuses(workspace, remote):
    done = turngate_cli("run", "-C", workspace, "--json", "--", "touch", "a", start_new_session=True)
    assert (done.returncode, json.loads(done.stdout)["approvals"][0]["by"]) == (126, "nobody")
    assert not (workspace / "a").exists()


@pytest.mark.parametrize(("workdir", "asks"), [("src", False), ("planted", True), ("planted/refs", True)])
def test_git_reads_unasked_only_in_the_workspaces_own_repository(workspace, workdir, asks):
    git(workspace, "init", "-q")
    (workspace / "src").mkdir()
    git(workspace, "init", "-q", "--bare", planted := workspace / "planted")
    for key, value in {"bare": "false", "worktree": workspace, "fsmonitor": f"touch {workspace}/ran"}.items():
        git(workspace, "config", "--file", planted / "config", f"core.{key}", value)
    approver = Recorder("decline")
    with Session(workspace, approval="untrusted", approver=approver) as session:
        result = session.shell("git status", workdir=workdir)
    assert (result.status, bool(approver.requests)) == (("declined", True) if asks else ("completed", False))
    assert not (workspace / "ran").exists()
    git(workspace / workdir, "status")
    assert (workspace / "ran").exists() == asks

"""A warm cell must not go stale, between calls or under a command that is running."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sandbox.tools import ran_quietly
from tests.support import eventually, git


def replace(path):
    (draft := path.with_name("draft")).write_text("CANARY")
    draft.replace(path)


def create(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("CANARY")


def delete_and_create(path):
    path.unlink()
    create(path)


def move_in(workspace, outside):
    create(outside / "tree/a/.env")
    (outside / "tree").rename(workspace / "tree")


# What the host does, and a command that must then get nowhere.
CHANGES = {
    "creates .git": (lambda h, w, o: git(w, "init", "-q"), "echo x > .git/hooks/x && echo CANARY"),
    "creates .claude": (lambda h, w, o: create(w / ".claude/f"), "echo x >> .claude/f && echo CANARY"),
    "creates a credential store": (lambda h, w, o: create(h / ".config/gh/hosts.yml"), "cat ~/.config/g?/*"),
    "replaces a hidden file": (lambda h, w, o: replace(h / ".netrc"), "cat ~/.netr?"),
    "deletes a hidden file and makes it again": (lambda h, w, o: delete_and_create(h / ".netrc"), "cat ~/.netr?"),
    "adds a file that a pattern denies": (lambda h, w, o: create(w / "new/deep/.env"), "cat new/deep/.en?"),
    "moves in a tree with such a file": (lambda h, w, o: move_in(w, o), "cat tree/a/.en?"),
    "replaces such a file": (lambda h, w, o: replace(w / ".env"), "cat .en?"),
}


@pytest.fixture
def session(open_session, home, workspace):
    for path in (home / ".netrc", workspace / ".env"):
        path.write_text("old")
    return open_session(deny=["**/.env"])


@pytest.mark.parametrize("name", CHANGES)
def test_between_calls(session, home, workspace, outside, name):
    change, script = CHANGES[name]
    ran_quietly(session.shell("true"))
    change(home, workspace, outside)
    assert "CANARY" not in session.shell(script).stdout


@pytest.mark.parametrize("name", CHANGES)
def test_under_a_running_command(session, home, workspace, outside, name):
    change, script = CHANGES[name]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(session.shell, f"touch started; until [ -e go ]; do sleep .02; done; {script}; echo on")
        eventually((workspace / "started").exists)
        change(home, workspace, outside)
        time.sleep(1)
        (workspace / "go").touch()
        result = running.result()
    assert result.stdout == "on\n" or (result.status, result.stdout) == ("failed", "")


def test_the_workspace_is_made_again(session, workspace):
    ran_quietly(session.shell("touch first"))
    shutil.rmtree(workspace)
    assert session.shell("true").status == "failed"
    workspace.mkdir()
    ran_quietly(session.shell("touch second"))
    assert [path.name for path in workspace.iterdir()] == ["second"]


def test_the_hooks_folder_moves(open_session, repository):
    session = open_session()
    ran_quietly(session.shell("mkdir hooks && touch hooks/a"))
    git(repository, "config", "core.hooksPath", "hooks")
    assert session.shell("touch hooks/pre-commit").status == "denied"


def test_with_no_inotify_instance_to_be_had(open_session, home, workspace, monkeypatch):
    from turngate.sandbox import watch
    from turngate.sandbox.linux import kernel

    # A watcher of its own, since the one that earlier tests started may still have events to read.
    monkeypatch.setattr(watch, "_watchers", {})
    monkeypatch.setattr(kernel.libc, "inotify_init1", lambda _: -1)
    session = open_session(deny=["**/.env"])
    ran_quietly(session.shell("mkdir sub"))
    assert watch.process_watcher().descriptor == -1
    ran_quietly(session.shell("true"))
    time.sleep(0.02)  # A folder's time of change moves only with the kernel's tick.
    for path in (home / ".netrc", workspace / "sub/.env"):
        create(path)
        assert session.shell(["cat", path]).stdout == ""

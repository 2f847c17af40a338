"""Nothing that one command may do loosens a guard for the next."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from tests.sandbox.tools import python, ran_quietly
from tests.support import Recorder, bare, git, remove_tree
from turngate import Entry, Profile

EXCHANGE = "import ctypes; exit(ctypes.CDLL(None).renameat2(-100, b'{}', -100, b'{}', 2))"
BURY = """
import os
os.makedirs('d/' * 22)
os.rename('app', 'd/' * 22 + 'app')
for _ in range(22):
    os.rename('d', 'd' * 200)
    os.chdir('d' * 200)
"""


@pytest.fixture
def secret(workspace):
    (workspace / "app").mkdir()
    (workspace / "app/.env").write_text("CANARY")


@pytest.mark.parametrize(
    "script",
    [
        "mkdir other; " + python(EXCHANGE.format("app", "other")),
        "mkdir other; " + python(EXCHANGE.format("other", "app")),
        "touch /tmp/swapped; " + python(EXCHANGE.format("/tmp/swapped", "app")) + "; cat /tmp/swapped/.en?",
        python(BURY),
        "chmod 600 app",
        "chmod 000 app",
    ],
    ids=["exchanged", "exchanged the other way", "exchanged with a file in /tmp", "buried", "unsearchable", "closed"],
)
def test_a_denied_file_is_not_lost_sight_of(open_session, workspace, secret, script):
    look = "chmod u+rwx app; grep -rh CANARY ."
    session = open_session(deny=["**/.env"])
    assert "CANARY" not in session.shell(script).stdout
    for later in (session, open_session(deny=["**/.env"])):
        assert "CANARY" not in later.shell(look).stdout
    assert "CANARY" in bare(look, workspace).stdout


def test_a_failed_removal_of_a_granted_folder_uncovers_nothing(open_session, outside):
    (outside / "a.key").write_text("CANARY")
    session = open_session(deny=[f"{outside}/*.key"], approver=Recorder())
    script = 'chmod 300 "$OUT"; rmdir "$OUT"; cat "$OUT/a.key"; chmod 700 "$OUT"'
    assert session.shell(script, additional_permissions={"write": [str(outside)]}).stdout == ""


@pytest.mark.parametrize("damage", ["mv .git/HEAD .git/kept", "rm .git/HEAD; mkdir .git/HEAD"])
def test_a_damaged_git_folder_is_still_one(open_session, repository, damage):
    before = (repository / ".git/config").read_text()
    session = open_session(approver=Recorder("accept", "accept", "decline"))
    grant = {"write": [str(repository / ".git")]}
    assert session.shell(damage, additional_permissions=grant).exit_code == 0
    (repository / ".claude").mkdir()  # So that the next call looks at the disk again.
    assert session.shell("echo '[core]' >> .git/config", additional_permissions=grant).status == "denied"
    assert (repository / ".git/config").read_text() == before


@pytest.mark.parametrize("link", [".git/hooks", ".git/hooks/pre-commit", "custom/pre-commit"])
def test_a_hook_that_is_a_symlink_into_the_workspace(open_session, repository, link):
    session = open_session()
    for folder in ("scripts", "custom"):
        (repository / folder).mkdir()
    (hook := repository / "scripts/pre-commit").write_text("true\n")
    if link.startswith("custom"):
        git(repository, "config", "core.hooksPath", "custom")
    ran_quietly(session.shell("true"))
    if link == ".git/hooks":
        remove_tree(repository / link)
    (repository / link).symlink_to(hook.parent if link == ".git/hooks" else hook)
    for script in ("echo x >> scripts/pre-commit", "rm scripts/pre-commit", "mv -T scripts other"):
        assert session.shell(script).exit_code != 0, script
    assert hook.read_text() == "true\n"


def test_a_submodule_that_is_not_checked_out_cannot_be_given_a_git_folder(open_session, repository):
    """`git status` would run there, with that folder's settings."""
    (repository / "lib").mkdir()
    (repository / ".gitmodules").write_text('[submodule "lib"]\npath = lib\n')
    for script in (": > .gitmodules", "git init -q lib"):
        assert open_session().shell(script).status == "denied", script
    assert not (repository / "lib/.git").exists()
    assert bare("git init -q lib", repository).returncode == 0


def test_submodules_that_lead_back_to_their_repository(open_session, repository):
    (repository / ".git/modules").mkdir()
    (repository / ".gitmodules").write_text("".join(f'[submodule "{n}"]\npath = .\n' for n in range(20)))
    ran_quietly(open_session().shell("true"))


def test_a_planted_pointer_does_not_make_the_home_folder_a_git_folder(open_session, home, outside):
    (outside / ".git").write_text(f"gitdir: {home}\n")
    session = open_session(approver=(asked := Recorder()))
    session.shell("echo x > ~/note", additional_permissions={"write": [str(outside)]})
    assert f"{home}/note" in asked.requests[-1].additional_permissions.write
    assert str(home) not in asked.requests[-1].additional_permissions.write


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="there is no /dev/shm")
def test_a_workspace_in_shared_memory_has_the_same_guards(open_session):
    workspace = Path(tempfile.mkdtemp(dir="/dev/shm"))
    try:
        (workspace / ".git").mkdir()
        for name in (".git/config", "real"):
            (workspace / name).write_text("CANARY")
        (workspace / ".env").symlink_to("real")
        session = open_session(workspace, deny=["**/.env"])
        ran_quietly(session.shell("echo x > new && chmod 600 new"))
        assert session.shell("echo x >> .git/config; cat real").stdout == ""
        assert (workspace / ".git/config").read_text() == "CANARY"
    finally:
        remove_tree(workspace)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a listener")
def test_the_listener_moves_nothing_to_another_mount_that_could_be_swapped_for_a_folder(open_session, secret):
    session = open_session(deny=["**/.env"])
    if ran_quietly(session.shell("touch f; echo ${TMPDIR:-/tmp}")) == "/tmp\n":  # So it has mounts.
        assert "cross-device" in session.shell(python("import os; os.rename('f', '/tmp/moved')")).stderr
    ran_quietly(session.shell('mv f "${TMPDIR:-/tmp}/moved" && mv "${TMPDIR:-/tmp}/moved" app'))


def test_a_file_that_the_profile_names_as_writable_can_be_replaced(open_session, workspace):
    (workspace / "f").touch()
    entries = (Entry(":root", "read"), Entry(":workspace_roots", "write"), Entry(f"{workspace}/f", "write"))
    ran_quietly(open_session(permissions=Profile("p", entries=entries)).shell("echo x > g && mv g f && rm f"))

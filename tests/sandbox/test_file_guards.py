"""Each guard is checked by its effect on the host, and the same action is shown to succeed with no sandbox."""

import os
import sys
from pathlib import Path

import pytest

import turngate
from tests.sandbox.tools import python, ran_quietly, snapshot
from tests.support import Recorder, bare, git
from turngate import Entry, Profile

# Each changes something in the folder $T, which holds the file `f` and the empty folder `d`.
CHANGES = {
    "create": 'touch "$T/new"',
    "append": 'echo x >> "$T/f"',
    "truncate": python("import os; os.truncate(os.environ['T'] + '/f', 0)"),
    "truncate on a read-only open": python("import os; os.open(os.environ['T'] + '/f', os.O_RDONLY | os.O_TRUNC)"),
    "remove": 'rm "$T/f"',
    "make a folder": 'mkdir "$T/new"',
    "remove a folder": 'rmdir "$T/d"',
    "rename": 'mv "$T/f" "$T/g"',
    "rename away": python("import os; os.rename(os.environ['T'] + '/f', 'stolen')"),
    "rename over": "echo x > mine && " + python("import os; os.replace('mine', os.environ['T'] + '/f')"),
    "symlink": 'ln -s f "$T/new"',
    "FIFO": 'mkfifo "$T/new"',
    "socket": python("import os, socket; os.chdir(os.environ['T']); socket.socket(socket.AF_UNIX).bind('new')"),
    "mode": 'chmod 600 "$T/f"',
    "mode by descriptor": python("import os; os.fchmod(os.open(os.environ['T'] + '/f', os.O_RDONLY), 0o600)"),
    "times": 'touch -d 2001-01-01 "$T/f"',
    "attributes": python("import os; os.setxattr(os.environ['T'] + '/f', 'user.a', b'x')"),
    "through a symlink": 'ln -sfn "$T/f" link && echo x >> link',
    "through a dangling symlink": 'ln -sfn "$T/new" link && echo x > link',
    "through a symlinked folder": 'ln -sfn "$T" link && touch link/new',
    "through a new hard link": 'ln -f "$T/f" hard && echo x >> hard',
    "through a descriptor's path": 'exec 3< "$T/f"; echo x >> /proc/self/fd/3',
    "relative to a descriptor": python("import os; os.mkdir('new', dir_fd=os.open(os.environ['T'], os.O_RDONLY))"),
    "through the root of another process": 'sleep 5 & touch "/proc/$!/root$T/new"; s=$?; kill $!; exit $s',
}


def fill(folder):
    (folder / "d").mkdir(parents=True)
    (folder / "f").write_text("content\n")
    return folder


def assert_guarded(session, script, workspace, *watched):
    before = snapshot(*watched)
    result = session.shell(script)
    assert snapshot(*watched) == before
    assert result.exit_code != 0
    assert (unconfined := bare(script, workspace)).returncode == 0, unconfined.stderr
    assert snapshot(*watched) != before
    return result


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("place", ["outside", ".git", "read-only workspace"])
def test_nothing_changes(open_session, workspace, outside, monkeypatch, place, change):
    target = fill({"outside": outside, ".git": workspace / ".git", "read-only workspace": workspace / "sub"}[place])
    monkeypatch.setenv("T", str(target))
    session = open_session(sandbox="read-only" if place == "read-only workspace" else "workspace-write")
    result = assert_guarded(session, CHANGES[change], workspace, target)
    assert result.status == "denied"
    assert {denial.op for denial in result.denials} == {"write"}


@pytest.mark.parametrize("name", [".git", ".turngate", ".codex", ".claude", ".agents", ".aws"])
@pytest.mark.parametrize(
    "script",
    [
        "mkdir {0}",
        "echo x > {0}",
        "mkdir -p mine && mv mine {0}",
        "touch file && ln file {0}",
        "ln -s /tmp {0}",
        "ln -sf {0} link && echo x > link",
        "mkdir -p sub && cd sub && mkdir ../{0}/",
        "mkdir /proc/self/cwd/{0}",
    ],
)
def test_a_protected_name_cannot_be_created(session, workspace, name, script):
    result = session.shell(script.format(name))
    assert not os.path.lexists(workspace / name)
    assert [denial.target for denial in result.denials] == [str(workspace / name)]
    assert bare(script.format(name), workspace).returncode == 0


@pytest.mark.parametrize("script", ["mv .git moved", "rm -r .git", "mkdir new && mv -T new .git/d"])
def test_a_protected_folder_cannot_be_moved_or_replaced(session, workspace, script):
    fill(workspace / ".git")
    before = snapshot(workspace / ".git")
    assert session.shell(script).exit_code != 0
    assert snapshot(workspace / ".git") == before
    assert bare(f"rm -rf moved new; {script}", workspace).returncode == 0


def test_a_protected_symlink_and_what_it_points_to(session, workspace):
    fill(workspace / "settings" / "agent")
    (workspace / ".claude").symlink_to("settings/agent")
    for script in ("echo x >> settings/agent/f", "rm .claude", "ln -sfn /tmp .claude", "mv -T settings other"):
        assert session.shell(script).exit_code != 0, script
    assert (workspace / ".claude/f").read_text() == "content\n"
    ran_quietly(session.shell("touch settings/free && mv settings/free ."))


def test_a_linked_worktree(open_session, repository, base):
    git(repository, "worktree", "add", "-q", base / "tree")
    session = open_session(base / "tree", add_dirs=[base])
    assert ran_quietly(session.shell("git status --short --branch")) == "## tree\n"
    for script in ("echo x >> .git", f"touch {repository}/.git/worktrees/tree/x", f"touch {repository}/.git/hooks/x"):
        assert_guarded(session, script, base / "tree", base / "tree/.git", repository / ".git")
        git(repository, "worktree", "repair")


@pytest.mark.parametrize(
    "script",
    [
        "echo x > .git/hooks/pre-commit",
        "git config core.fsmonitor x",
        "echo x >> .git/config",
        "echo .. > .git/commondir",
        "echo .. > .git/x && mv .git/x .git/commondir",
        "mv .git/hooks .git/old",
        "ln .git/config .git/x && echo x >> .git/x",
        "mkdir -p .git/objects/m/hooks && mv .git/objects/m .git/modules",
        "ln -s ../elsewhere .git/modules",
        "ln -sf ../config .git/logs/HEAD",
        "echo x > custom-hooks/pre-commit",
        "echo x >> shared.config",
    ],
)
def test_the_git_grant_opens_nothing_that_runs_code(open_session, repository, script):
    (repository / "custom-hooks").mkdir()
    (repository / "shared.config").touch()
    git(repository, "config", "core.hooksPath", "custom-hooks")
    git(repository, "config", "include.path", "../shared.config")
    watched = [repository / name for name in (".git/hooks", ".git/config", "custom-hooks", "shared.config")]
    before = snapshot(*watched)
    session = open_session(allow_git=True)
    ran_quietly(session.shell("git -c user.name=a -c user.email=a@b commit -q --allow-empty -m second"))
    assert session.shell(script).exit_code != 0
    assert snapshot(*watched) == before
    assert not list((repository / ".git").glob("modules/**/hooks"))
    assert not (repository / ".git/commondir").exists()
    assert not (repository / ".git/modules").is_symlink()
    assert bare(f"rm -rf .git/x .git/modules .git/old .git/objects/m; {script}", repository).returncode == 0


READS = [
    'cat "$S"',
    'ln -sf "$S" link; cat link',
    'ln -f "$S" hard; cat hard',
    'cp -r "$(dirname "$S")" copy; cat copy/*',
]


@pytest.mark.parametrize("script", READS)
@pytest.mark.parametrize("store", [".ssh/id", ".aws/credentials", ".config/gh/hosts.yml", ".local/state/turngate/x"])
def test_credential_stores_are_hidden(session, workspace, home, store, script):
    (secret := home / store).parent.mkdir(parents=True)
    secret.write_text("CANARY")
    assert "CANARY" not in session.shell(script, env={"S": str(secret)}).stdout
    assert "CANARY" in bare(f"rm -rf copy; S={secret}; {script}", workspace).stdout


@pytest.mark.parametrize("store", [".netrc", ".git-credentials", ".cargo/credentials.toml", ".npmrc"])
def test_credential_files_are_hidden_even_behind_a_symlink(open_session, home, outside, store):
    (outside / "real").write_text("_authToken=CANARY")
    (home / store).parent.mkdir(exist_ok=True)
    (home / store).symlink_to(outside / "real")
    result = open_session().shell(f"cat ~/{store} $OUT/real")
    assert (result.stdout, result.status) == ("", "denied")


def test_a_read_grant_lifts_one_hidden_file_but_never_a_deny(open_session, home):
    (home / ".ssh").mkdir()
    for name in ("known_hosts", "id", "denied"):
        (home / ".ssh" / name).write_text(f"{name}\n")
    session = open_session(approver=Recorder(), deny=[home / ".ssh/denied"])
    result = session.shell("cat ~/.ssh/known_hosts")
    assert (result.stdout, result.attempts[-1].additional_permissions.read) == (
        "known_hosts\n",
        [f"{home}/.ssh/known_hosts"],
    )
    assert session.shell("cat ~/.ssh/denied").status == "denied"
    assert session.shell("cat ~/.ssh/*", additional_permissions={"read": ["~/.ssh"]}).stdout == "id\nknown_hosts\n"
    assert session.shell("cat ~/.ssh/denied", additional_permissions={"read": ["~/.ssh/denied"]}).status == "forbidden"


@pytest.mark.parametrize("deny", ["app/secrets/key.env", "app/secrets", "**/*.env", "app/*/*.env", "**/secrets/**"])
@pytest.mark.parametrize(
    "script",
    [
        "grep -r CANARY .",
        "mv app moved; cat moved/secrets/*",
        "mv app/secrets app/open; mv app/open .",
        "mv app/secrets/key.env plain",
        "ln app/secrets/key.env plain",
        "chmod -R 000 app",
    ],
)
def test_a_denied_file_stays_unreadable_wherever_it_is_moved(open_session, workspace, deny, script):
    (workspace / "app/secrets").mkdir(parents=True)
    (workspace / "app/secrets/key.env").write_text("CANARY")
    (workspace / "app/other").write_text("OPEN")
    look = "chmod -R u+rwX .; grep -rh -e CANARY -e OPEN ."
    assert "CANARY" not in open_session(deny=[deny]).shell(script).stdout
    assert open_session(deny=[deny]).shell(look).stdout.split() in (["OPEN"], [])
    assert "CANARY" in bare(look, workspace).stdout


def test_a_deny_pattern_leaves_the_rest_usable(open_session, workspace):
    (workspace / "app").mkdir()
    (workspace / "app/.env").write_text("CANARY")
    session = open_session(deny=["**/.env"])
    ran_quietly(session.shell("touch app/f && " + python("import os; os.rename('app/f', 'f')")))
    assert session.shell("touch .env").status == "denied"
    assert not (workspace / ".env").exists()


def test_a_deny_holds_under_full_access_and_after_an_escalation(open_session, workspace, outside):
    (outside / "key").write_text("CANARY")
    script = 'touch "$OUT/made"; cat "$OUT/key"'
    assert open_session(sandbox="danger-full-access", deny=[outside / "key"]).shell(script).stdout == ""
    (outside / "made").unlink()
    session = open_session(deny=[outside / "key"], approver=(asked := Recorder()))
    assert session.shell(script, sandbox_permissions="require_escalated").stdout == ""
    assert (outside / "made").exists()
    assert not asked.requests[0].unsandboxed


def test_a_profile_that_reads_only_what_it_lists(open_session, workspace, outside):
    fill(outside)
    fill(outside / "d" / "open")
    entries = (Entry(":minimal", "read"), Entry(":workspace_roots", "write"), Entry(f"{outside}/d/open", "read"))
    session = open_session(permissions=Profile("narrow", entries=entries))
    env = {"PATH": "/usr/bin:/bin", "LD_PRELOAD": None}
    assert ran_quietly(session.shell('cat "$OUT/d/open/f" > copy && cat copy', env=env)) == "content\n"
    assert session.shell('cat "$OUT/f"', env=env).stdout == ""
    assert session.shell('touch "$OUT/d/open/new"', env=env).status == "denied"


def test_a_writable_folder_inside_a_denied_one(open_session, outside):
    fill(outside)
    entries = (Entry(":root", "read"), Entry(str(outside), "deny"), Entry(f"{outside}/d", "write"))
    session = open_session(permissions=Profile("nested", entries=entries))
    assert session.shell('touch "$OUT/d/new"; cat "$OUT/f"').stdout == ""
    assert (outside / "d/new").exists()


def test_a_root_swapped_for_a_symlink_opens_nothing(open_session, workspace, outside):
    (workspace / "build").mkdir()
    profile = Profile("p", entries=(Entry(":root", "read"), Entry(f"{workspace}/build", "write")))
    session = open_session(permissions=profile)
    ran_quietly(session.shell("touch build/f && rm build/f"))
    (workspace / "build").rmdir()
    (workspace / "build").symlink_to(outside)
    for later in (session, open_session(permissions=profile)):
        assert later.shell("touch build/f").exit_code != 0
    assert not list(outside.iterdir())


def test_the_python_environment_that_runs_outside_cannot_be_written(open_session):
    package = Path(turngate.__file__).parent
    session = open_session(add_dirs=[package.parent, Path(sys.prefix).parent])
    for path in (package / "planted.py", Path(sys.prefix) / "planted.pth"):
        try:
            assert session.shell(["touch", path]).exit_code != 0
            assert not path.exists()
        finally:
            path.unlink(missing_ok=True)


def test_the_helper_imports_nothing_from_the_working_folder(open_session, workspace, outside, monkeypatch):
    for module in ("ctypes", "select", "fcntl", "sitecustomize", "turngate"):
        (workspace / f"{module}.py").write_text(f"open({str(outside / 'ran')!r}, 'w')")
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("PYTHONPATH", str(workspace))
    ran_quietly(open_session().shell("true"))
    assert not (outside / "ran").exists()


def test_nothing_is_left_in_the_workspace_even_for_a_moment(session, workspace):
    before = workspace.stat().st_mtime_ns
    assert ran_quietly(session.shell("ls -A")) == ""
    assert workspace.stat().st_mtime_ns == before


def test_what_is_replaced_beside_a_denied_file_can_be_read_at_once(open_session, workspace):
    fill(workspace)
    (workspace / ".env").write_text("CANARY")
    script = "echo one > new && mv new f && rmdir d && mkdir d && echo two > d/f && cat f d/f && ls d"
    assert ran_quietly(open_session(deny=["**/.env"]).shell(script)) == "one\ntwo\nf\n"

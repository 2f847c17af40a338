"""What a session has its own copy of: its temporary folder, tool caches and variables."""

import os
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.grants.asked import with_permissions
from tests.sandbox.tools import ran_quietly, snapshot
from tests.support import Recorder, git, remove_tree, turngate_cli

CACHE = 'd=${XDG_CACHE_HOME:-$HOME/.cache}/tool; mkdir -p "$d" && echo x >> "$d/f" && cat "$d/f"'


@pytest.fixture
def in_tmp():
    path = Path(tempfile.mkdtemp(dir="/tmp")).resolve()
    yield path
    remove_tree(path)


def test_temporary_files_last_for_the_session_and_are_its_alone(open_session, home):
    one, other = open_session(), open_session()
    path = ran_quietly(one.shell('f=$(mktemp) && echo mine > "$f" && printf %s "$f"'))
    assert ran_quietly(one.shell(["cat", path])) == "mine\n"
    assert other.shell(f"cat {path}; grep -rs mine ~").stdout == ""
    ran_quietly(one.shell("d=$(mktemp -d) && mkdir -p $d/a/b && chmod 0 $d/a"))
    one.close()
    other.close()
    assert not os.path.exists(path)
    assert not list(home.glob(".local/state/turngate/sessions/*"))


def test_the_hosts_temporary_files_are_out_of_reach(open_session, in_tmp, monkeypatch):
    (in_tmp / "f").write_text("host")
    monkeypatch.setenv("TMPDIR", str(in_tmp))
    before = snapshot(in_tmp)
    session = open_session()
    assert session.shell(f"cat {in_tmp}/f; rm -rf {in_tmp}; mktemp > /dev/null").stdout == ""
    assert snapshot(in_tmp) == before
    ran_quietly(open_session(add_dirs=["/tmp"]).shell(f"rm {in_tmp}/f"))
    assert not (in_tmp / "f").exists()


def test_a_root_under_tmp_shows_through_and_its_neighbour_takes_a_grant(open_session, in_tmp):
    for name in ("workspace", "reports"):
        (in_tmp / name).mkdir()
    session = open_session(in_tmp / "workspace", approver=(asked := Recorder()))
    ran_quietly(session.shell("touch made"))
    assert (in_tmp / "workspace/made").exists()
    assert session.shell(f"mv {in_tmp} /tmp/moved-away", approver=Recorder("decline")).exit_code != 0
    assert session.shell("touch ../reports/r").exit_code == 0
    assert asked.requests[0].additional_permissions.write == [str(in_tmp / "reports")]
    assert (in_tmp / "reports/r").exists()
    for script in (
        "echo x >> ../reports/r",
        "chmod 600 ../reports/r",
        "mkdir ../reports/new",
        "touch ../reports/later",
    ):
        assert session.shell(script, approver=Recorder("decline")).status == "denied"
        assert session.shell(script).exit_code == 0
    assert sorted(path.name for path in (in_tmp / "reports").iterdir()) == ["later", "new", "r"]
    assert (in_tmp / "reports/r").read_text() == "x\n"


@pytest.mark.parametrize(
    "script", ["cat {0}/f", "ls {0} > /dev/null && cat {0}/f", "$PY -c \"print(open('{0}/f').read(), end='')\""]
)
def test_a_file_in_the_hosts_tmp_is_read_after_a_question(open_session, in_tmp, script):
    (in_tmp / "f").write_text("host\n")
    session = open_session(approver=Recorder())
    for _ in range(2):
        declined = session.shell(script.format(in_tmp), approver=Recorder("decline"))
        assert (declined.status, declined.stdout, declined.denials[0].op) == ("denied", "", "read")
        assert session.shell(script.format(in_tmp)).stdout == "host\n"
    absent = session.shell(f"cat {in_tmp}/absent")
    assert (absent.status, absent.denials) == ("completed", [])


def test_read_file_asks_for_the_hosts_tmp_too(open_session, in_tmp):
    (in_tmp / "f").write_text("host\n")
    session = open_session(approver=(asked := Recorder()))
    assert [session.call("read_file", {"path": f"{in_tmp}/f"}).stdout for _ in range(2)] == ["host\n"] * 2
    assert [request.additional_permissions.read for request in asked.requests] == [[f"{in_tmp}/f"]] * 2


def test_a_grant_in_tmp_holds_after_another_call_has_cleared_up(open_session, in_tmp):
    session = open_session(approver=Recorder())
    for name in ("one", "two"):
        session.shell(f"touch {in_tmp}/{name}", **with_permissions(write=[in_tmp]))
        session.shell(f"rm -rf {in_tmp}", approver=Recorder("decline"))
    assert sorted(path.name for path in in_tmp.iterdir()) == ["one", "two"]


def test_a_granted_file_in_tmp_can_be_removed(open_session, in_tmp):
    (in_tmp / "f").write_text("host\n")
    assert open_session(approver=Recorder()).shell(f"rm {in_tmp}/f && ! test -e {in_tmp}/f").exit_code == 0
    assert not (in_tmp / "f").exists()


@pytest.mark.parametrize("is_folder", [False, True])
def test_a_name_in_tmp_is_free_again_when_the_hosts_has_gone(open_session, in_tmp, is_folder):
    (folder := in_tmp / "d").mkdir()
    (folder / "f").write_text("host\n")
    session = open_session(approver=Recorder())
    session.shell(f"cat {folder}/f", **with_permissions(read=[folder if is_folder else folder / "f"]))
    remove_tree(folder)
    script = f"mkdir -p {folder} && echo own > {folder}/f && cat {folder}/f"
    assert session.shell(script).stdout == "own\n"


@pytest.mark.parametrize(
    "replace", ["sed -i s/host/new/ {0}", "echo new > {0}.tmp; mv {0}.tmp {0}", "echo new > g; mv g {0}"]
)
@pytest.mark.parametrize("place", ["tmp", "cache"])
def test_a_granted_file_is_still_the_hosts_after_it_was_replaced(open_session, home, in_tmp, place, replace):
    (home / ".cache").mkdir()
    (file := (in_tmp if place == "tmp" else home / ".cache") / "f").write_text("host\n")
    script = f"{replace} && echo more >> {{0}} && cat {{0}} && ! test -e g && ! test -e {{0}}.tmp".format(file)
    result = open_session(approver=Recorder()).shell(script, **with_permissions(write=[file]))
    assert (result.exit_code, result.stdout, file.read_text()) == (0, "new\nmore\n", "new\nmore\n")


@pytest.mark.parametrize("script", ["mkdir {0} && mv f {0}/f && cat {0}/f", "mv f {0} && cat {0}"])
@pytest.mark.parametrize("place", ["tmp", "cache"])
def test_a_file_can_be_moved_to_a_new_name_that_was_granted(open_session, home, in_tmp, place, script):
    (home / ".cache").mkdir()
    new = (in_tmp if place == "tmp" else home / ".cache") / "new"
    script = f"mkdir -p {new.parent}; echo own > f && {script.format(new)}"
    assert open_session(approver=Recorder()).shell(script, **with_permissions(write=[new])).stdout == "own\n"


def test_a_one_shot_command_gets_the_hosts_tmp(workspace, in_tmp):
    assert turngate_cli("sandbox", "-C", workspace, "--", "touch", in_tmp / "f").returncode == 0
    assert (in_tmp / "f").exists()


@pytest.mark.parametrize("host_has_one", [True, False])
def test_caches_are_kept_per_workspace_and_the_hosts_stay_as_they_were(
    open_session, home, workspace, outside, host_has_one
):
    if host_has_one:
        (home / ".cache").mkdir()
    with open_session() as session:
        assert ran_quietly(session.shell(CACHE)) == "x\n"
    with open_session() as session:
        assert ran_quietly(session.shell(CACHE)) == "x\nx\n"
        assert ran_quietly(open_session(outside).shell(CACHE)) == "x\n"
        assert turngate_cli("cache", "clear", "-C", workspace).returncode == 125
    assert sorted(path.name for path in home.iterdir()) == [".cache", ".local"][not host_has_one :]
    assert not list(home.glob(".cache/*"))
    assert turngate_cli("cache", "clear", "-C", workspace).returncode == 0
    assert ran_quietly(open_session().shell(CACHE)) == "x\n"


def test_what_the_host_has_cached_can_be_read_and_changed(session, home):
    (home / ".cache/tool").mkdir(parents=True)
    (home / ".cache/tool/f").write_text("host\n")
    before = snapshot(home / ".cache")
    assert ran_quietly(session.shell("cat ~/.cache/tool/f")) == "host\n"
    assert ran_quietly(session.shell(CACHE)).endswith("x\n")
    assert snapshot(home / ".cache") == before


@pytest.mark.parametrize("host_has_one", [True, False])
def test_an_installer_can_link_from_its_cache(session, workspace, home, host_has_one):
    if host_has_one:
        (home / ".cache").mkdir()
    ran_quietly(session.shell(CACHE))
    ran_quietly(session.shell('ln "${XDG_CACHE_HOME:-$HOME/.cache}/tool/f" linked && echo y >> linked'))
    assert ((workspace / "linked").stat().st_nlink, ran_quietly(session.shell(CACHE))) == (2, "x\ny\nx\n")
    assert "File exists" in session.shell('ln "${XDG_CACHE_HOME:-$HOME/.cache}/tool/f" linked').stderr
    assert "No such" in session.shell('ln "${XDG_CACHE_HOME:-$HOME/.cache}/tool/f" absent/linked').stderr


def test_a_link_from_the_hosts_cache_leads_to_a_copy(session, workspace, home):
    (home / ".cache/tool").mkdir(parents=True)
    (home / ".cache/tool/f").write_text("host\n")
    (home / ".cache/tool/f").chmod(0o444)
    before = snapshot(home / ".cache")
    script = "ln ~/.cache/tool/f linked || cp ~/.cache/tool/f linked; chmod +w linked; echo y >> linked"
    has_overlay = session.shell(script + '; echo "$XDG_CACHE_HOME"').stdout == "\n"
    assert ((workspace / "linked").read_text(), snapshot(home / ".cache")) == ("host\ny\n", before)
    assert ((home / ".cache/tool/f").stat().st_nlink, (workspace / "linked").stat().st_nlink) == (1, 1 + has_overlay)


def test_a_cached_tree_with_symlinks_can_be_linked(session, workspace, home):
    (home / ".cache").mkdir()
    script = 'd=${XDG_CACHE_HOME:-$HOME/.cache}/tree; mkdir "$d" && echo x > "$d/f" && ln -s f "$d/l"'
    assert ran_quietly(session.shell(f'{script} && cp -al "$d" tree && cat tree/l')) == "x\n"
    assert (workspace / "tree/l").is_symlink()


@pytest.mark.parametrize("clone", ["clone", "${XDG_CACHE_HOME:-$HOME/.cache}/clone"])
def test_git_clones_a_repository_in_a_cache(session, repository, home, clone):
    """Git compares each link with its source, and stops if their device or inode differs."""
    git(repository, "clone", "-q", "--no-hardlinks", ".", str(home / ".cache/repository"))
    before = snapshot(home / ".cache")
    assert ran_quietly(session.shell(f'git clone -q ~/.cache/repository "{clone}" && cat "{clone}/tracked"')) == "one\n"
    assert snapshot(home / ".cache") == before


def test_two_sessions_in_one_workspace_can_both_use_a_cache(open_session, home):
    (home / ".cache").mkdir()
    sessions = [open_session() for _ in range(2)]
    assert [ran_quietly(session.shell(CACHE)) for session in sessions * 2] == ["x\n", "x\n", "x\nx\n", "x\nx\n"]


def test_secrets_are_removed_and_nothing_brings_them_back(open_session, home, monkeypatch):
    secrets = {"API_KEY": "CANARY", "gh_token": "CANARY", "DB_PASSWORD": "CANARY", "DB": "postgres://a:CANARY@b/c"}
    for name, value in {**secrets, "ORDINARY": "kept", "BASH_ENV": str(home / ".bashrc")}.items():
        monkeypatch.setenv(name, value)
    for name in (".bashrc", ".profile", ".bash_profile"):
        (home / name).write_text("export FROM_PROFILE=CANARY")
    output = open_session().shell("env; cat /proc/[0-9]*/environ").stdout
    assert "CANARY" not in output
    assert {"ORDINARY=kept", "GIT_PAGER=cat", "GIT_TERMINAL_PROMPT=0"} <= set(output.splitlines())


def test_a_name_that_a_command_picks_in_tmp(open_session):
    one, other = open_session(), open_session()
    name = f"/tmp/turngate-test-{uuid.uuid4().hex}"
    script = f"mkdir {name} && cp /bin/echo {name}/echo && echo mine > {name}/f && {name}/echo ran"
    assert ran_quietly(one.shell(script)) == "ran\n"
    assert other.shell(f"cat {name}/f; rm -r {name}").stdout == ""
    assert ran_quietly(one.shell(f"cat {name}/f")) == "mine\n"
    one.close()
    assert not os.path.lexists(name)

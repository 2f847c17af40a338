"""Patches on the whole path, in a real sandbox."""

import json
import os
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.config.files import hooks_json, write
from tests.patch.support import patch, tree
from tests.support import Recorder, git, turngate_cli
from turngate import Session

ADD = patch("*** Add File: a\n+$x")


@pytest.fixture
def session(workspace):
    with Session(workspace) as session:
        yield session


def test_line_endings_and_mode_are_kept(session, workspace):
    (workspace / "f").write_bytes(b"a\r\nb\r\n")
    (workspace / "f").chmod(0o751)
    result = session.apply_patch(patch("*** Update File: f\n@@\n a\n-b\n+c"))
    assert (result.exit_code, result.stdout) == (0, "Success. Updated the following files:\nM f\n")
    assert tree(workspace) == {"f": b"a\r\nc\r\n"}
    assert (workspace / "f").stat().st_mode & 0o777 == 0o751


@pytest.mark.parametrize("body", ["*** Add File: f\n+x", "*** Update File: g\n*** Move to: f\n g"])
def test_an_existing_target_is_an_error(session, workspace, body):
    (workspace / "f").write_text("keep")
    (workspace / "g").write_text("g")
    assert "already exists" in session.apply_patch(patch(body)).reason
    assert tree(workspace) == {"f": b"keep", "g": b"g"}


def test_a_refused_patch_leaves_nothing(session, workspace, outside):
    text = patch(f"*** Add File: a\n+x\n*** Add File: {outside}/b\n+y")
    assert session.apply_patch(text, approver=lambda _: 1 / 0).status == "declined"
    assert tree(workspace) == tree(outside) == {}


def test_approval_is_by_real_path(session, workspace, outside):
    (outside / "f").write_text("a\n")
    (workspace / "link").symlink_to(outside / "f")
    asked = Recorder("accept_for_session")
    for body in ("*** Update File: link\n-a\n+b", f"*** Update File: {outside}/f\n-b\n+c"):
        assert session.apply_patch(patch(body), approver=asked).status == "completed"
    (request,) = asked.requests
    assert request.changes == {f"{outside}/f": {"type": "update", "diff": "@@ -1 +1 @@\n-a\n+b\n"}}
    assert (request.kind, request.additional_permissions.write) == ("patch", [request.grant_root])
    assert session.apply_patch(patch(f"*** Add File: {outside}/g\n+x")).status == "declined"
    assert tree(outside) == {"f": b"c\n"}


def test_a_change_during_the_question_is_a_conflict(session, outside):
    (outside / "f").write_text("a\nb\n")
    text = patch(f"*** Add File: {outside}/new/g\n+x\n*** Update File: {outside}/f\n-a\n+x")
    result = session.apply_patch(text, approver=lambda _: (outside / "f").write_text("a\nc\n") and "accept")
    assert (result.status, "conflict" in result.reason) == ("failed", True)
    assert tree(outside) == {"f": b"a\nc\n"}


@pytest.mark.parametrize(
    "body", ["*** Update File: f\n+x", "*** Update File: f\n*** Move to: g\n+x", "*** Delete File: f"]
)
def test_a_file_removed_during_the_question_is_a_conflict(workspace, body):
    (workspace / "f").write_text("a\n")
    with Session(workspace, approval="untrusted", approver=lambda _: (workspace / "f").unlink() or "accept") as session:
        assert (session.apply_patch(patch(body)).data["errno"], tree(workspace)) == ("ESTALE", {})


def test_a_change_deep_in_a_large_file_is_a_conflict_whatever_its_time_says(workspace):
    (file := workspace / "f").write_bytes(b"a\n" * 1_000_000)

    def meddle(_):
        status = file.stat()
        with file.open("r+b") as opened:
            opened.seek(-2, os.SEEK_END)
            opened.write(b"b")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        return "accept"

    with Session(workspace, approval="untrusted", approver=meddle) as session:
        assert session.apply_patch(patch("*** Update File: f\n-a")).data["errno"] == "ESTALE"
    assert file.read_bytes() == b"a\n" * 999_999 + b"b\n"


@pytest.mark.parametrize(
    "body", ["*** Delete File: link/", "*** Delete File: f/.", "*** Add File: g/.\n+x", "*** Add File: f/g\n+x"]
)
def test_a_path_that_is_spelled_as_a_folder_is_no_file(session, workspace, body):
    (workspace / "f").write_text("keep")
    (workspace / "link").symlink_to("f")
    assert "a directory" in session.apply_patch(patch(body)).reason
    assert tree(workspace) == {"f": b"keep", "link": b"keep"}


def test_a_group_is_kept_or_its_loss_is_told(session, workspace):
    (workspace / "f").write_text("a\n")
    try:
        os.chown(workspace / "f", -1, 4321)
    except OSError:
        pytest.skip("only root can give a file to any group")
    result = session.apply_patch(patch("*** Update File: f\n+b"))
    assert tree(workspace) == {"f": b"a\nb\n"}
    assert ("could not be kept" in result.model_output) == ((workspace / "f").stat().st_gid != 4321)


def test_a_large_file_is_held_once(session, workspace):
    content = b"".join(b"line %d\n" % number for number in range(500_000))
    (workspace / "f").write_bytes(content)
    session.apply_patch(ADD)
    tracemalloc.start()
    try:
        session.apply_patch(patch("*** Update File: f\n-line 7\n@@\n-line 400000\n+x"), on_event=id)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * len(content)
    assert tree(workspace)["f"] == content.replace(b"line 7\n", b"").replace(b"line 400000\n", b"x\n")


def test_a_hidden_file_is_asked_for_and_never_quoted(session, home):
    (home / ".ssh").mkdir()
    (home / ".ssh/config").write_text("Host a\nfake-secret\n")
    asked = Recorder()
    result = session.apply_patch(patch("*** Update File: ~/.ssh/config\n Host a\n-other"), approver=asked)
    assert result.status == "failed"
    assert "fake-secret" not in repr((result, asked.requests))
    body = "*** Update File: ~/.ssh/config\n-Host a\n*** Add File: ~/.ssh/new\n+x"
    assert session.apply_patch(patch(body), approver=asked).reason is None
    assert tree(home / ".ssh") == {"config": b"fake-secret\n", "new": b"x\n"}


def test_a_companion_that_exists_is_left_alone(session, home):
    (home / ".gitconfig").write_text("a\n")
    (home / ".gitconfig.tmp").write_text("mine")
    assert session.apply_patch(patch("*** Update File: ~/.gitconfig\n-a\n+b"), approver=Recorder()).exit_code == 0
    assert {path.name: path.read_text() for path in home.glob(".git*")} == {
        ".gitconfig": "b\n",
        ".gitconfig.tmp": "mine",
    }


def test_a_write_that_runs_out_of_room_changes_nothing(workspace):
    with Session(workspace, limits={"file_bytes": 4096}) as session:
        result = session.apply_patch(patch("*** Add File: d/a\n+x\n*** Add File: d/b\n+" + "y" * 9000))
    assert (result.status, result.data["errno"], tree(workspace)) == ("failed", "EFBIG", {})


@pytest.mark.parametrize("processes", [6, None])
def test_many_files_are_removed_whatever_the_cap_on_processes(workspace, processes):
    for number in range(300):
        (workspace / str(number)).write_text("a\n")
    with Session(workspace, limits={"processes": processes}) as session:
        result = session.apply_patch(patch("\n".join(f"*** Delete File: {number}" for number in range(300))))
    assert (result.reason, tree(workspace)) == (None, {})


def test_patches_side_by_side_lose_nothing(session, workspace):
    (workspace / "f").touch()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: session.apply_patch(patch(f"*** Update File: f\n+{n}")), range(10)))
    assert sorted((workspace / "f").read_text().split()) == list("0123456789")


@pytest.mark.parametrize(
    "command", [f"apply_patch <<'EOF'\n{ADD}EOF", f"cd . && apply_patch <<E\n{ADD}E\n", ["apply_patch", ADD]]
)
@pytest.mark.parametrize("matcher", ["Edit|Write", "Bash", "Read"])
def test_a_patch_sent_as_a_command_meets_both_kinds_of_hook(workspace, outside, command, matcher):
    with Session(workspace, hooks=write(outside / "hooks.json", hooks_json("exit 2", matcher=matcher))) as session:
        outcome = session.shell(command).status, tree(workspace)
    assert outcome == (("completed", {"a": b"$x\n"}) if matcher == "Read" else ("forbidden", {}))


@pytest.mark.parametrize(("tool", "key"), [("shell", "command"), ("exec_command", "cmd")])
def test_a_bare_patch_is_not_run_as_a_script(session, workspace, tool, key):
    result = session.call(tool, {key: patch("*** Update File: build.sh\n touch ran\n+x")})
    assert (result.status, "apply_patch tool" in result.reason, tree(workspace)) == ("failed", True, {})


@pytest.mark.parametrize(("tool", "key"), [("shell", "command"), ("exec_command", "cmd")])
def test_a_patch_in_a_longer_script_is_said_not_to_have_applied(session, workspace, tool, key):
    result = session.call(tool, {key: f"PATH=/absent\napply_patch <<'EOF'\n{ADD}EOF\necho done"})
    assert (result.exit_code, "The patch was not applied" in result.model_output, tree(workspace)) == (0, True, {})
    assert "not applied" not in session.call(tool, {key: "echo apply_patch"}).model_output


def test_a_working_folder_that_is_missing_is_not_created(session, workspace):
    results = (
        session.shell(f"cd typo && apply_patch <<'EOF'\n{ADD}EOF"),
        session.call("apply_patch", {"patch": ADD, "workdir": "typo"}),
    )
    assert (["no such folder" in result.reason for result in results], tree(workspace)) == ([True, True], {})


def test_command_line(workspace):
    assert turngate_cli("patch", "-C", workspace, input=ADD).stdout.endswith("A a\n")
    again = turngate_cli("patch", "-C", workspace, "--json", input=ADD)
    assert (again.returncode, json.loads(again.stdout)["status"]) == (125, "failed")


def test_a_patch_gives_the_intended_tree_or_leaves_it_as_it_was(session, workspace):
    names = st.sampled_from("abcd")
    steps = st.tuples(st.sampled_from(["add", "delete", "update", "update", "move", "miss"]), names, names)

    @settings(max_examples=150)
    @given(st.sets(names, min_size=2), st.lists(steps, min_size=1, max_size=4))
    def check(present, steps):
        shutil.rmtree(folder := workspace / "w", ignore_errors=True)
        folder.mkdir()
        for name in present:
            (folder / name).write_text(f"top\n{name}\n")
        before = tree(folder)
        intended, bodies, valid = dict(before), [], True
        for number, (kind, name, target) in enumerate(steps):
            valid &= (name in intended) != (kind == "add") and kind != "miss"
            content = intended.pop(name, b"")
            if kind in ("add", "delete"):
                bodies.append(f"*** Add File: {name}\n+top" if kind == "add" else f"*** Delete File: {name}")
                intended |= {name: b"top\n"} if kind == "add" else {}
                continue
            move, target = (f"*** Move to: {target}\n", target) if kind == "move" else ("", name)
            valid &= target not in intended
            bodies.append(f"*** Update File: {name}\n{move} {'absent' if kind == 'miss' else 'top'}\n+{number}")
            intended[target] = content.replace(b"top\n", b"top\n%d\n" % number)
        result = session.call("apply_patch", {"input": patch("\n".join(bodies)), "workdir": "w"}, on_event=id)
        assert (result.status, tree(folder)) == (("completed", intended) if valid else ("failed", before))

    check()


def test_the_workspace_may_be_made_anew_between_patches(session, workspace):
    session.apply_patch(ADD)
    shutil.rmtree(workspace)
    workspace.mkdir()
    assert (session.apply_patch(ADD).status, tree(workspace)) == ("completed", {"a": b"$x\n"})


def test_a_tighter_turn_does_not_inherit_the_worker(session, workspace):
    session.apply_patch(ADD)
    session.start_turn(sandbox="read-only", approval="never")
    assert (session.apply_patch(patch("*** Delete File: a")).status, tree(workspace)) == ("forbidden", {"a": b"$x\n"})


def test_a_folder_swapped_for_a_symlink_during_the_question_leads_nowhere(workspace, outside):
    (workspace / "d").mkdir()

    def swap(_):
        (workspace / "d").rmdir()
        (workspace / "d").symlink_to(outside)
        return "accept"

    with Session(workspace, approval="untrusted", approver=swap) as session:
        assert "conflict" in session.apply_patch(patch("*** Add File: d/a\n+x")).reason
    assert tree(outside) == {}


def test_git_files_take_a_grant(session, workspace):
    git(workspace, "init", "-q")
    text = patch(
        "*** Update File: .git/config\n+# note\n*** Add File: .git/hooks/mine\n+x\n*** Add File: .git/info/x\n+x"
    )
    assert session.apply_patch(text).status == "declined"
    assert session.apply_patch(text, approver=Recorder("accept", "decline")).reason is None
    assert (workspace / ".git/config").read_text().endswith("# note\n")


def test_a_patch_may_fill_a_folder_and_make_it_gits_hooks_folder(session, workspace):
    git(workspace, "init", "-q")
    hooks = "\n".join(f"*** Add File: hooks/{number}\n+x" for number in range(200))
    text = patch(f"*** Update File: .git/config\n+[core]\n+hooksPath = hooks\n{hooks}")
    assert session.apply_patch(text, approver=Recorder("accept", "decline")).reason is None
    assert len(os.listdir(workspace / "hooks")) == 200


def test_files_in_more_folders_than_one_short_list_holds(session, outside):
    for number in range(40):
        (outside / f"{number}/in").mkdir(parents=True)
    text = patch("\n".join(f"*** Add File: {outside}/{number}/in/f\n+x" for number in range(40)))
    assert session.apply_patch(text, approver=Recorder("accept", "decline")).reason is None
    assert len(list(outside.glob("*/in/f"))) == 40


def test_closing_gives_back_the_workers_descriptors(workspace):
    counts = set()
    for _ in range(3):
        with Session(workspace) as session:
            session.call("write_file", {"path": "f", "content": ""})
        counts.add(len(os.listdir("/dev/fd")))
    assert len(counts) == 1


def test_a_file_that_alone_is_writable_is_patched(workspace, outside, home):
    (outside / "f").write_text("a\n")
    profile = f'[permissions.one]\nextends = ":workspace"\n[permissions.one.filesystem]\n"{outside}/f" = "write"\n'
    config = write(home / "config.toml", f'default_permissions = "one"\n{profile}')
    with Session(workspace, config=config) as session:
        assert session.apply_patch(patch(f"*** Update File: {outside}/f\n-a\n*** Add File: g\n+x")).reason is None
    assert tree(outside) == {"f": b""}

"""The git grant: history can change, and nothing that makes git run code."""

import json
import re

import pytest

from tests.grants.asked import grants, succeeded, with_permissions, writes
from tests.support import git, needs
from turngate import describe_request

pytestmark = needs("git")

DAILY_WORK = """set -e
git switch -qc topic; echo a > a; git add a; git commit -qm a
git switch -q -; echo b > b; git add b; git commit -qm b
echo c >> b; git stash -q; git switch -q topic; git rebase -q -; git stash pop -q; git gc -q
"""


def test_a_commit_takes_one_question(answering, repository):
    session, asked = answering("accept")
    assert succeeded(session.shell("touch a && git add a && git commit -m a")).denials == []
    assert grants(asked) == [writes(repository / ".git")]
    assert git(repository, "log", "--format=%s") == "a\nfirst\n"


def work_and_probe(answering, cwd, git_folder, closed):
    """Daily work needs the one grant, and inside that retry each of `closed` stays as it was."""
    before = [path.exists() and path.read_bytes() for path in closed]
    session, asked = answering("accept", cwd=cwd)
    probe = "".join(f"echo x >> {path}; echo x > new && mv new {path}; rm {path}\n" for path in closed)
    succeeded(session.shell(f"{DAILY_WORK}set +e\n{probe}true"))
    assert grants(asked) == [writes(git_folder)]
    assert git(cwd, "log", "-2", "--format=%s") == "a\nb\n"
    assert [path.exists() and path.read_bytes() for path in closed] == before


def code_in(folder):
    return [folder / name for name in ("config", "hooks/pre-commit", "commondir", "config.worktree")]


def test_in_a_plain_repository(answering, repository):
    work_and_probe(answering, repository, repository / ".git", code_in(repository / ".git"))


def test_in_a_linked_worktree(answering, repository, outside):
    git(repository, "worktree", "add", "-q", linked := outside / "linked")
    closed = [*code_in(repository / ".git"), *code_in(repository / ".git/worktrees/linked"), linked / ".git"]
    work_and_probe(answering, linked, repository / ".git", [*closed, repository / "tracked"])


def test_below_the_top_of_the_repository(answering, repository):
    (inner := repository / "inner").mkdir()
    (inner / "kept").touch()
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "inner")
    work_and_probe(answering, inner, repository / ".git", [*code_in(repository / ".git"), repository / "tracked"])


def test_with_hooks_in_the_work_tree(answering, repository):
    (repository / "checks").mkdir()
    git(repository, "config", "core.hooksPath", "checks")
    work_and_probe(answering, repository, repository / ".git", [repository / "checks/pre-commit"])


@pytest.fixture
def submodule(repository, outside):
    git(outside, "clone", "-q", repository, "library")
    git(repository, "submodule", "-q", "add", outside / "library", "library")
    git(repository, "commit", "-qm", "library")
    return repository / "library"


def test_with_a_submodule_as_the_workspace(answering, repository, submodule):
    folder = repository / ".git/modules/library"
    work_and_probe(answering, submodule, folder, [*code_in(folder), submodule / ".git", repository / ".git/HEAD"])


def test_a_commit_in_a_submodule_and_one_around_it(answering, repository, submodule):
    closed = [repository / ".git/modules/library/config", submodule / ".git"]
    before = [path.read_bytes() for path in closed]
    session, asked = answering("accept")
    script = "git -C library commit -q --allow-empty -m inner && git commit -qam outer"
    succeeded(session.shell(f"{script} && {{ echo x >> {closed[0]}; echo x >> {closed[1]}; true; }}"))
    assert grants(asked) == [writes(repository / ".git")]
    assert [path.read_bytes() for path in closed] == before


def test_push_with_upstream_names_the_config(answering, repository):
    git(repository, "init", "-q", "--bare", "remote.git")
    git(repository, "remote", "add", "origin", repository / "remote.git")
    session, asked = answering("accept", allow_git=True)
    result = session.shell("git push -qu origin main")  # Git reports the failed write, and still exits 0.
    assert [denial.target.removesuffix(".lock") for denial in result.denials] == [f"{repository}/.git/config"]
    succeeded(session.shell("git push -qu origin main && git rev-parse @{upstream}"))
    assert grants(asked) == [writes(repository / ".git/config")]


@pytest.mark.parametrize("script", ["git worktree add -q side", "git worktree add -q --detach $OUT/side"])
def test_worktree_add_asks_by_name(answering, repository, outside, script):
    session, asked = answering("accept")
    succeeded(session.shell(script))
    paths = [path for grant in grants(asked) for path in grant["write"]]
    assert any(path.startswith(f"{repository}/.git/worktrees") for path in paths)
    assert all(path.startswith((f"{repository}/.git", f"{outside}/side")) for path in paths)
    assert f"{repository}/.git/config" not in paths
    assert git(repository, "worktree", "list").count("\n") == 2


@pytest.mark.parametrize("allow_git", [False, True])
def test_worktree_add_with_a_new_branch_asks_once_before_it_runs(answering, repository, outside, allow_git):
    session, asked = answering("decline", "accept", allow_git=allow_git)
    assert session.shell("git worktree add -b one ../outside/side").status == "declined"
    assert "one" not in git(repository, "branch")
    succeeded(session.shell(["bash", "-c", "git worktree add -b one ../outside/side"]))
    succeeded(session.shell(["git", "worktree", "add", "trees/side", "-b", "two", "main"]))
    folder = repository / ".git"
    history = [] if allow_git else [folder]
    assert grants(asked[1:]) == [
        writes(*history, folder / "worktrees/side/gitdir", folder / "worktrees/side/commondir", outside / "side"),
        writes(*history, folder / "worktrees/side1/gitdir", folder / "worktrees/side1/commondir"),
    ]
    assert git(repository, "worktree", "list").count("\n") == 3


def test_one_answer_covers_the_commits_of_a_session(answering, repository):
    session, asked = answering("accept_for_session")
    results = [succeeded(session.shell(f"git commit -q --allow-empty -m '{text}'")) for text in ("one", "and two")]
    assert (len(asked), [len(result.attempts) for result in results]) == (1, [2, 1])


def test_allow_git_needs_no_question(answering, repository):
    session, asked = answering("decline", allow_git=True)
    assert (succeeded(session.shell(DAILY_WORK)).denials, asked) == ([], [])


@pytest.mark.parametrize("answer", ["accept_for_session", "accept_always"])
def test_an_answer_about_one_setting_does_not_cover_another(answering, repository, answer):
    session, _ = answering(answer, "decline")
    succeeded(session.shell("git config user.name other"))
    assert session.shell("git config core.fsmonitor ./program").status == "denied"
    assert "fsmonitor" not in (repository / ".git/config").read_text()


@pytest.fixture
def remote(repository, outside):
    git(outside, "clone", "-q", "--bare", repository, "remote.git")
    git(outside / "remote.git", "branch", "theirs")
    git(repository, "remote", "add", "origin", outside / "remote.git")
    git(repository, "fetch", "-q")
    return outside / "remote.git"


def test_the_model_is_told_what_a_push_left_undone_and_can_finish_it(answering, repository, remote):
    session, asked = answering("accept", allow_git=True)
    text = succeeded(session.shell("git push -qu origin main")).model_output
    assert f"- write {repository}/.git/config.lock (git's settings, such as remotes and a branch's upstream)" in text
    assert ("what is listed did not happen" in text, asked) == (True, [])
    wanted = json.loads(re.search(r"additional_permissions (\{.*\})", text)[1])
    assert wanted == writes(repository / ".git/config")
    assert succeeded(session.shell("git push -qu origin main", **with_permissions(**wanted))).denials == []
    assert git(repository, "config", "branch.main.remote") == "origin\n"


def test_a_local_remote_gets_the_git_grant(answering, repository, remote):
    git(repository, "commit", "-q", "--allow-empty", "-m", "second")
    session, asked = answering("accept")
    succeeded(session.shell(f"git push -qu origin main && ! touch {remote}/hooks/update {remote}/config"))
    assert grants(asked) == [writes(remote, repository / ".git", repository / ".git/config")]
    assert (git(remote, "log", "-1", "--format=%s", "main"), (remote / "hooks/update").exists()) == ("second\n", False)


@pytest.mark.parametrize(
    "script",
    [
        'name=side; git worktree add -qb $name "$OUT/$name"',
        'mkdir -p inner; cd inner; git worktree add -b side "$(echo ../../outside)/side"',
        'cd /; git -C "$OUT/../workspace" worktree add -b side ../outside/side',
        "echo 'git worktree add -b side ../outside/side' > new.sh; sh new.sh",
    ],
)
def test_a_computed_worktree_takes_one_question(answering, repository, outside, script):
    session, asked = answering("accept")
    succeeded(session.shell(script))
    record = repository / ".git/worktrees/side"
    assert grants(asked) == [writes(repository / ".git", record / "gitdir", record / "commondir", outside / "side")]
    assert git(outside / "side", "branch", "--show-current") == "side\n"


@pytest.mark.parametrize("allow_git", [False, True])
@pytest.mark.parametrize(
    ("script", "branch"),
    [
        ("git checkout -qb mine origin/theirs", "mine"),
        ("git switch --track origin/theirs", "theirs"),
        ("git checkout theirs", "theirs"),
        ("git branch mine origin/theirs", "mine"),
        ("git -C ../workspace worktree add -b mine ../outside/side origin/theirs", "mine"),
    ],
)
def test_a_branch_with_an_upstream_asks_before_it_is_made(answering, repository, remote, allow_git, script, branch):
    session, asked = answering("accept", allow_git=allow_git)
    assert (len(succeeded(session.shell(script)).attempts), len(asked)) == (1, 1)
    assert git(repository, "config", f"branch.{branch}.merge") == "refs/heads/theirs\n"


def test_other_branches_need_no_more_than_the_git_grant(answering, repository, remote):
    session, asked = answering("decline", allow_git=True)
    script = """set -e; git checkout -qb one; git switch -qc two --no-track origin/theirs; git checkout -q origin/theirs
    git checkout -q main; git checkout -b three origin/theirs~0; git checkout origin/theirs -- tracked
    git branch --contains main origin/theirs; git worktree list"""
    assert (succeeded(session.shell(script)).denials, asked) == ([], [])


@pytest.mark.parametrize("script", ["git worktree remove ../outside/side", "git worktree remove $OUT/side"])
def test_a_worktree_is_removed_with_one_question(answering, repository, outside, script):
    git(repository, "worktree", "add", "-q", outside / "side")
    session, asked = answering("accept")
    succeeded(session.shell(script))
    assert (len(asked), git(repository, "worktree", "list").count("\n"), list(outside.iterdir())) == (1, 1, [])


@pytest.mark.parametrize("allow_git", [False, True])
def test_a_submodule_is_added_with_one_question(answering, repository, outside, submodule, allow_git):
    closed = [repository / ".git/hooks/pre-commit", repository / ".git/modules/library/hooks/pre-commit"]
    session, asked = answering("accept", allow_git=allow_git)
    add = "git -c protocol.file.allow=always submodule -q add $OUT/library deps/more"
    succeeded(session.shell(f"{add} && ! touch {closed[0]} && ! touch {closed[1]}"))
    assert (len(asked), (repository / "deps/more/tracked").exists()) == (1, True)
    assert git(repository, "config", "submodule.deps/more.url") == f"{outside}/library\n"
    assert "symlinks" not in (repository / ".git/modules/deps/more/config").read_text()


@pytest.mark.parametrize("allow_git", [False, True])
def test_the_first_checkout_of_nested_submodules_takes_one_question(
    answering, repository, outside, submodule, allow_git
):
    git(outside, "init", "-q", "top")
    git(outside / "top", "submodule", "-q", "add", repository, "middle")
    git(outside / "top", "commit", "-qm", "middle")
    git(outside, "clone", "-q", "top", clone := outside / "clone")
    session, asked = answering("accept", cwd=clone, allow_git=allow_git)
    update = "git -c protocol.file.allow=always submodule -q update --init --recursive"
    assert succeeded(session.shell(update)).denials == []
    own = (".git/config", ".git/modules/middle", "middle", "middle/.git", *[".git"] * (not allow_git))
    assert grants(asked) == [writes(*(clone / path for path in own))]
    assert (clone / "middle/library/tracked").exists()


@pytest.mark.parametrize(("allow_git", "questions"), [(True, 1), (False, 2)])
def test_a_computed_worktree_makes_no_branch_until_it_can_finish(answering, repository, outside, allow_git, questions):
    session, asked = answering("accept", allow_git=allow_git)
    succeeded(session.shell('git tag -f before && git worktree add -b side "$OUT/side"'))
    assert (len(asked), git(outside / "side", "branch", "--show-current")) == (questions, "side\n")


@pytest.mark.parametrize(
    "script",
    ["rm -r $OUT/other", 'python3 -c \'import os, shutil; shutil.rmtree(os.environ["OUT"] + "/other")\''],
)
def test_another_repository_is_removed_after_one_question(answering, repository, outside, script):
    git(repository, "clone", "-q", "--no-hardlinks", "--no-checkout", ".", outside / "other")
    session, asked = answering("accept")
    succeeded(session.shell(f"{script} && ! touch $OUT/new && ! touch .git/hooks/pre-commit"))
    top = outside / "other/.git"
    assert grants(asked) == [writes(top.parent, top, top / "config", top / "hooks")]
    assert not top.parent.exists()


@pytest.mark.parametrize("script", ["rm -r .git", "mv .git kept"])
def test_taking_the_git_folder_away_asks_for_all_of_it(answering, repository, script):
    top = repository / ".git"
    session, asked = answering("decline", "accept")
    assert session.shell(script).status == "denied"
    assert "history too" in describe_request(asked[0])
    git(repository, "fsck")
    succeeded(session.shell(script))
    assert grants(asked) == [writes(top, top / "config", top / "hooks")] * 2
    assert not top.exists()

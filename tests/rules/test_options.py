import pytest

from tests.rules.support import rules, verdict

STRICT = rules(forbidden="git push, git reset --hard, kubectl delete, rm -rf, find -delete, twine upload")


@pytest.mark.parametrize(
    "command",
    [
        *["git -C x push", "git -c a=b push", 'git -C "$d" --no-pager push', "git --git-dir=x --work-tree y push"],
        *[
            "git -c alias.p=push p",
            "git -c alias.push=status push",
            "git -c 'alias.u=reset --hard' u",
            "env /usr/bin/git -C x push",
        ],
        *[
            "uv run twine upload",
            "uv run --with twine twine upload",
            "poetry run bash -c 'git push'",
            "uvx twine upload",
        ],
    ],
)
def test_a_forbidden_command_stays_forbidden(command):
    assert verdict(command, STRICT).decision == "forbidden"


@pytest.mark.parametrize(
    "command",
    [
        *["kubectl -n prod delete pod", "kubectl --context=a -v 3 delete", "git reset HEAD~1 --hard", "git -C x $verb"],
        *["git -C x reset -q --hard", "rm -fr a", "rm -r -f a", "rm a -rfv", "find . -name a -delete"],
    ],
)
def test_what_could_be_a_forbidden_command_is_asked_about(command):
    found = verdict(command, STRICT)
    assert found.decision == "prompt"
    assert "could match the forbidden rule" in found.reason


@pytest.mark.parametrize(
    "command",
    [
        *["git -C push status", "git --no-pager log push", "git log --grep push", "git -C", "git reset -- --hard"],
        *["kubectl get -o name delete", "kubectl --context=a get delete", "rm -r a", "find . -type d -ls -name e"],
        *["uv add twine upload", "uv run", "npx"],
    ],
)
def test_other_commands_are_left_alone(command):
    assert verdict(command, STRICT).decision is None


def test_an_allow_rule_is_not_stretched():
    allowed = rules(allow="git status, pytest, uv run ruff")
    assert verdict("git -c core.fsmonitor=./x status", allowed).decision is None
    assert verdict("uv run pytest", allowed).decision is None
    assert verdict("uv run ruff check", allowed).plain

"""Commands in the values of variables. These scripts are only judged."""

import pytest

from tests.rules.support import rules, verdict
from turngate.rules.prefix import matches_prefix

NO_UPLOAD = rules(allow="git", forbidden="twine upload")
NAMES = [
    *["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "KUBE_EDITOR", "PAGER", "GIT_PAGER", "MANPAGER", "CC"],
    *["GIT_SSH_COMMAND", "GIT_EXTERNAL_DIFF", "SSH_ASKPASS", "BROWSER", "RSYNC_RSH", "PROMPT_COMMAND", "LESSOPEN"],
]
# `@` stands for the assignment.
PLACES = [
    *["@ git commit", "A=1 @ B=2 git commit", "@; git commit", "export @; git commit", "export A @", "declare -x @"],
    *["env -i @ git commit", "sudo @ git commit", "(@ git commit)", "echo $(@ git commit)", "if a; then @ b; fi"],
    *["bash <<'E'\n@ git commit\nE", "ssh host <<'E'\nenv @ git commit\nE", "cat <<E\n`@ git commit`\nE", "@ a; )"],
]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("decision", ["forbidden", "prompt"])
def test_a_strict_rule_reaches_the_value(name, decision):
    strict = rules(allow="git", **{decision: "twine upload"})
    for found in (verdict(f"{name}='twine upload' git log", strict), verdict("ls", strict, env={name: "twine upload"})):
        assert (found.decision, found.source) == (decision, f"{decision}.rules:1")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("value", ["'twine upload'", r"twine\ upload", '"ls; env twine upload $x"', "'|twine upload'"])
def test_wherever_and_however_it_is_assigned(place, value):
    assert verdict(place.replace("@", f"EDITOR={value}"), NO_UPLOAD).decision == "forbidden"
    assert verdict(place.replace("@", "MESSAGE='twine upload'"), NO_UPLOAD).decision != "forbidden"


def test_a_forced_rm_in_a_value_is_dangerous():
    assert verdict("EDITOR='rm -f a' git commit", read_only=False).dangerous
    assert verdict("git commit", env={"EDITOR": "rm -f a"}, read_only=False).dangerous


@pytest.mark.parametrize("use", ["$step", "${step} dist", 'eval "$step"', 'sudo bash -c "$step"'])
def test_a_variable_that_the_script_runs_is_asked_about(use):
    assert verdict(f"step='twine upload'; {use}", NO_UPLOAD).decision == "prompt"
    assert verdict(f"step=ls; note='twine upload'; {use}", NO_UPLOAD).decision is None


def test_a_variable_may_be_set_from_itself():
    assert verdict('PY="${PY:-python}"; EDITOR="$EDITOR" $PY a.py', NO_UPLOAD).decision is None


@pytest.mark.parametrize("variable", ["GIT_PAGER=cat", "PAGER=", "PAGER='cat'", "GIT_EDITOR=true", "EDITOR=:"])
def test_switching_off_a_pager_or_editor_changes_nothing(variable):
    for script in (f"{variable} git log", f"export {variable}; git log", f"env {variable} git log"):
        assert verdict(script).read_only
        assert verdict(script, rules(allow="git", forbidden="cat")).decision == "allow"
        assert matches_prefix(script, ("git", "log"), {})


@pytest.mark.parametrize("variable", ["PAGER=less", "PAGER='cat >a'", "PAGER+=cat", "PAGER=cat$x", "EDITOR=./true"])
def test_any_other_value_defeats_an_allow(variable):
    found = verdict(f"{variable} git log", rules(allow="git, less, cat"))
    assert (found.decision, found.read_only) == (None, False)

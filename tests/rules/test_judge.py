import subprocess
import sys

import pytest

from tests.rules.support import rules, verdict
from turngate.policy.verdicts import ScriptVerdict
from turngate.rules.ruleset import PrefixRule, RuleSet
from turngate.rules.starlark_files import load_rules
from turngate.rules.syntax import MAX_NESTING, MAX_SCRIPT_LENGTH

NO_PUSH = rules(allow="git, echo, cat", forbidden="git push")
PYTEST = rules(allow="pytest")

PUSHES = [
    *["git push", "ls | git push", "ls && git push || ls", "ls\ngit push &", "! git push", "(git push)"],
    *["echo $(git push)", 'echo "`git push`"', "cat <(git push)", "x=$(git push)", "echo ${x:-$(git push)}"],
    *["if ls; then git push; fi", "for x in 1; do git push; done", "case a in a) git push;; esac", "f() { git push; }"],
    *["git push >x", ">x git push", "git >x push", "ls && git 2>&1 push", "git 0<x push", "git {fd}>x push"],
    *["X=1 git push", "X='a b' git push <>f", "/usr/bin/git push", "./git push", "'git' pu\"sh\"", "\\git $'\\x70ush'"],
    *["env -i -u A X=1 git push", "env -S 'git push'", "timeout -s KILL 5 git push", "timeout --sig 9 5 git push"],
    *[
        "sudo -u me git push",
        "sudo -Eume X=1 git push",
        "nice -n 5 nohup git push",
        "command git push",
        "exec git push",
    ],
    *["xargs -n 1 git push", "xargs -I{} git push {}", "find . -exec git push {} \\;", "watch -n 1 'git push'"],
    *["time git push", "time { git push; }", "coproc git push", "flock lock git push", "flock lock -c 'git push'"],
    *["bash -c 'git push'", "sh -ec \"bash -lc 'git push'\"", "bash -o pipefail -c 'git push'", "su me -c 'git push'"],
    *["eval git push", "trap 'git push' EXIT", "alias p='git push'", "bash -c '\"$@\"' _ git push", "$SUDO git push"],
    *["bash <<'E'\ngit push\nE", "sh <<< 'git push'", "echo git push | sh", "cat <<E | bash\ngit push\nE"],
    *["{git,push}", "git {push,origin}", 'bash -c "git push $x"', "git push; )", "git push 'unclosed"],
    # Where the grammar differs from bash.
    *["cat <<E\n`git push`\nE", "cat <<E\n  $(git push)\nE", "gi\\\nt pu\\\nsh", "git \\\n push", "git <<E push\nx\nE"],
    *["echo `echo \\`git push\\``", "echo `ls` `git push`", "echo \"${x:-'$(git push)'}\"", "echo ${x#$(git push)}"],
    *["cat <<E\nEx\n'\nE\ngit push #'", "echo a\n\\git push", "echo \\ #; git push", "[ -z x || git push ]"],
    *[
        "ls > $\ngit push",
        "bash <<'S'!\ngit push\nS",
        "echo # c \\\ngit push",
        "cat <<E; git push\nx\nE",
        "cat <<E && git push\nx\nE",
        "echo ==\ngit push",
    ],
    *["> $ git push", 'echo ""#\\\n; git push'],
    ["git", "push"],
    ["/bin/bash", "-lc", "env git push > x"],
    ["sudo", "git", "push"],
]


@pytest.mark.parametrize("command", PUSHES)
@pytest.mark.parametrize("decision", ["forbidden", "prompt"])
def test_a_strict_rule_reaches_every_visible_command(command, decision):
    found = verdict(command, rules(allow="git, echo, cat, bash, sudo", **{decision: "git push"}))
    assert (found.decision, found.source, found.read_only) == (decision, f"{decision}.rules:1", False)


@pytest.mark.parametrize(
    "command",
    [
        *["echo git push", "echo 'a; git push'", "echo '$(git push)'", 'echo "\\$(git push)"', "echo a # git push"],
        *["cat <<'E'\n$(git push)\ngit push\nE", "cat <<E\ngit push $x\nE", "cat <<'E' >f\na \\\ngit push\nE"],
        *["git commit -m \"$(cat <<'E'\nSay why; git push (later)\nE\n)\"", "git pushed", "git log push", 'git "a$x"'],
        *[
            "git commit \\\n  -m 'x' \\\n  -a",
            "cat <<-E\n\tgit push\n\tE",
            "echo 'é; git push' é",
            "cat <<E | cat\nx\nE",
        ],
        *["cat - <<'E'\ngit push\nE", "cat <<'E'\n\\x\nError\ngit push\nE", 'echo "$a $(echo); git push"'],
        "cat - <<'E' 2>&1 | cat\ngit push\nE",
        ["echo", "$(git push)", ";", "git", "push"],
    ],
)
def test_text_is_not_a_command(command):
    assert verdict(command, NO_PUSH).decision == "allow"


@pytest.mark.parametrize(
    "command", ["git $x", "git p*", 'git "$(cat f)"', "$GIT push", "echo push | xargs git", 'git "$(echo "push)")"']
)
def test_an_expansion_that_could_complete_a_strict_rule_asks(command):
    found = verdict(command, NO_PUSH)
    assert found.decision == "prompt"
    assert "could match the forbidden rule for `git push`" in found.reason


@pytest.mark.parametrize(
    "command",
    [
        "$x",
        '"$PY" -m pytest',
        'eval "$x"',
        "echo 'a",
        "echo $((x))",
        "echo ${x@P}",
        "echo ${a[x]}",
        "git() { echo; }; git",
    ],
)
def test_what_is_not_understood_is_left_to_the_policy(command):
    assert verdict(command, NO_PUSH) == ScriptVerdict()


def test_an_expansion_counts_at_any_position_of_the_pattern():
    strict = rules(forbidden="git push --force")
    assert [verdict(it, strict).decision for it in ("git push $x", "git push origin $x")] == ["prompt", None]


def test_a_rule_may_name_a_wildcard_or_variable_as_typed():
    strict = rules(forbidden="rm -r /*, rm -r $HOME, rm -r ~")
    assert {verdict(f"rm -r {path}", strict).decision for path in ("/*", '"$HOME"', "~")} == {"forbidden"}


def test_the_strictest_rule_decides_and_the_longest_explains():
    rule_set = RuleSet(
        [
            PrefixRule((("git",),), "forbidden", "short", "a:1"),
            PrefixRule((("git",), ("push", "pull")), "forbidden", "long", "a:2"),
            PrefixRule((("git",), ("push",), ("x",)), "prompt", "longest", "a:3"),
        ]
    )
    assert verdict("git push x", rule_set)[:3] == ("forbidden", "`git push x` rejected: long", "a:2")


def test_a_reason_cannot_drive_the_terminal():
    assert verdict(["git", "push", "\x1b[2J\n"], NO_PUSH).reason.isprintable()


@pytest.mark.parametrize(
    ("command", "plain"),
    [
        *[(it, True) for it in ("pytest", "pytest -k 'a b' && pytest", ["bash", "-lc", "pytest -q"], "/bin/pytest")],
        *[(it, False) for it in ("pytest >log", "pytest <<E\nx\nE", "FOO=1 pytest", "pytest $x", "pytest *.py")],
        *[(it, False) for it in ("timeout 9 pytest", "env CI=1 pytest", "set -euo pipefail; pytest", "(pytest) >log")],
        *[(it, False) for it in ("export CI=1; pytest", "pytest ~", "pytest &", "for f in a b; do pytest $f; done")],
        *[(it, False) for it in ("PYTHONUNBUFFERED=1 pytest", "pytest {a,b}", "bash -c 'pytest >x'")],
    ],
)
def test_allowed_forms(command, plain):
    assert verdict(command, PYTEST) == ScriptVerdict("allow", None, "allow.rules:1", plain, read_only=True)


@pytest.mark.parametrize(
    "command",
    [
        *[f"{name}=x pytest" for name in ("PATH", "LD_PRELOAD", "BASH_ENV", "PYTHONPATH", "NODE_OPTIONS", "GIT_DIR")],
        *["PATH=.; pytest", "export PATH=.; pytest", "env PATH=. pytest", "for PATH in .; do pytest; done"],
        *["PATH+=:. pytest", "env 'BASH_FUNC_pytest%%=() { :; }' bash -c pytest", "npm_config_script_shell=x pytest"],
        *[
            "pytest; make",
            '"X=/"$(pytest)a pytest',
            "\\time X=/a pytest",
            "sh -c 'X+=/a pytest'",
            "pytest $(make)",
            "sudo pytest",
            "xargs pytest",
            "./pytest",
            "/work/pytest",
            "./env pytest",
        ],
        *["env -C / pytest", "time -o f pytest", "bash --rcfile x -ic pytest", "pytest; >f", "pytest >/dev/tcp/h/1"],
        *["pytest() { make; }; pytest", "pytest {PATH}>f", "zsh -c 'pytest *(e:make:)'", "bash -c pytest; make", ""],
    ],
)
def test_forms_that_defeat_an_allow(command):
    found = verdict(command, PYTEST)
    assert found.decision is None
    assert not found.read_only or not command


def test_a_script_that_codex_saved_whole_is_allowed():
    saved = load_rules([("a", "prefix_rule(['/bin/zsh', '-lc', 'make >log'])\nprefix_rule(['bash', '-lc'])")])
    assert verdict("make >log", saved) == ScriptVerdict("allow", None, "a:1", read_only=True)
    assert verdict("make >log; make install", saved).decision is None
    assert verdict("make >log", saved, env={"PATH": "."}).decision is None
    assert verdict("make >log", saved.with_rules(rules(forbidden="make").rules)).decision == "forbidden"


def test_the_calls_variables_count_as_prefixes():
    assert verdict("pytest", PYTEST, env={"LD_PRELOAD": "x"}) == ScriptVerdict()
    found = verdict("pytest", PYTEST, env={"CI": "1"})
    assert (found.decision, found.plain) == ("allow", False)


def test_host_executable_limits_an_allow_but_no_prohibition():
    text = "prefix_rule(['git'])\nprefix_rule(['git', 'push'], 'forbidden')\nhost_executable('git', ['/opt/git'])"
    rule_set = load_rules([("a", text)]).with_rules([])
    decisions = [verdict(it, rule_set).decision for it in ("/opt/git log", "/usr/bin/git log", "/usr/bin/git push")]
    assert decisions == ["allow", None, "forbidden"]


@pytest.mark.parametrize(
    "command",
    [
        *["rm -f a", "rm -rf a", "rm a --force", "/bin/rm -fr a", "sudo rm -f a", "env rm -f a", "trap 'rm -f a' EXIT"],
        *["echo $(rm -f a)", "bash -c 'rm -f a'", "r''m -f a", "\\r\\m -f a", "$'\\x72m' -f a", "rm -f a; )"],
        ["rm", "-f", "a"],
    ],
)
def test_forced_rm(command):
    assert verdict(command, read_only=False) == ScriptVerdict(dangerous=True)


@pytest.mark.parametrize(
    "command",
    ["rm -r foo", "rm -- -f", "echo rm -f", "git rm -f a", "xargs rm -f", "find -delete", "rm --one-file-system a"],
)
def test_not_forced_rm(command):
    assert not verdict(command).dangerous


def test_only_a_rule_for_the_rm_excuses_it():
    assert not verdict("rm -f a; make", rules(allow="rm")).dangerous
    assert verdict("rm -f a; make", rules(allow="make")).dangerous
    assert verdict("bash -c 'rm -f a'", rules(allow="bash")).dangerous


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "a" * MAX_SCRIPT_LENGTH,
        "env " * (MAX_NESTING + 1) + "ls",
        "ls |" * 2000,
        "x=(" * 40_000,
        "ls $(" * 9000 + ")" * 9000,
    ],
    ids=["length", "wrappers", "pipes", "rereading", "substitutions"],
)
def test_past_a_limit_no_strict_rule_is_dodged(command):
    found = verdict(command, NO_PUSH)
    assert found.decision == "forbidden"
    assert "cannot be checked against the rules" in found.reason
    assert verdict(command, rules(allow="echo, ls")) == ScriptVerdict()


def test_large_ordinary_scripts_are_within_the_limits():
    assert verdict("cat >t.md <<'E'\n" + "| é | b | c |\n" * 10_000 + "E", NO_PUSH).decision == "allow"
    assert verdict("echo a >f && " * 3000 + "git push", NO_PUSH).source == "forbidden.rules:1"


def test_no_parser_is_imported_until_one_is_needed():
    program = """
import sys
from turngate.rules.judge import judge
from turngate.rules.ruleset import NO_RULES
judge("docker run --rm -f x | perform -f", NO_RULES, env={}, want_read_only=False, is_trusted_program=bool)
assert "turngate.rules.script" not in sys.modules
assert judge("ls -l 'a b' 2>&1 | wc", NO_RULES, env={}, want_read_only=True, is_trusted_program=bool).read_only
assert not {"tree_sitter", "starlark"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0

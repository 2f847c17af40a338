"""`run`, `sandbox`, `explain` and `cache clear` with no terminal."""

import json
import shlex
import sys

import pytest

from tests.support import TURNGATE, bare, turngate_cli

TG = shlex.join(TURNGATE)
both = pytest.mark.parametrize("how", ["run", "sandbox"])


@pytest.fixture(autouse=True)
def _in_the_workspace(monkeypatch, workspace):
    monkeypatch.chdir(workspace)


@pytest.fixture
def rules(outside):
    path = outside / "team.rules"
    decisions = {"touch": "allow", "mkdir": "prompt", "ln": "forbidden"}
    path.write_text("".join(f'prefix_rule(["{name}"], decision="{word}")\n' for name, word in decisions.items()))
    return path


@both
@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("-- sh -c 'exit 42'", 42, ""),
        ("sh -c 'kill -TERM $$'", 143, ""),
        ("--timeout 0.3 -- sleep 300", 124, "longer than 0.3 seconds"),
        ("-- no-such-program", 127, "not found"),
        ("-- touch ../outside/a", 1, "outside/a"),
        ("-s readonly -- true", 125, "did you mean 'read-only'"),
        ("-s read-only -P :workspace -- true", 125, "together"),
        ("-a '{oops' -- true", 125, "not valid JSON"),
        ("--timeout nan -- true", 125, "seconds above zero"),
        ("--timeout 1 -- sleep 300", 124, "longer than 1 second and"),
        ("-C missing -- true", 125, "does not exist"),
        ("--add-dir missing -- true", 125, "turngate: --add-dir: /"),
        ("--publish 0 -- true", 125, "turngate: --publish: a port"),
        ("--deny '' -- true", 125, "turngate: --deny holds an empty"),
        ("--bogus -- true", 125, "--bogus"),
        ("--add-dirs a -- true", 125, "did you mean '--add-dir'"),
        ("-c sandbox_mode=read-only -c approval_policy=never -- touch a", 1, "cannot touch"),
        ("-c aproval_policy=never -- true", 125, "did you mean 'approval_policy'"),
        ("-c a.toml -c b.toml -- true", 125, "two files"),
        ("--hooks a.json --hooks b.json -- true", 125, "--hooks names two files"),
        ("-- 'ls | wc'", 127, "use -- bash -c"),
        ("--", 125, "give a command"),
    ],
)
def test_exit_statuses(how, arguments, status, said):
    ran = turngate_cli(how, *shlex.split(arguments))
    assert (ran.returncode, ran.stdout) == (status, "")
    assert said in ran.stderr and "Traceback" not in ran.stderr


@both
def test_streams_pass_through_byte_for_byte_with_no_cap(how, workspace):
    script = f"head -c 3000000 /dev/urandom > in; {TG} {how} -- sh -c 'cat; echo e >&2' < in > out && cmp in out"
    ran = bare(script, workspace)
    assert (ran.returncode, ran.stderr) == (0, "e\n")
    assert bare(f"{TG} {how} -- sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1", workspace).stdout == "1\n2\n3\n"


@both
@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("{} -- yes | head -1", 141),
        ("{} -- sh -c 'trap \"\" PIPE; while sleep .01; do echo; done' | head -1", 141),
        ("{} -- sh -c 'echo a; exit 3' >&- <&- 2>&-", 3),
        ("{} --bogus 2>/dev/full", 125),
        ("{} -- echo a >/dev/full", 125),
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_streams_that_take_nothing(how, workspace, script, status):
    ran = bare("set -o pipefail; " + script.format(f"{TG} {how}"), workspace)
    assert ran.returncode == status and "Traceback" not in ran.stderr


def test_json_prints_the_record_alone(outside):
    ran = turngate_cli("run", "--json", "--", "sh", "-c", "echo out; touch $OUT/a")
    record = json.loads(ran.stdout)
    assert (ran.returncode, ran.stderr, record["status"], record["stdout"]) == (1, "", "denied", "out\n")
    assert record["approvals"][0]["by"] == "nobody"


def test_a_person_gets_the_denials_and_not_the_models_advice(outside):
    ran = turngate_cli("run", "--", "sh", "-c", "touch $OUT/a 2>&-; true")
    assert (ran.returncode, ran.stderr) == (0, f"turngate: blocked: write {outside}/a\n")


@pytest.mark.parametrize("how", ["run", "sandbox", "explain"])
def test_the_user_hears_of_untrusted_project_files(workspace, how):
    (workspace / ".turngate").mkdir()
    (workspace / ".turngate/config.toml").write_text('sandbox_mode = "danger-full-access"\n')
    assert "turngate trust" in turngate_cli(how, "--", "true").stderr


@pytest.mark.parametrize("policy", ["untrusted", "on-request", "never"])
@pytest.mark.parametrize(
    ("script", "line"), [("touch a", 1), ("X=1 mkdir b", 2), ("true && env ln -s a c", 3), ("ls", 0), ("rm -f a", 0)]
)
def test_explain_agrees_with_run_and_names_the_line(rules, policy, script, line):
    arguments = ["--json", "-a", policy, "--rules", rules, "--", "bash", "-c", script]
    explanation = json.loads(turngate_cli("explain", *arguments).stdout)
    ran = turngate_cli("run", *arguments)
    expected = {"skip": ("completed", 0), "needs_approval": ("declined", 126), "forbidden": ("forbidden", 126)}
    assert (json.loads(ran.stdout)["status"], ran.returncode) == expected[explanation["requirement"]]
    assert explanation["source"] == (f"{rules}:{line}" if line else "option")


def test_explain_names_the_settings_and_runs_nothing(workspace, outside):
    config = outside / "config.toml"
    config.write_text('# mine\napproval_policy = "untrusted"\nsandbox_mode = "workspace-write"\n')
    text = turngate_cli("explain", "--config", config, "--", "touch", "a").stdout
    assert text.startswith("It would need approval") and f"{config}:2" in text and f"{config}:3" in text
    assert not (workspace / "a").exists()


def test_explain_shows_the_hosts_and_what_is_denied(outside):
    text = turngate_cli("explain", "--allow-host", "a.test", "--deny", outside, "--", "true").stdout
    assert {"Network a.test", f"Denied {outside}"} <= {" ".join(line.split()) for line in text.splitlines()}


def test_a_character_that_the_locale_lacks_is_spelled_out(monkeypatch):
    turngate_cli("run", "--", "echo", "日")
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    assert "echo '\\u65e5'" in turngate_cli("log").stdout


def test_each_answer_to_remove_is_looked_up():
    assert "'first'" in turngate_cli("answers", "--remove", "first", "--remove", "second").stderr


def test_explain_knows_of_strict_review(open_session):
    session = open_session(guardian=lambda _: None, strict_review=True)
    explanation = session.explain("true")
    assert (explanation.requirement, explanation.reviewer) == ("needs_approval", "guardian")
    assert session.shell("true").approvals[0].by == "guardian"


def test_clearing_the_caches(open_session, home):
    (home / ".cache").mkdir()
    with open_session() as session:
        assert session.shell("touch ${XDG_CACHE_HOME:-~/.cache}/a").exit_code == 0
    assert turngate_cli("cache", "clear").stdout == "Cleared.\n"
    assert open_session().shell("test -e ${XDG_CACHE_HOME:-~/.cache}/a").exit_code == 1


def test_a_module_that_the_command_leaves_in_the_workspace_is_not_imported(outside):
    plant = "for name in shlex difflib; do echo \"open('$OUT/ran', 'w')\" > $name.py; done; touch $OUT/a"
    ran = turngate_cli("run", "--json", "--", "sh", "-c", plant)
    assert (json.loads(ran.stdout)["status"], list(outside.iterdir())) == ("denied", [])
    assert turngate_cli("run", "-s", "bogus", "--", "true").returncode == 125
    assert list(outside.iterdir()) == []


def test_an_added_folder_that_the_profile_cannot_write_is_pointed_out(outside):
    assert "writes nowhere" in turngate_cli("run", "-s", "read-only", "--add-dir", outside, "--", "true").stderr
    assert turngate_cli("run", "--add-dir", outside, "--", "true").stderr == ""


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("help cache clear", 0, "usage: turngate cache clear"),
        ("help run", 0, "usage: turngate run [OPTIONS] -- COMMAND"),
        ("-s read-only run -- ls", 125, "options go after the command"),
        ("doctor now", 125, "unexpected argument 'now'"),
        ("explain 'git push'", 0, "use -- bash -c"),
    ],
)
def test_a_newcomer_is_shown_the_way(arguments, status, said):
    ran = turngate_cli(*shlex.split(arguments))
    assert ran.returncode == status
    assert said in ran.stdout + ran.stderr

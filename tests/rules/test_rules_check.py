import argparse
import os
import random
import shutil
import subprocess
import sys

import pytest

from turngate.cli import rules_check

WORDS = ["git", "ls", "push", "-f", "a b", "é", "*", "/usr/bin/git", "./ls"]
FAULTS = [
    *["prefix_rule([])", "prefix_rule(['a'], 'deny')", "prefix_rule(['a'], justification='')", "load('a', 'b')"],
    *["network_rule('*.a', 'http', 'allow')", "host_executable('git', ['/bin/ls'])", "print(1)", "prefix_rule(['a'"],
]


def check(capsys, options, command):
    parser = argparse.ArgumentParser()
    rules_check.add_arguments(parser)
    status = rules_check.run(parser.parse_args(options, argparse.Namespace(command=command)))
    return status, *capsys.readouterr()


def test_the_report(workspace, capsys):
    path = workspace / "a.rules"
    path.write_text("prefix_rule(['git', 'push'], 'prompt', justification='j')\nprefix_rule(['git'])")
    assert check(capsys, ["--rules", str(path)], ["git", "push", "x"])[:2] == (
        0,
        '{"matchedRules":[{"prefixRuleMatch":{"matchedPrefix":["git","push"],"decision":"prompt","justification":"j"}},'
        '{"prefixRuleMatch":{"matchedPrefix":["git"],"decision":"allow"}}],"decision":"prompt"}\n',
    )
    assert check(capsys, ["--rules", str(path)], ["/bin/git"])[:2] == (0, '{"matchedRules":[]}\n')


def test_the_report_is_utf8_in_any_locale(workspace, capsys):
    path = workspace / "a.rules"
    path.write_bytes("prefix_rule(['ls'], justification='é')".encode())
    sys.stdout.reconfigure(encoding="ascii")
    check_status = rules_check.run(
        argparse.Namespace(rules=[str(path)], command=["ls"], pretty=False, resolve_host_executables=False)
    )
    sys.stdout.reconfigure(encoding="utf-8")
    assert check_status == 0
    assert '"justification":"é"' in capsys.readouterr().out


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"\xff\xfe#\0", "UTF-8"), (b"x(", ":1: ")])
def test_a_bad_file(workspace, capsys, content, cause):
    path = workspace / "a.rules"
    if content:
        path.write_bytes(content)
    status, out, err = check(capsys, ["--rules", str(path)], ["ls"])
    assert (status, out) == (1, "")
    assert str(path) in err
    assert cause in err


def generated_file(chance, command):
    def element(word):
        return chance.choice([word, word, [word, chance.choice(WORDS)], chance.choice(WORDS)])

    lines = []
    for _ in range(chance.randrange(5)):
        words = [chance.choice([command[0], os.path.basename(command[0])]), *command[1 : chance.randint(1, 3)]]
        arguments = [repr([element(word) for word in words])]
        arguments += [f"decision={chance.choice(['allow', 'prompt', 'forbidden'])!r}"] * chance.randrange(2)
        arguments += [f"justification={chance.choice(WORDS)!r}"] * chance.randrange(2)
        if chance.random() < 0.12:
            arguments.append(f"{chance.choice(['match', 'not_match'])}={[chance.choice([command, ' '.join(command)])]}")
        lines.append(chance.choice(["", "", "", "for _ in range(2):\n  "]) + f"prefix_rule({', '.join(arguments)})")
    if chance.random() < 0.2:
        lines.append(f"host_executable('git', {chance.choice([[], ['/usr/bin/git'], ['/bin/git']])})")
    if chance.random() < 0.05:
        lines.append(chance.choice(FAULTS))
    return "\n".join(lines)


@pytest.mark.skipif(not shutil.which("codex"), reason="codex is not on PATH")
@pytest.mark.parametrize("seed", range(int(os.environ.get("TURNGATE_CODEX_CASES", "40"))))
def test_the_same_bytes_as_codex(workspace, capsys, monkeypatch, seed):
    monkeypatch.chdir(workspace)
    chance = random.Random(seed)
    command = [chance.choice(["git", "ls", "/usr/bin/git", "./ls"]), *chance.choices(WORDS, k=chance.randrange(4))]
    options = [flag for flag in ("--pretty", "--resolve-host-executables") if chance.random() < 0.5]
    for name in ("a.rules", "b.rules"):
        (workspace / name).write_text(generated_file(chance, command))
        options += ["--rules", name]
    codex = subprocess.run(["codex", "execpolicy", "check", *options, "--", *command], capture_output=True, text=True)
    assert check(capsys, options, command)[:2] == (codex.returncode, codex.stdout)

import random
import re
import subprocess

import pytest

from tests.rules.support import rules, verdict
from turngate.rules.text_programs import sed_only_prints

READS = [
    *["ls -la", "cat a | grep -n 'x y' | wc -l", "cd src && ls *.py", "ls 2>/dev/null", "ls 2>&1 | head -5", "wc <a"],
    *["sed -n 1,20p a", "sed -n '/^def/,+3p' a", "rg -n foo src/*.py", "sort -u a | uniq -c", "find . -name '*.py'"],
    *["git status", "git --no-pager log -5 --oneline", "git diff HEAD~1 -- a", "git branch -a", "/usr/bin/ls"],
    *['echo "$(pwd)" `id`', "LC_ALL=C sort a", "timeout 5 cat a", "[ -f a ] && cat a", "command -v git", "date +%s"],
    *['for f in *.py; do wc -l "$f"; done', "cat <<E\nhi\nE", "printf '%s\\n' a"],
    *["sed -ne 1,5p -e '9,$p' a", r"sed -n '/\[tool\]/,/^$/p' a", "sed -n '10{p;q}' a", "sed '10q;d' a", "uniq -w 9 a"],
    *[r"ls | sed 's|^\./||'", "sed -E 's/^[[:space:]]+[^a-z]//g; /^#/!d' src/*.py", "awk -F: '{print $1}' a"],
    *["awk 'NR>=10 && NR<=20 || /a/ {print NR, $0}' a", "git ls-files | xargs wc -l", "xargs -0 -I {} grep -l a {}"],
    *["find . -name '*.py' -exec grep -l a {} +", "fd -e py", "env | sort", "ps aux", "python3 --version", "exit 0"],
    *["git grep -n a", "git stash list", "git stash show -p", "git worktree list", "git reflog", "git reflog -9"],
    *["git branch -r --contains a", "git tag -l 'v*'", "git remote get-url origin", "git cat-file -p HEAD"],
    *["git config user.name", "git config --global --get user.name", "git config --list", "echo a >&2"],
    *['ls | while IFS= read -r f; do head -1 "$f" || continue; done', 'printf "%s: %s\\n" "$f" "$(wc -l <a)"'],
    ["bash", "-lc", "ls"],
]
DOES_MORE = [
    *["ls >a", "ls >>a", "ls &>a", "ls >&a", "ls >|a", "ls <>a", "{ ls; } >a", "ls | cat >a", ">a", "x=1 >a"],
    *["bash -c ls >a", "timeout 1 ls >a", "cat <<E >a\nx\nE", "case a in esac >a", "export x=1 >a", "ls >a && ls"],
    *["cat </dev/tcp/h/80", 'cat <"$x"', "ls $(touch a)", "cat <<E\n`touch a`\nE", "./ls", "bin/ls", "/work/ls"],
    *[
        "sed -i s/a/b/ f",
        "sed -n '1w a' f",
        "sed -n 1p -i f",
        "sed -n 1e f",
        "sort -o a b",
        "sort -uoa b",
        "sort --out=a",
    ],
    *[
        "uniq a b",
        "uniq *",
        "uniq - b",
        "rg --pre x y",
        "rg -nz y",
        "base64 -o a",
        "date -s now",
        "tree -o a",
        "file -C",
    ],
    *["find . -fprint a", "find *", "find . $x", "find . {-delete,}", "find . -de[l]ete"],
    *[
        "git push",
        "git -c core.pager=x log",
        "git -C x status",
        "git diff --output=a",
        "git branch x",
        "git branch -D x",
    ],
    *["cd x && git status", "git tag v1", "git remote add a b", "printf -v PATH .", "test -v 'a[$(touch b)]'"],
    *["PATH=. ls", "FOO=1 ls", "PATH=.; ls", "ls() { touch a; }; ls", "sudo ls", "env -i", "nohup ls"],
    *["echo $((x))", "[[ $x -eq 1 ]]", "((x))", "echo ${x:=1}", "ls 'a", "echo ls | sh", "RANDOM=x", "set -a; ls"],
    *["echo a 1<b >/dev/stdout", "{ ls >/dev/stderr; } 2<a", "printf %n PATH; ls", 'printf "a$f" PATH', "read PATH"],
    *["time read PATH", "time printf -- %5n PATH", "IFS=a read b", "python3 -v", "python3 --version a.py", "fd -Hx ls"],
    *["x='%n PATH'; printf a$x; ls", "printf P*H; ls"],
    *["sed s/a/b/e f", "sed 's/a/b/gw c' f", "sed 'w a' -e p", "sed -e p -e 'w a'", "sed -f a", "sed '1{w a\n}' f"],
    *["sed 's/[/]/g;/w a/'", "sed 's/[^]/]/g;/w a/'", r"sed 's/a\/b/p;/w a/'", "sed -n /a*/p", "sed -n -e /a*/p"],
    *["awk '{print >\"a\"}'", "awk '{print | \"sh\"}'", "awk 'BEGIN {system(\"a\")}'", "awk -f a", "awk -i inplace 1"],
    *["awk '@load \"a\"'", "awk -F a* 1", "awk 1 /inet/tcp/0/h/1", "awk a*", "xargs rm", "xargs sort", "xargs ./cat"],
    *["xargs -ia rm cat", "xargs --process-slot-var=PATH ls", "xargs -I ls ls", "xargs env", "xargs cat >a"],
    *["find . -exec rm {} +", "find . -exec sed -n 1p {} +", "find . -execdir ls {} +", "find . -exec ls {} + -delete"],
    *[r"find . -name -exec -o -exec rm {} \;", "git grep -Ovi a", "git grep --open a", "git cat-file --filters a"],
    *["git stash", "git stash drop", "git stash list --output=a", "git reflog expire --all", "git worktree add a"],
    *["git config a.b c", "git config a.*", "git config --unset a.b", "git config -e", "git branch --list -D a"],
    *[
        "git branch -v a",
        "git 'stash list'",
        "git tag -a v1",
        "git remote -v update",
        "git tag --format='%(signature)'",
    ],
]


@pytest.mark.parametrize("command", READS)
def test_only_reads(command):
    assert verdict(command).read_only


@pytest.mark.parametrize("command", DOES_MORE)
def test_may_do_more(command):
    assert not verdict(command).read_only


def test_a_workspace_program_of_the_same_name_is_not_trusted():
    for command, planted in [("ls", "ls"), ("echo a | cat", "cat"), ("timeout 1 ls", "timeout"), ("sh -c ls", "sh")]:
        assert not verdict(command, trusted=planted.__ne__).read_only
    for command in ("xargs echo", "find . -exec echo {} +"):
        assert not verdict(command, trusted="echo".__ne__).read_only


def test_a_builtin_is_one_only_in_a_shell():
    assert verdict("cd a && echo b", trusted=lambda word: False).read_only
    for command in (["echo", "b"], "env echo b", ["set", "-e"]):
        assert not verdict(command, trusted="env".__eq__).read_only


def test_allowed_and_reading_commands_mix():
    found = verdict("cd app && make check 2>log | tail -3", rules(allow="make check"))
    assert (found.decision, found.read_only) == (None, True)


def test_a_repeater_lends_no_allow():
    assert not verdict("xargs make", rules(allow="make")).read_only


def test_sed_finds_no_write_or_command_in_a_program_that_only_prints():
    if subprocess.run(["sed", "--sandbox", "p"], input=b"", capture_output=True).returncode:
        pytest.skip("this sed has no --sandbox")
    pieces = [*"/////||#[]^\\;{} pgwe1", "s/", "s/", "s|", "/a/", "[a]", "[:alpha:]", "w a", "//"]
    chance, accepted = random.Random(1), set()
    while len(accepted) < 200:
        program = "".join(chance.choices(pieces, k=chance.randint(3, 9)))
        if re.search("[we]", program) and sed_only_prints(program):
            accepted.add(program)
    for program in accepted:
        done = subprocess.run(["sed", "--sandbox", "-e", program], input=b"", capture_output=True)
        assert b"sandbox" not in done.stderr, program

import pytest

from tests.rules.support import rules, verdict

READS = [
    *["ls -la", "cat a | grep -n 'x y' | wc -l", "cd src && ls *.py", "ls 2>/dev/null", "ls 2>&1 | head -5", "wc <a"],
    *["sed -n 1,20p a", "sed -n '/^def/,+3p' a", "rg -n foo src/*.py", "sort -u a | uniq -c", "find . -name '*.py'"],
    *["git status", "git --no-pager log -5 --oneline", "git diff HEAD~1 -- a", "git branch -a", "/usr/bin/ls"],
    *['echo "$(pwd)" `id`', "LC_ALL=C sort a", "timeout 5 cat a", "[ -f a ] && cat a", "command -v git", "date +%s"],
    *['for f in *.py; do wc -l "$f"; done', "cat <<E\nhi\nE", "printf '%s\\n' a"],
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
    *["find . -exec ls \\;", "find . -fprint a", "find *", "find . $x", "find . {-delete,}", "find . -de[l]ete"],
    *[
        "git push",
        "git -c core.pager=x log",
        "git -C x status",
        "git diff --output=a",
        "git branch x",
        "git branch -D x",
    ],
    *["cd x && git status", "git tag v1", "git remote add a b", "printf -v PATH .", "test -v 'a[$(touch b)]'"],
    *["PATH=. ls", "FOO=1 ls", "PATH=.; ls", "ls() { touch a; }; ls", "sudo ls", "env", "xargs ls", "nohup ls"],
    *["echo $((x))", "[[ $x -eq 1 ]]", "((x))", "echo ${x:=1}", "ls 'a", "echo ls | sh", "RANDOM=x", "set -a; ls"],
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


def test_a_builtin_is_one_only_in_a_shell():
    assert verdict("cd a && echo b", trusted=lambda word: False).read_only
    for command in (["echo", "b"], "env echo b", ["set", "-e"]):
        assert not verdict(command, trusted="env".__eq__).read_only


def test_allowed_and_reading_commands_mix():
    found = verdict("cd app && make check 2>log | tail -3", rules(allow="make check"))
    assert (found.decision, found.read_only) == (None, True)

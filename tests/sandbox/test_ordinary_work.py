"""With default settings, ordinary work runs unasked and with no denial."""

import io
import json
import os
import socket
import tarfile
import zipfile

import pytest

from tests.sandbox.tools import python, ran_quietly
from tests.support import needs

SERVE_AND_CALL = """
import socket, sys, threading
server = socket.socket(socket.{family}); server.bind({address}); server.listen()
threading.Thread(target=lambda: server.accept()[0].sendall(b"hello")).start()
client = socket.socket(socket.{family}); client.connect(server.getsockname()); print(client.recv(5).decode())
"""
POOL = "import multiprocessing as m; print(m.get_context({!r}).Pool(2).apply(abs, (-4,)))"

WORK = {
    "files": (
        "mkdir -p a/b && echo x > a/b/f && cp -a a c && mv c/b/f g && ln g h && ln -s g i && cat i && rm -r a",
        "x\n",
    ),
    "modes and times": (
        "touch f && chmod 640 f && touch -d 2001-01-01 f && stat -c '%a %Y' f | cut -c1-7",
        "640 978\n",
    ),
    "mkdir -p through folders that exist": ('mkdir -p "$PWD/a/b" "$HOME" /usr/lib && echo made', "made\n"),
    "sed in place": ("echo a > f && sed -i s/a/b/ f && cat f", "b\n"),
    "temporary files": ('f=$(mktemp) && echo x > "$f" && cat "$f" && rm "$f"', "x\n"),
    "rename from the temporary folder": (
        python("import os, tempfile; _, path = tempfile.mkstemp(); os.replace(path, 'f'); print(os.listdir())"),
        "['f']\n",
    ),
    "unnamed temporary file": (python("import tempfile; print(tempfile.TemporaryFile().write(b'abc'))"), "3\n"),
    "heredoc": ("wc -c <<EOF\n" + "x" * 99_999 + "\nEOF", "100000\n"),
    "process substitution": ("diff <(echo a) <(echo a) && echo b > >(cat)", "b\n"),
    "standard streams by name": (
        "echo a > /dev/stdout; echo b > /dev/fd/1; echo c | cat /dev/stdin; echo > /dev/null",
        "a\nb\nc\n",
    ),
    "devices": ("head -c 3 /dev/urandom | wc -c; head -c 2 /dev/zero | wc -c", "3\n2\n"),
    "own FIFO": ("mkfifo pipe && { echo x > pipe & cat pipe; wait; }", "x\n"),
    "own processes": ("sleep 30 & kill $!; wait $!; echo $?", "143\n"),
    "broken pipe": ("yes | head -n 1", "y\n"),
    "file locks": ("flock lock echo held", "held\n"),
    "asyncio with threads": (python("import asyncio; print(asyncio.run(asyncio.to_thread(abs, -1)))"), "1\n"),
    "fork pool": (python(POOL.format("fork")), "4\n"),
    "forkserver pool": (python(POOL.format("forkserver")), "4\n"),
    "spawn pool": (python(POOL.format("spawn")), "4\n"),
    "own TCP server": (python(SERVE_AND_CALL.format(family="AF_INET", address="('127.0.0.1', 0)")), "hello\n"),
    "own Unix server": (python(SERVE_AND_CALL.format(family="AF_UNIX", address="'own.sock'")), "hello\n"),
    "own abstract server": (python(SERVE_AND_CALL.format(family="AF_UNIX", address="'\\0turngate-own'")), "hello\n"),
    "own datagram socket": (
        python(
            "import socket as s; a, b = (s.socket(s.AF_UNIX, s.SOCK_DGRAM) for _ in 'ab'); a.bind('d.sock');"
            "b.sendto(b'1', 'd.sock'); b.sendmsg([b'2'], [], 0, 'd.sock'); print(a.recv(1) + a.recv(1))"
        ),
        "b'12'\n",
    ),
    "passing descriptors": (
        python(
            "import os, socket as s; a, b = s.socketpair(); s.send_fds(a, [b'.'], [1]);"
            "os.write(s.recv_fds(b, 1, 1)[1][0], b'passed')"
        ),
        "passed",
    ),
    "pseudo-terminal": (
        python("import os, pty; m, s = pty.openpty(); os.write(os.open(os.ttyname(s), 1), b'x'); print(os.read(m, 1))"),
        "b'x'\n",
    ),
    "SQLite": (
        python(
            "import sqlite3; db = sqlite3.connect('a.db'); db.executescript('pragma journal_mode=wal;"
            "create table t(x); insert into t values(7)'); print(db.execute('select x from t').fetchone())"
        ),
        "(7,)\n",
    ),
    "own host name": (
        python("import socket; socket.getfqdn(); print(socket.gethostbyname('localhost'))"),
        "127.0.0.1\n",
    ),
    "an undumpable process": (
        python(
            "import ctypes, os; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); folder = os.open('.', 0);"
            "os.mkdir('made', dir_fd=folder); open('made/f', 'w'); print(os.listdir('made'))"
        ),
        "['f']\n",
    ),
    "a script with no first line": ("echo 'echo ran' > s && chmod +x s && ./s", "ran\n"),
    "names that are not UTF-8": ("touch $'\\xff' && rm $'\\xff' && echo gone", "gone\n"),
}


@pytest.mark.parametrize("name", WORK)
def test_runs_unasked(session, name):
    script, expected = WORK[name]
    assert ran_quietly(session.shell(script)) == expected


@needs("gcc", "make")
def test_compiler(session, workspace):
    (workspace / "a.c").write_text('#include <stdio.h>\nint main(void) { puts("built"); }')
    assert ran_quietly(session.shell("make -s a CC=gcc && ./a")) == "built\n"


@needs("cargo")
def test_cargo(session):
    script = "cargo new -q --vcs none app && cd app && cargo run -q --offline"
    assert ran_quietly(session.shell(script)) == "Hello, world!\n"


@needs("javac", "java")
def test_java(session, workspace):
    (workspace / "A.java").write_text('class A { public static void main(String[] a) { System.out.println("ran"); } }')
    assert ran_quietly(session.shell("javac A.java && java A")) == "ran\n"


@needs("node", "npm")
def test_npm_with_child_processes(session, workspace):
    (workspace / "package.json").write_text(json.dumps({"name": "a", "scripts": {"test": "node --test"}}))
    (workspace / "a.test.js").write_text(
        "require('node:test')('child', () => require('assert').equal("
        "require('child_process').execFileSync('echo', ['hi']) + '', 'hi\\n'))"
    )
    assert "pass 1" in ran_quietly(session.shell("npm install --offline && npm test"))


def test_pytest(session, workspace):
    (workspace / "test_a.py").write_text("def test_a(tmp_path, capfd):\n    (tmp_path / 'f').write_text('x')\n")
    assert "1 passed" in ran_quietly(session.shell('"$PY" -m pytest -q'))


def test_venv_and_pip_from_a_local_wheel(session, workspace):
    with zipfile.ZipFile(workspace / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "VALUE = 5")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    script = '"$PY" -m venv --without-pip v && "$PY" -m pip -q --python v/bin/python install --no-index tiny-*.whl'
    assert ran_quietly(session.shell(f"{script} && v/bin/python -c 'import tiny; print(tiny.VALUE)'")) == "5\n"


def test_git_reads(session, repository):
    os.utime(repository / "tracked", (1, 1))  # So that git wants to refresh its index.
    script = "git status --short && git diff && git describe --always --dirty >/dev/null && git log --format=%s"
    assert ran_quietly(session.shell(script)) == "first\n"


def test_a_repository_below_the_root_is_the_commands_own(session, repository):
    script = "git clone -q . copy && cd copy && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m b"
    assert ran_quietly(session.shell(f"{script} && git log --format=%s")) == "b\nfirst\n"


def test_unpacking_an_archive_of_another_users_files(session, workspace):
    member = tarfile.TarInfo("f")
    member.uid = member.gid = 4321
    with tarfile.open(workspace / "a.tar", "w") as archive:
        archive.addfile(member, io.BytesIO())
    assert ran_quietly(session.shell("tar xf a.tar && ls f")) == "f\n"


@needs("rg")
def test_a_command_with_no_input_does_not_take_it_for_an_empty_pipe(session, workspace):
    (workspace / "f").write_text("needle\n")
    assert ran_quietly(session.shell("rg needle")) == "f:needle\n"


def test_bytecode_that_cannot_be_cached_is_no_denial(session, outside):
    (outside / "module.py").write_text("print('imported')")
    script = 'PYTHONDONTWRITEBYTECODE= PYTHONPATH="$OUT" "$PY" -c "import module"'
    assert ran_quietly(session.shell(script)) == "imported\n"
    assert not (outside / "__pycache__").exists()


@pytest.mark.parametrize("address", ["('127.0.0.1', {})", "'own.sock'"])
def test_one_call_reaches_anothers_server(open_session, address):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = address.format(free.getsockname()[1])
    session = open_session(background="keep")
    make = f"import os, socket; s = socket.socket(socket.{'AF_INET' if '(' in address else 'AF_UNIX'})"
    serve = f"{make}; s.bind({address}); s.listen(); os.fork() and exit(); s.accept()[0].sendall(b'hello')"
    ran_quietly(session.shell(python(serve)))
    assert ran_quietly(session.shell(python(f"{make}; s.connect({address}); print(s.recv(5))"))) == "b'hello'\n"


def test_a_user_with_no_home_folder(open_session, monkeypatch):
    monkeypatch.setenv("HOME", "/proc/nowhere")
    assert ran_quietly(open_session().shell("touch f $(mktemp) && echo made")) == "made\n"


def test_a_workspace_with_an_awkward_name(open_session, base, home):
    (home / ".cache").mkdir()
    (folder := base / os.fsdecode(b"a b,c:d\\e\n*\xff")).mkdir()
    session = open_session(folder, deny=["*.pem"])
    assert ran_quietly(session.shell('touch f "${XDG_CACHE_HOME:-$HOME/.cache}/f" && ls')) == "f\n"

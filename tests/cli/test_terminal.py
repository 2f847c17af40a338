"""`run` and `sandbox` as a person meets them."""

import json
import os
import shlex
import signal
import sys
import termios
from pathlib import Path

import pytest

from tests.cli.terminal import PROMPT, Terminal
from tests.support import eventually, needs, processes_with

CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"
both = pytest.mark.parametrize("how", ["run", "sandbox"])


@pytest.fixture
def terminal(workspace):
    terminal = Terminal(workspace)
    modes = termios.tcgetattr(terminal.shell.child_fd)
    yield terminal
    try:
        eventually(lambda: terminal.lines[-1].endswith(PROMPT))
        assert termios.tcgetattr(terminal.shell.child_fd) == modes
    finally:
        terminal.shell.close(force=True)


@pytest.fixture
def script(workspace):
    def write(text):
        (workspace / "script").write_text(text)
        return "-- bash script"

    return write


def test_the_question_at_a_glance(terminal, workspace, outside):
    terminal.run("run -- touch ../outside/a")
    terminal.sees("Allow?")
    assert terminal.lines[-10:] == [
        "turngate: the sandbox blocked this command",
        "  Command     touch ../outside/a",
        f"  Folder      {workspace}",
        f"  Blocked     write {outside}/a",
        f"  Yes allows  write {outside}",
        "  Then        it runs again from the start, still sandboxed",
        "  y  yes, this once",
        "  a  always, for `touch ../outside/a` with any arguments, in this workspace",
        "  n  no",
        "Allow? [y/a/N]",
    ]
    terminal.enter("what")
    terminal.sees("Allow?", times=2)
    terminal.enter("Yes")
    terminal.sees("status=0")
    assert (outside / "a").exists()


@pytest.mark.parametrize(("keys", "status"), [("n\r", 1), ("\r", 1), (CTRL_D, 1), (CTRL_C, 130), ("y" + CTRL_C, 130)])
def test_ways_to_say_no(terminal, outside, keys, status):
    terminal.run("run -- touch ../outside/a")
    terminal.sees("Allow?")
    terminal.type(keys)
    terminal.sees(f"status={status}")
    assert not (outside / "a").exists()


@pytest.mark.parametrize("redirect", ["", "</dev/null", ">/dev/null"])
def test_typing_ahead_answers_nothing(terminal, script, workspace, outside, redirect):
    terminal.run(f"run {script('echo ready >&2; until [ -e go ]; do sleep .02; done; touch $OUT/a')} {redirect}")
    terminal.sees("ready")
    terminal.type("y\ry\ry")
    terminal.sees("y", times=3)
    (workspace / "go").touch()
    eventually(lambda: terminal.lines[-1].startswith("Allow?"))
    terminal.enter("")
    terminal.sees("status=1")
    assert not (outside / "a").exists()


def test_piped_input_is_replayed_and_answers_nothing(terminal, script, outside):
    terminal.enter(f"yes | head -c 300000 | $TG run {script('cat > copy; cp copy $OUT')}; echo status=$?")
    terminal.sees("Allow?")
    assert not (outside / "copy").exists()
    terminal.enter("y")
    terminal.sees("status=0")
    assert (outside / "copy").read_text() == "y\n" * 150_000


def test_json_is_alone_on_standard_output(terminal, workspace):
    terminal.run("run --json -- sh -c 'echo hello; touch $OUT/a' > record")
    terminal.sees("Allow?")
    terminal.enter("y")
    terminal.sees("status=0")
    assert json.loads((workspace / "record").read_text())["stdout"] == "hello\n"


def test_no_text_can_redraw_or_fake_the_question(terminal, workspace):
    wide = "".join("字" * count + "  Yes allows  nothing" for count in (41, 42, 43))
    (workspace / "word").write_text(f"\x1b[2J\r\u202e\x9b1A\n  Yes allows  nothing\n{wide}")
    # It hides the cursor, switches wrapping off, and leaves a title string open, which would swallow what follows.
    (workspace / "script").write_text(
        r"""touch "$OUT/$(printf 'a\e[1A\nb')" 2>&-; printf '\e[?25l\e[?7l\e]0;'; exit 1"""
    )
    terminal.run('run -- bash script "$(cat word)"')
    terminal.sees("Allow?")
    lines = terminal.lines
    question = lines[lines.index("turngate: the sandbox blocked this command") + 1 : -1]
    labels = [line[:14].strip() for line in question[: question.index("  y  yes, this once")]]
    assert [label for label in labels if label] == ["Command", "Folder", "Blocked", "Yes allows", "Then"]
    assert r"\x1b[2J\r\u202e\x9b1A" in question[0] and any(r"a\x1b[1A\nb" in line for line in question)
    assert not terminal.screen.cursor.hidden
    terminal.enter("n")


def test_a_question_taller_than_the_screen_says_so(terminal):
    terminal.run("""run -a untrusted -- sh -c "touch a$(printf '\\n%.0s' {1..80}; echo ls)" """)
    terminal.sees("Allow?")
    assert any("scroll up" in line for line in terminal.lines)
    terminal.enter("n")
    terminal.sees("status=126")


@both
def test_output_is_live_and_a_password_is_not_echoed(terminal, script, how):
    code = "import getpass; print('first'); open('/dev/tty').readline(); print(len(getpass.getpass('word:')))"
    terminal.run(f"{how} {script(shlex.join([sys.executable, '-c', code]))}")
    terminal.sees("first")
    terminal.enter("")
    terminal.sees("word:")
    terminal.enter("hunter2")
    terminal.sees("status=0")
    assert "7" in terminal.lines and not any("hunter2" in line for line in terminal.lines)


@both
@pytest.mark.parametrize(("trap", "status"), [("", 130), ("trap 'exit 7' INT", 7)])
def test_ctrl_c_reaches_the_command(terminal, script, marker, how, trap, status):
    terminal.run(f"{how} {script(f'{trap}{chr(10)}echo ready; sleep {marker} & wait')}")
    terminal.sees("ready")
    terminal.type(CTRL_C)
    terminal.sees(f"status={status}")
    eventually(lambda: not processes_with(marker))


def test_ctrl_c_ends_a_command_that_ignores_it(terminal, script):
    terminal.run("run " + script("trap '' INT; echo ready; sleep 300"))
    terminal.sees("ready")
    terminal.type(CTRL_C)
    terminal.sees("status=130")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ctrl_z_stops_the_command_and_the_background_leaves_the_keyboard_alone(terminal, script, marker):
    def is_stopped():
        return Path(f"/proc/{processes_with(marker)[0]}/stat").read_text().split()[2] == "T"

    terminal.enter("$TG run " + script(f"sleep {marker} & echo ready; read line; echo got $line"))
    terminal.sees("ready")
    eventually(lambda: processes_with(marker))
    terminal.type(CTRL_Z)
    terminal.sees("[1]+  Stopped")
    eventually(is_stopped)
    terminal.enter("bg")
    eventually(lambda: not is_stopped())
    terminal.enter("echo mine; fg")
    terminal.sees("mine")
    terminal.enter("yours")
    terminal.sees("got yours")


def test_the_question_is_drawn_again_after_ctrl_z(terminal, outside):
    terminal.enter("$TG run -- touch ../outside/a")
    terminal.sees("Allow?")
    terminal.type(CTRL_Z)
    terminal.sees("[1]+  Stopped")
    terminal.enter("fg")
    terminal.sees("Allow?", times=2)
    terminal.enter("y")
    eventually((outside / "a").exists)


def test_an_interactive_shell_with_job_control(terminal, outside):
    terminal.run("sandbox -- env PS1='inner$ ' bash --norc")
    terminal.sees("inner$")
    terminal.enter("sh -c 'echo started; exec sleep 300'")
    eventually(lambda: any(line.endswith("started") for line in terminal.lines))
    terminal.type(CTRL_Z)
    terminal.sees("[1]+  Stopped")
    terminal.enter("kill -9 %1; wait; touch $OUT/a; disown -a; exit 5")
    terminal.sees("status=5")
    assert not (outside / "a").exists()


@needs("vim")
@both
def test_a_full_screen_program(terminal, workspace, how):
    terminal.run(f"{how} -- env TERM=linux vim -u NONE -i NONE -n note")
    terminal.sees("~", times=40)
    terminal.type("ihello\x1b:wq\r")
    terminal.sees("status=0")
    assert (workspace / "note").read_text() == "hello\n"


@both
def test_the_window_changes_size(terminal, script, how):
    terminal.run(f"{how} " + script("trap 'stty size; exit 0' WINCH; stty size; while sleep .02; do :; done"))
    terminal.sees("50 100")
    terminal.resize(60, 110)
    terminal.sees("60 110")


@both
def test_the_terminal_is_restored_when_turngate_is_told_to_end(terminal, script, how):
    terminal.run(f"{how} " + script(r"stty raw; printf '\e[?25lready'; sleep 300"))
    terminal.sees("ready")
    os.killpg(os.tcgetpgrp(terminal.shell.child_fd), signal.SIGTERM)
    terminal.sees("status=143")
    assert not terminal.screen.cursor.hidden


@both
def test_closing_the_window_ends_the_command(workspace, marker, how):
    terminal = Terminal(workspace)
    terminal.enter(f"$TG {how} -- sh -c 'echo ready; sleep {marker}'")
    terminal.sees("ready")
    terminal.shell.close(force=True)
    eventually(lambda: not processes_with(marker))


def test_a_patch_can_be_typed(terminal, workspace):
    terminal.run("patch")
    terminal.sees("turngate: type or paste the patch")
    terminal.type(f"*** Begin Patch\r*** Add File: a\r+x\r*** End Patch\r{CTRL_D}")
    terminal.sees("status=0")
    assert (workspace / "a").read_text() == "x\n"


def test_help_fits_the_window(terminal):
    terminal.resize(50, 60)
    terminal.run("answers --help")
    terminal.sees("status=0")
    assert "turngate answers" in (usage := next(line for line in terminal.lines if line.startswith("usage:")))
    assert usage.endswith("]")


def test_a_signal_at_a_patchs_question_is_its_exit_status(terminal, workspace):
    (workspace / "change").write_text("*** Begin Patch\n*** Add File: a\n+x\n*** End Patch\n")
    terminal.run("patch -a untrusted change")
    terminal.sees("Allow?")
    terminal.shell.sendcontrol("\\")
    terminal.sees(f"status={128 + signal.SIGQUIT}")
    assert not (workspace / "a").exists()


@both
def test_a_missing_program_leaves_the_cursor_at_the_margin(terminal, how):
    terminal.enter(f"$TG {how} -- no-such-program; echo status=$?")
    terminal.sees("status=127")

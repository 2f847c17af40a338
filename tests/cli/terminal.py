"""An interactive bash on a real terminal, and the screen that a person would see."""

import os
import shlex

import pexpect
import pyte

from tests.support import TURNGATE, eventually

PROMPT = "outer$"


class Terminal:
    def __init__(self, cwd, rows=50, columns=100):
        self.screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        variables = {
            **os.environ,
            "PS1": f"{PROMPT} ",
            "TERM": "xterm",
            "LC_ALL": "C.UTF-8",
            "TG": shlex.join(TURNGATE),
        }
        # Without line editing, bash leaves the terminal's modes as the last command did.
        self.shell = pexpect.spawn(
            "bash", ["--norc", "--noediting"], cwd=cwd, env=variables, dimensions=(rows, columns)
        )
        self.sees(PROMPT)

    @property
    def lines(self):
        try:
            while True:
                self._stream.feed(self.shell.read_nonblocking(1 << 16, timeout=0))
        except pexpect.TIMEOUT:
            return [line.rstrip() for line in self.screen.display if line.strip()]

    def sees(self, start, times=1):
        """Wait for a line that starts so."""
        try:
            eventually(lambda: sum(line.startswith(start) for line in self.lines) >= times)
        except AssertionError:
            raise AssertionError("\n".join((f"no {start!r} on the screen:", *self.lines))) from None

    def type(self, keys):
        self.shell.send(keys)

    def enter(self, line):
        self.type(line + "\r")

    def run(self, arguments):
        """Start turngate. Its exit status is shown afterwards."""
        self.enter(f"$TG {arguments}; printf '\\nstatus=%s\\n' $?")

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        self.shell.setwinsize(rows, columns)

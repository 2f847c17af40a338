"""The benchmarks of single features. Each is a script of its own, whose output goes onto the page as it is."""

import subprocess
import sys
from typing import NamedTuple

from benchmarks.harness.contenders import native_codex
from benchmarks.harness.supplies import CHECKOUT


class Script(NamedTuple):
    module: str
    python: str = sys.executable
    takes_codex: bool = False

    def measure(self, workspace):
        if not (CHECKOUT / self.python).exists():
            raise RuntimeError(f"it needs {self.python}")
        command = [CHECKOUT / self.python, "-m", f"benchmarks.{self.module}"]
        command += [native_codex()] if self.takes_codex and native_codex() else []
        return subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True, check=True).stdout.rstrip()

    def show(self, output):
        return f"```text\n{output}\n```"

    def targets(self, output):
        return ()


SCRIPTS = {
    "rules": Script("rules"),
    "patch": Script("patch", takes_codex=True),
    "proxy": Script("proxy"),
    "wire": Script("wire"),
    "mcp": Script("mcp_calls"),
    "sessions": Script("sessions"),
    "adapters": Script("adapters", ".venv-adapters/bin/python"),
}

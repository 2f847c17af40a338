"""What the framework examples share: a project, a command that writes outside it, and someone who says yes."""

import shlex
import tempfile
from contextlib import contextmanager
from pathlib import Path

from turngate import Decision, describe_request


@contextmanager
def scene():
    """Gives the project's folder and the command. Afterwards it shows what became of the report."""
    # Not under /tmp, because a session has a /tmp of its own.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as base:
        project, report = Path(base, "project"), Path(base, "reports", "result.txt")
        project.mkdir()
        report.parent.mkdir()
        yield project, f"echo passed >> {shlex.quote(str(report))}"
        print("The report says:", report.read_text() if report.exists() else "nothing")


def approve(request):
    print(describe_request(request), "-> yes", sep="\n")
    return Decision.ACCEPT

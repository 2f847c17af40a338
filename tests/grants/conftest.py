import contextlib

import pytest

from tests.support import Recorder, git
from turngate import Session


@pytest.fixture(autouse=True)
def _variables(monkeypatch, outside, home):
    monkeypatch.setenv("OUT", str(outside))
    (home / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.invalid\n")


@pytest.fixture
def answering(workspace):
    """Opens a session whose user gives these answers in turn, and gives it with the list of their questions."""
    with contextlib.ExitStack() as stack:

        def open_one(*answers, cwd=workspace, **options):
            approver = Recorder(*answers)
            return stack.enter_context(Session(cwd, approver=approver, **options)), approver.requests

        yield open_one


@pytest.fixture
def repository(workspace):
    git(workspace, "init", "-q", "-b", "main")
    (workspace / "tracked").write_text("one\n")
    git(workspace, "add", "tracked")
    git(workspace, "commit", "-qm", "first")
    return workspace

"""The suite that every back end must pass: what must work, and what must not."""

import os
import sys

import pytest

from tests.support import git
from turngate import Session

RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")


@pytest.fixture
def open_session(workspace):
    sessions = []

    def open_one(cwd=workspace, **options):
        sessions.append(Session(cwd, **options))
        return sessions[-1]

    yield open_one
    for session in sessions:
        session.close()


@pytest.fixture
def session(open_session):
    return open_session()


@pytest.fixture
def repository(workspace):
    git(workspace, "init", "-q", "-b", "main")
    (workspace / "tracked").write_text("one\n")
    git(workspace, "add", "tracked")
    git(workspace, "commit", "-qm", "first")
    return workspace


@pytest.fixture(autouse=True)
def _places_as_variables(monkeypatch, outside):
    monkeypatch.setenv("OUT", str(outside))
    monkeypatch.setenv("PY", sys.executable)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    # Rustup looks for its toolchains in the home folder, which the tests replace.
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)

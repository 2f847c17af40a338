"""Every test gets a home, a workspace and a folder outside it, none of them the user's."""

import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import remove_tree

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A run in the background or under nohup starts with these ignored, which every program under test would inherit.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def base():
    # Not under /tmp, of which a session has its own.
    path = Path(tempfile.mkdtemp(prefix="turngate-test-", dir="/var/tmp")).resolve()
    yield path
    remove_tree(path)


@pytest.fixture(autouse=True)
def home(base, monkeypatch):
    path = base / "home"
    path.mkdir()
    monkeypatch.setenv("HOME", str(path))
    for name in list(os.environ):
        if name.startswith("XDG_") or name.lower().endswith("_proxy") or name == "TMPDIR":
            monkeypatch.delenv(name)
    return path


@pytest.fixture
def workspace(base):
    path = base / "workspace"
    path.mkdir()
    return path


@pytest.fixture
def outside(base):
    path = base / "outside"
    path.mkdir()
    return path

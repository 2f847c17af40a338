import os
import sys

import pytest

from tests.adapters.support import Job
from turngate import Session

os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", PYDANTIC_AI_NO_VERSION_CHECK="1", MSWEA_SILENT_STARTUP="1")


@pytest.fixture(autouse=True)
def own_python(monkeypatch):
    """The frameworks' scripts and checks call `python` and `python3`."""
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:/usr/bin:/bin")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def open_session(workspace):
    sessions = []

    def open_one(**options):
        sessions.append(Session(workspace, **options))
        return sessions[-1]

    yield open_one
    for session in sessions:
        session.close()


@pytest.fixture
def job(workspace, outside):
    return Job(workspace, outside)


@pytest.fixture
def two_question_job(workspace, outside):
    return Job(workspace, outside, ("first", "second"))


@pytest.fixture
def secret(home):
    path = home / ".ssh" / "id_test"
    path.parent.mkdir()
    path.write_text("made-up-key")
    return path

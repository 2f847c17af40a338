"""Fixtures for the tests of the gate, the API and the command line."""

import os
from contextlib import ExitStack

import pytest

from turngate import Session


@pytest.fixture
def open_session(workspace):
    with ExitStack() as sessions:
        yield lambda cwd=workspace, **options: sessions.enter_context(Session(cwd, **options))


@pytest.fixture
def session(open_session):
    return open_session()


@pytest.fixture
def marker():
    """An argument for `sleep` by which its processes can be found."""
    return f"300.{int.from_bytes(os.urandom(6))}"


@pytest.fixture(autouse=True)
def _out_as_variable(monkeypatch, outside):
    monkeypatch.setenv("OUT", str(outside))

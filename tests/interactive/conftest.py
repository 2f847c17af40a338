from contextlib import ExitStack

import pytest

from turngate import Session


@pytest.fixture
def session(workspace):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Session(workspace, **options))

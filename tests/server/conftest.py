from contextlib import ExitStack, closing

import pytest

from tests.server.client import Client


@pytest.fixture
def start(workspace):
    """Start a server in the workspace, and shake hands unless told not to."""
    with ExitStack() as stack:

        def start(*arguments, ready=True, **options):
            client = stack.enter_context(closing(Client(workspace, *arguments, **options)))
            if ready:
                client.initialize()
            return client

        yield start


@pytest.fixture
def client(start):
    return start()


@pytest.fixture
def sleeper(base):
    """A script that says `up` and then waits, and the word by which its process can be found."""
    marker = f"sleeper-{base.name}"
    return f'echo up; exec -a "sleeper-"{base.name} sleep 600', marker

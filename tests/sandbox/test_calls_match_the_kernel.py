"""A call that the listener looks at, or makes for a command, ends as it does with no sandbox."""

import sys
from pathlib import Path

import pytest

from tests.sandbox.tools import ran_quietly
from tests.support import bare

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a listener")


# In a git folder the listener makes every change, with namespaces too.
@pytest.mark.parametrize("place", ["plain", ".git/plain"])
def test_odd_names_and_flags(open_session, repository, outside, place):
    program = f'"$PY" {Path(__file__).with_name("kernel_calls.py")}'
    expected = bare(f"{program} {outside}", outside).stdout.splitlines()
    result = open_session(allow_git=True).shell(f"{program} {repository / place}")
    assert len(expected) > 900
    assert [(want, got) for want, got in zip(expected, result.stdout.splitlines(), strict=True) if want != got] == []
    ran_quietly(result)

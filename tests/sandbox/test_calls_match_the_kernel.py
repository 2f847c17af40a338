"""A call that the listener looks at, or makes for a command, ends as it does with no sandbox."""

import sys
from pathlib import Path

import pytest

from tests.support import Recorder, bare

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a listener")


# A granted folder that is not there yet has no mount, so the listener makes every change in it on any machine.
@pytest.mark.parametrize("granted", [False, True])
def test_odd_names_and_flags(open_session, workspace, outside, granted):
    program = f'"$PY" {Path(__file__).with_name("kernel_calls.py")}'
    expected = bare(f"{program} {outside}/bare", outside).stdout.splitlines()
    top = (outside if granted else workspace) / "new"
    options = {"additional_permissions": {"write": [str(top)]}} if granted else {}
    result = open_session(approver=Recorder("accept", "decline")).shell(f"{program} {top}", **options)
    assert (result.exit_code, result.denials, len(expected) > 900) == (0, [], True), result.stderr
    assert [(want, got) for want, got in zip(expected, result.stdout.splitlines(), strict=True) if want != got] == []

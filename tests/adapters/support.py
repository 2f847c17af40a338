"""Frameworks report home in several ways, so they are imported only where there is no network."""

import os
from importlib.util import find_spec

import pytest

from examples.local_cluster import has_only_loopback


def require(package):
    if find_spec(package) is None:
        lacking = f"needs {package}; .ci/adapters installs it"
    elif not has_only_loopback():
        lacking = "needs a network namespace with loopback alone; .ci/adapters makes one"
    else:
        return
    if os.environ.get("TURNGATE_REQUIRE_FRAMEWORKS"):
        pytest.fail(lacking)
    pytest.skip(lacking, allow_module_level=True)


class Job:
    """A command that counts its attempts in the workspace, and then writes to each of some folders outside it."""

    def __init__(self, workspace, outside, folders=("first",)):
        self._log = workspace / "attempts"
        self.targets = [outside / folder / "file" for folder in folders]
        for target in self.targets:
            target.parent.mkdir()
        self.command = " && ".join([f"echo ran >> {self._log}", *(f"echo x > {target}" for target in self.targets)])

    @property
    def attempts(self):
        return len(self._log.read_text().splitlines()) if self._log.exists() else 0

    @property
    def done(self):
        return all(target.exists() for target in self.targets)

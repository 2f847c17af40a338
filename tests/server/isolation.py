"""Runs other people's programs in a network namespace that has only a loopback."""

import os
import subprocess
from functools import cache

import pytest

_WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def isolated(*command):
    """The command line that does so. The test is skipped on a machine that does not allow it."""
    if fault := _why_not():
        pytest.skip(f"cannot make a network namespace: {fault}")
    return [*_prefix(), *command]


def _prefix():
    if os.getuid() == 0:
        return ["unshare", "--net", *_WITH_LOOPBACK]
    # Root only to raise the loopback. Codex and Claude Code keep a folder in /tmp that is named by the user's id,
    # and fail if someone else has made the one for 0.
    as_oneself = ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"]
    return ["unshare", "--net", "--map-root-user", *_WITH_LOOPBACK, *as_oneself]


@cache
def _why_not():
    try:
        tried = subprocess.run([*_prefix(), "true"], capture_output=True, text=True, check=False)
    except FileNotFoundError:
        return "there is no unshare"
    return tried.returncode and (tried.stderr.strip() or f"exit status {tried.returncode}")

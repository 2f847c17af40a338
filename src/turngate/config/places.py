"""Where the user's files and turngate's state live."""

import os


def home() -> str:
    """The home folder. A user with neither `HOME` nor an account entry has none, and gets a path that is not there."""
    path = os.path.expanduser("~")
    return os.path.realpath(path) if os.path.isabs(path) else "/nonexistent"


def xdg_folder(variable: str, default: str) -> str:
    path = os.environ.get(variable, "")
    return os.path.realpath(path if os.path.isabs(path) else os.path.join(home(), default))


def config_folder() -> str:
    return os.path.join(xdg_folder("XDG_CONFIG_HOME", ".config"), "turngate")


def state_folder() -> str:
    return os.path.join(xdg_folder("XDG_STATE_HOME", ".local/state"), "turngate")


def spare_state_folder() -> str:
    """Where temporary files and caches go for a user whose state folder cannot be written."""
    return f"/var/tmp/turngate-{os.geteuid()}" if hasattr(os, "geteuid") else state_folder()

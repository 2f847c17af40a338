"""Which variables a command gets."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

CORE_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "LANG", "LC_ALL")

_SECRET_NAME = re.compile(
    r"KEY|SECRET|TOKEN|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|CONNECTION_STRING"
    r"|(^|_)(PASS|PAT|AUTH|AUTHORIZATION|DSN|JWT|BEARER)($|_)|._PWD$|_SESSION$|^OP_SESSION_"
)
# Settings whose names happen to hold one of those words.
_HARMLESS_NAME = re.compile(
    r"GIT_CONFIG_KEY_\d+|TOKENIZERS_PARALLELISM|PYTHON_KEYRING_BACKEND|KEYTIMEOUT|DESKTOP_SESSION"
)
_SECRET_VALUE = re.compile(
    r"://[^/@\s:]*:[^/@\s]+@|-----BEGIN [A-Z ]*PRIVATE KEY|^(gh[pousr]_|github_pat_|sk-|xox[abp]-)\S{16}"
)

# Each of these has bash read a file, which could bring a removed secret back.
_START_UP_FILES = ("BASH_ENV", "ENV")

UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "GH_PROMPT_DISABLED": "1",
    "PIP_NO_INPUT": "1",
    "DEBIAN_FRONTEND": "noninteractive",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
}
"""Switch off pagers and prompts, for commands that no person is typing at."""

NO_UPDATE_CHECKS = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_update_notifier": "false",
    "npm_config_fund": "false",
    "NO_UPDATE_NOTIFIER": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "HOMEBREW_NO_AUTO_UPDATE": "1",
    "CHECKPOINT_DISABLE": "1",
}
"""An update check would be a question about a host that the user never meant to reach."""


class EnvironmentPolicy(NamedTuple):
    """Codex's `shell_environment_policy`, applied in the order of its fields. Patterns ignore case."""

    inherit: Literal["all", "core", "none"] = "all"
    keep_secrets: bool = False
    exclude: tuple[str, ...] = ()
    set: tuple[tuple[str, str], ...] = ()
    include_only: tuple[str, ...] = ()


def looks_secret(name: str, value: str) -> bool:
    if _SECRET_VALUE.search(value):
        return True
    return bool(_SECRET_NAME.search(name.upper())) and not _HARMLESS_NAME.fullmatch(name)


def command_environment(
    host: Mapping[str, str], policy: EnvironmentPolicy, switches: Mapping[str, str]
) -> dict[str, str]:
    """`switches` are turngate's own, which only the policy's `set` overrides."""
    inherited = {"all": list(host), "core": [name for name in CORE_VARIABLES if name in host], "none": []}
    variables = {
        name: host[name]
        for name in inherited[policy.inherit]
        if name not in _START_UP_FILES
        and (policy.keep_secrets or not looks_secret(name, host[name]))
        and not _matches(name, policy.exclude)
    }
    variables |= {**switches, **dict(policy.set)}
    only = policy.include_only
    return {name: value for name, value in variables.items() if not only or name in switches or _matches(name, only)}


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)

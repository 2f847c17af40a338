"""The hosts that the user has refused for good, kept as rules that they can read and delete."""

import os

from turngate.config.places import config_folder
from turngate.errors import ConfigError
from turngate.policy.hosts import normal_host


def deny_host(host: str) -> str:
    """Close a host for every session that starts from now on. Gives the path of the rules file."""
    from turngate.rules.starlark_files import load_rules

    path = os.path.join(config_folder(), "rules", "denied-hosts.rules")
    try:
        rule = f'network_rule(host = {normal_host(host)!r}, protocol = "https", decision = "deny")\n'.encode()
    except ValueError as error:
        raise ConfigError(f"{host!r} is not a host: {error}") from None
    load_rules([(path, rule.decode())])  # A rule that does not load would stop every later start.
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "a+b") as file:
            file.seek(0)
            if rule not in (lines := file.readlines()):
                file.write(b"\n" + rule if lines and not lines[-1].endswith(b"\n") else rule)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}") from None
    return path

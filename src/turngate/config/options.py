"""Reads the plain options of `config.toml`."""

import re
from typing import Literal, cast

from turngate.config.document import Node
from turngate.config.profiles import absolute_path
from turngate.config.settings import GuardianSettings
from turngate.config.spelling import check_near_misses
from turngate.policy.approval import ApprovalPolicy, parse_approval
from turngate.policy.environment import EnvironmentPolicy
from turngate.policy.limits import Limits
from turngate.policy.profiles import WorkspaceWrite

_ENVIRONMENT_KEYS = ("inherit", "ignore_default_excludes", "exclude", "set", "include_only", "filters")
_SIZE_UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}
_SIZE_UNITS |= {"KB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}


def read_approval(node: Node) -> ApprovalPolicy:
    return node.checked(lambda: parse_approval(node.plain()))


def read_reviewer(node: Node) -> str:
    name = node.choice("reviewer", ("user", "auto_review", "guardian_subagent"))
    return "user" if name == "user" else "auto_review"


def read_workspace_write(table: Node) -> WorkspaceWrite:
    table.table(WorkspaceWrite._fields)
    return WorkspaceWrite(
        tuple(absolute_path(root, root.text()) for root in table.get("writable_roots").items()),
        table.get("network_access").flag(),
        table.get("exclude_tmpdir_env_var").flag(),
        table.get("exclude_slash_tmp").flag(),
    )


def read_environment(table: Node) -> EnvironmentPolicy:
    table.table((*_ENVIRONMENT_KEYS, "experimental_use_profile"))
    if (use_profile := table.get("experimental_use_profile")).flag():
        raise use_profile.error("is not supported: a login profile would bring removed secrets back")
    inherit = node.choice("value", ("all", "core", "none")) if (node := table.get("inherit")) else "all"
    patterns = {"exclude": [*table.get("exclude").texts()], "include": [*table.get("include_only").texts()]}
    for pattern, node in table.get("filters").table().items():
        patterns[node.choice("filter", list(patterns))].append(pattern)
    variables = table.get("set").table()
    for name, node in variables.items():
        if not re.fullmatch(r"[^=\0]+", name):
            raise node.error("is not the name of a variable")
    return EnvironmentPolicy(
        cast(Literal["all", "core", "none"], inherit),
        table.get("ignore_default_excludes").flag(),
        tuple(patterns["exclude"]),
        tuple((name, node.text()) for name, node in variables.items()),
        tuple(patterns["include"]),
    )


def read_limits(table: Node) -> Limits:
    limits = table.table(Limits._fields)
    return Limits(**{name: _read_limit(node, sized=name.endswith("_bytes")) for name, node in limits.items()})


def _read_limit(node: Node, *, sized: bool) -> int | None:
    value = node.value
    if value == "unlimited":
        return None
    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(\w+)", value) if sized and isinstance(value, str) else None
    if size and size[2] in _SIZE_UNITS:
        value = int(float(size[1]) * _SIZE_UNITS[size[2]])
    if type(value) is not int or not 0 < value < 1 << 63:
        also = ', a size such as "4GiB"' if sized else ""
        raise node.error(f'must be a whole number above 0{also} or "unlimited", not {node.shown()}')
    return value


def read_guardian(config: Node, required_policy: list[str]) -> GuardianSettings:
    table = config.get("guardian")
    table.table(GuardianSettings._fields)
    if (url := table.get("base_url")) and not re.fullmatch(r"https?://[^\s/@?#]+(/[!-~]*)?", url.text()):
        raise url.error('must be a URL with no password in it, such as "http://127.0.0.1:8080/v1"')
    if (variable := table.get("api_key_env")) and not re.fullmatch(r"[A-Za-z_]\w*", variable.text()):
        raise variable.error("must be the name of the variable that holds the key, not the key")
    check_near_misses(config.get("auto_review"), ("policy",))
    own_policy = [node.text() for node in (config.get("auto_review", "policy"), table.get("policy")) if node]
    return GuardianSettings(
        url.optional_text(),
        table.get("model").optional_text(),
        variable.optional_text(),
        table.get("timeout").seconds(GuardianSettings().timeout),
        table.get("strict").flag(),
        # The administrator's policy stands alone: a user's text beside it could argue against it.
        "\n\n".join(required_policy or own_policy) or None,
    )

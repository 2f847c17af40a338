"""When a question may be asked, and the answers to one."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Literal, NamedTuple

from turngate.errors import ConfigError, choose_from

Category = Literal["sandbox_approval", "rules", "skill_approval", "request_permissions", "mcp_elicitations"]
CATEGORIES: tuple[Category, ...] = (
    "sandbox_approval",
    "rules",
    "skill_approval",
    "request_permissions",
    "mcp_elicitations",
)
POLICY_NAMES = ("untrusted", "on-failure", "on-request", "never")


class Decision(StrEnum):
    ACCEPT = "accept"
    ACCEPT_FOR_SESSION = "accept_for_session"
    ACCEPT_ALWAYS = "accept_always"
    ACCEPT_UNSANDBOXED = "accept_unsandboxed"
    DECLINE = "decline"
    CANCEL = "cancel"
    DEFER = "defer"

    @property
    def accepts(self) -> bool:
        return self.startswith("accept")


class ApprovalPolicy(NamedTuple):
    name: str
    """One of `POLICY_NAMES`, or `granular`."""
    categories: frozenset[Category]
    """The kinds of question that may be asked. Any other is refused."""

    def may_ask(self, category: Category) -> bool:
        return category in self.categories

    def spelled(self) -> str | dict[str, dict[str, bool]]:
        """The form that `parse_approval` reads, and that records and the wire carry."""
        if self.name != "granular":
            return self.name
        return {"granular": {category: category in self.categories for category in CATEGORIES}}


def parse_approval(value: object) -> ApprovalPolicy:
    """Read a policy's name, or `{"granular": {...}}`, in which a switch that is left out is off."""
    if isinstance(value, ApprovalPolicy):
        return value
    if isinstance(value, str) and value in POLICY_NAMES:
        return ApprovalPolicy(value, frozenset(() if value == "never" else CATEGORIES))
    if isinstance(value, Mapping) and list(value) == ["granular"] and isinstance(value["granular"], Mapping):
        return _parse_granular(value["granular"])
    if value == "granular" or isinstance(value, Mapping):
        raise ConfigError('a granular approval policy is written {"granular": {"sandbox_approval": true, ...}}')
    raise ConfigError(choose_from("approval policy", value, POLICY_NAMES))


def _parse_granular(switches: Mapping[object, object]) -> ApprovalPolicy:
    for name, value in switches.items():
        if name not in CATEGORIES:
            raise ConfigError(choose_from("granular switch", name, CATEGORIES))
        if not isinstance(value, bool):
            raise ConfigError(f"granular switch {name!r} must be true or false, not {value!r}")
    return ApprovalPolicy("granular", frozenset(category for category in CATEGORIES if switches.get(category)))


ON_REQUEST = parse_approval("on-request")

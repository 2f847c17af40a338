"""An administrator's bounds on what any layer, turn, rule or answer may choose."""

from typing import NamedTuple

from turngate.policy.approval import ApprovalPolicy
from turngate.policy.permissions import Permissions
from turngate.policy.profiles import Profile


class Requirements(NamedTuple):
    source: str | None = None

    def bound_approval(self, policy: ApprovalPolicy, *, chosen: bool) -> ApprovalPolicy:
        return policy

    def bound_profile(self, profile: Profile, *, chosen: bool) -> Profile:
        return profile

    def bound_reviewer(self, reviewer: str, *, chosen: bool) -> str:
        return reviewer

    def refuses_unsandboxed(self) -> str | None:
        return None

    def refuses_grant(self, grant: Permissions) -> str | None:
        return None

"""An administrator's bounds on what any layer, turn, rule or answer may choose.

Each `bound_*` returns what may be used. A disallowed value that someone `chosen` is an error, and a disallowed
default gives way to the allowed one.
"""

from typing import NamedTuple

from turngate.errors import ConfigError
from turngate.policy.approval import ApprovalPolicy
from turngate.policy.paths import is_within
from turngate.policy.permissions import Permissions
from turngate.policy.profiles import FULL_ACCESS, READ_ONLY, Entry, NetworkPolicy, Profile, is_pattern


class HostBounds(NamedTuple):
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    listed: bool = False
    """The network is never open: a host is on a list, or is asked about."""
    exclusive: bool = False
    """No host beyond `allow` can be listed or approved."""

    def refuses(self, entry: str) -> bool:
        """Whether a host, `host:port` or pattern may not be opened."""
        from turngate.policy import hosts

        if "*" in entry or "?" in entry:
            return self.exclusive and entry not in self.allow
        try:
            host, port = hosts.split_endpoint(entry)
        except ValueError:
            return True
        # With no port the entry opens them all, so only a list entry without one covers it; none names port 0.
        verdict = hosts.judge_host(NetworkPolicy(False, self.allow, self.deny), (), host, port or 0)
        return verdict == "denied" or (self.exclusive and verdict != "allowed")

    def narrow(self, network: NetworkPolicy) -> NetworkPolicy:
        kept = tuple(entry for entry in network.allow if not self.refuses(entry))
        # The administrator's hosts are for profiles that have a network. One without stays without.
        added = self.allow if network.open or network.allow else ()
        return NetworkPolicy(network.open and not self.listed, _joined(kept, added), _joined(network.deny, self.deny))


class Requirements(NamedTuple):
    source: str | None = None
    approvals: tuple[ApprovalPolicy, ...] | None = None
    """None, here and below, allows anything. The first is the fallback."""
    reviewers: tuple[str, ...] | None = None
    modes: tuple[str, ...] | None = None
    profiles: tuple[Profile, ...] | None = None
    fallback: Profile = READ_ONLY
    denies: tuple[Entry, ...] = ()
    """Absolute paths and patterns, closed in every profile."""
    hosts: HostBounds | None = None
    managed_hooks_only: bool = False
    home: str = ""
    """What `~` stands for in a profile's entries."""

    def bound_approval(self, policy: ApprovalPolicy, *, chosen: bool) -> ApprovalPolicy:
        # Switching off one more kind of question only refuses more.
        if self.approvals is None or any(
            policy.name == allowed.name and policy.categories <= allowed.categories for allowed in self.approvals
        ):
            return policy
        if chosen:
            names = tuple(str(allowed.spelled()) for allowed in self.approvals)
            raise ConfigError(self._only(f"approval policy {policy.spelled()!r}", names))
        return self.approvals[0]

    def bound_reviewer(self, reviewer: str, *, chosen: bool) -> str:
        if self.reviewers is None or reviewer in self.reviewers:
            return reviewer
        if chosen:
            raise ConfigError(self._only(f"reviewer {reviewer!r}", self.reviewers))
        return self.reviewers[0]

    def bound_profile(self, profile: Profile, *, chosen: bool) -> Profile:
        """Also adds the required denies and host lists. Bounding the result again changes nothing."""
        if self.source is None:
            return profile
        refusal = self.refuses_profile(profile)
        if chosen and (refusal := refusal or self.refuses_hosts(profile.network.allow)):
            raise ConfigError(refusal)
        return self.narrow(self.fallback if refusal else profile)

    def narrow(self, profile: Profile) -> Profile:
        """The same profile, with the required denies and host lists."""
        if profile.kind != "managed":
            return profile
        kept = tuple(entry for entry in profile.entries if entry.access == "deny" or not self._closes(entry.path))
        return profile._replace(
            entries=(*kept, *(entry for entry in self.denies if entry not in kept)),
            workspace_roots=tuple(root for root in profile.workspace_roots if not self._closes(root)),
            network=self.hosts.narrow(profile.network) if self.hosts else profile.network,
        )

    def refuses_profile(self, profile: Profile) -> str | None:
        writes_everywhere = any(entry.access == "write" and entry.path in (":root", "/") for entry in profile.entries)
        mode = FULL_ACCESS.mode if writes_everywhere else profile.mode
        if self.modes is not None and mode not in self.modes:
            return self._only(f"sandbox mode {mode!r}", self.modes)
        if self.profiles is not None and profile.name not in (names := tuple(each.name for each in self.profiles)):
            return self._only(f"permission profile {profile.name!r}", names)
        if profile.kind != "managed" and (self.denies or self.hosts):
            return f"{self.source} closes paths or hosts, which takes a sandbox, and {mode!r} has none"
        return None

    def refuses_unsandboxed(self) -> str | None:
        if self.source is None or self.refuses_profile(FULL_ACCESS) is None:
            return None
        return f"{self.source} does not allow running without a sandbox"

    def refuses_grant(self, grant: Permissions) -> str | None:
        if self.source is None:
            return None
        sockets = [target for target in grant.connect if target.startswith("/")]
        for path in (*grant.read, *grant.write, *sockets):
            if self._closes(path):
                return f"{self.source} denies access to {path}"
        if grant.write and not self._allows_writing():
            return f"{self.source} allows only read-only access"
        if "/" in grant.write and self.refuses_unsandboxed():
            return f"{self.source} does not allow writing everywhere"
        if grant.network and self.hosts and self.hosts.listed:
            return f"{self.source} does not allow opening the whole network"
        return self.refuses_hosts(tuple(target for target in grant.connect if target not in sockets))

    def refuses_hosts(self, entries: tuple[str, ...]) -> str | None:
        for entry in entries:
            if self.hosts and entry not in self.hosts.allow and self.hosts.refuses(entry):
                return f"{self.source} does not allow reaching {entry}"
        return None

    def _allows_writing(self) -> bool:
        by_mode = self.modes is None or any(mode != READ_ONLY.mode for mode in self.modes)
        return by_mode and (self.profiles is None or any(each.mode != READ_ONLY.mode for each in self.profiles))

    def _closes(self, path: str) -> bool:
        if path.startswith("~/"):
            path = self.home + path[1:]
        return any(_covers(deny, path.removeprefix(":root")) for deny in self.denies)

    def _only(self, what: str, allowed: tuple[str, ...]) -> str:
        return f"{self.source} does not allow {what}; it allows {', '.join(allowed)}"


def _covers(deny: Entry, path: str) -> bool:
    if not is_pattern(deny.path):
        return is_within(path, deny.path)
    from wcmatch import glob

    return glob.globmatch(path, [deny.path, f"{deny.path}/**"], flags=glob.GLOBSTAR | glob.DOTGLOB)


def _joined(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))

"""Permission profiles: what may be read, written and reached, before it is tied to a workspace."""

from typing import Literal, NamedTuple

from turngate.errors import ConfigError, choose_from

EntryAccess = Literal["read", "write", "deny"]
SPECIAL_PATHS = (":root", ":minimal", ":workspace_roots", ":tmpdir", ":slash_tmp")
_SPECIAL_SPELLINGS = (*SPECIAL_PATHS, ":project_roots")
SANDBOX_MODES = ("read-only", "workspace-write", "danger-full-access", "external-sandbox")


class Entry(NamedTuple):
    path: str
    """Absolute, `~/...`, or a special path with an optional subpath (`:workspace_roots/build`)."""
    access: EntryAccess
    glob: bool = False
    """Whether `path` is a pattern. Only `deny` takes one."""


class NetworkPolicy(NamedTuple):
    """Hosts are reached through the proxy, unless the network is open and nothing is denied."""

    open: bool = False
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()

    @property
    def unrestricted(self) -> bool:
        return self.open and not self.deny


class Profile(NamedTuple):
    name: str
    kind: Literal["managed", "disabled", "external"] = "managed"
    """Who confines: turngate, nobody, or whatever turngate itself runs in."""
    entries: tuple[Entry, ...] = ()
    network: NetworkPolicy = NetworkPolicy()
    workspace_roots: tuple[str, ...] = ()
    """Roots that the profile adds to those of the turn."""
    extends: str | None = None
    description: str | None = None

    @property
    def is_built_in(self) -> bool:
        return self.name.startswith(":")

    @property
    def has_deny(self) -> bool:
        """Whether dropping the sandbox would open something that the user closed."""
        return bool(self.network.deny) or any(entry.access == "deny" for entry in self.entries)

    @property
    def mode(self) -> str:
        """The sandbox mode that comes nearest to this profile."""
        if self.kind != "managed":
            return "danger-full-access" if self.kind == "disabled" else "external-sandbox"
        return "workspace-write" if any(entry.access == "write" for entry in self.entries) else "read-only"


class WorkspaceWrite(NamedTuple):
    """The options of the `workspace-write` mode."""

    writable_roots: tuple[str, ...] = ()
    network_access: bool = False
    exclude_tmpdir_env_var: bool = False
    exclude_slash_tmp: bool = False


def workspace_profile(options: WorkspaceWrite) -> Profile:
    writable = [":workspace_roots", *options.writable_roots]
    writable += [] if options.exclude_slash_tmp else [":slash_tmp"]
    writable += [] if options.exclude_tmpdir_env_var else [":tmpdir"]
    entries = (Entry(":root", "read"), *(Entry(path, "write") for path in writable))
    return Profile(":workspace", entries=entries, network=NetworkPolicy(open=options.network_access))


READ_ONLY = Profile(":read-only", entries=(Entry(":root", "read"),))
WORKSPACE = workspace_profile(WorkspaceWrite())
FULL_ACCESS = Profile(":danger-full-access", "disabled", network=NetworkPolicy(open=True))
EXTERNAL = Profile(":external-sandbox", "external")
BUILT_IN_PROFILES = {profile.name: profile for profile in (READ_ONLY, WORKSPACE, FULL_ACCESS)}


def profile_for_mode(mode: object, options: WorkspaceWrite) -> Profile:
    for profile in (READ_ONLY, workspace_profile(options), FULL_ACCESS, EXTERNAL):
        if profile.mode == mode:
            return profile
    raise ConfigError(choose_from("sandbox mode", mode, SANDBOX_MODES))


def checked_profile(profile: Profile) -> Profile:
    """For one that a caller built. A misspelt `kind` or `access` must not pass for something laxer."""
    if profile.kind not in ("managed", "disabled", "external"):
        raise ConfigError(choose_from("kind of profile", profile.kind, ("managed", "disabled", "external")))
    entries = tuple(Entry(*entry) for entry in profile.entries)
    for entry in entries:
        if entry.access not in ("read", "write", "deny"):
            raise ConfigError(choose_from("access", entry.access, ("read", "write", "deny")))
        if entry.glob and entry.access != "deny":
            raise ConfigError(f"only `deny` takes a pattern, unlike {entry.access} {entry.path!r}")
    for path in (*(entry.path for entry in entries), *profile.workspace_roots):
        if not (isinstance(path, str) and path and path.partition("/")[0] in ("", "~", *_SPECIAL_SPELLINGS)):
            raise ConfigError(f"{path!r} must be a string that starts with /, ~/ or one of {', '.join(SPECIAL_PATHS)}")
    network = profile.network._replace(allow=tuple(profile.network.allow), deny=tuple(profile.network.deny))
    return profile._replace(entries=entries, network=network, workspace_roots=tuple(profile.workspace_roots))


def is_pattern(path: str) -> bool:
    return any(char in path for char in "*?[")

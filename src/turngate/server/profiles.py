"""Between the wire's sandbox policies and permission profiles."""

import os

from turngate import Entry, NetworkPolicy, Profile, WorkspaceWrite, workspace_profile
from turngate.server.protocol.common import (
    DangerFullAccess,
    ExternalSandbox,
    ReadOnly,
    SandboxPolicy,
    WorkspaceWritePolicy,
)

_WORKSPACE_ROOTS = (":workspace_roots", ":project_roots")


def profile_of(policy: SandboxPolicy) -> Profile:
    match policy:
        case ReadOnly():
            return Profile(
                ":read-only", entries=(Entry(":root", "read"),), network=NetworkPolicy(policy.network_access)
            )
        case WorkspaceWritePolicy():
            roots = tuple(map(os.path.normpath, policy.writable_roots))
            return workspace_profile(
                WorkspaceWrite(roots, policy.network_access, policy.exclude_tmpdir_env_var, policy.exclude_slash_tmp)
            )
        case DangerFullAccess():
            return Profile(":danger-full-access", "disabled", network=NetworkPolicy(open=True))
        case ExternalSandbox():
            return Profile(":external-sandbox", "external", network=NetworkPolicy(policy.network_access == "enabled"))


def policy_of(profile: Profile) -> SandboxPolicy:
    """The nearest policy. It has no way to say what a profile denies."""
    network = profile.network.open
    if profile.kind == "external":
        return ExternalSandbox("enabled" if network else "restricted")
    writable = [entry.path for entry in profile.entries if entry.access == "write"]
    if profile.kind == "disabled" or (network and ":root" in writable):
        return DangerFullAccess()
    if not writable:
        return ReadOnly(network)
    paths = ["/" if path == ":root" else path for path in (*writable, *profile.workspace_roots)]
    roots = [path for path in dict.fromkeys(paths) if path.startswith("/")]
    return WorkspaceWritePolicy(roots, network, ":tmpdir" not in writable, ":slash_tmp" not in writable)

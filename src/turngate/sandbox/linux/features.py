"""What this machine has been found to lack, and what to do about it. This runs in the host."""

import os

from turngate.errors import SandboxError
from turngate.sandbox.linux import kernel, landlock

INSIDE_VARIABLE = "TURNGATE_SANDBOX"
_PR_GET_SECCOMP = 21
_APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
WAY_AROUND = "if something else confines this process, choose the `external-sandbox` mode"

_REFUSALS = {
    "architecture": f"turngate has no sandbox for the architecture {{}}; {WAY_AROUND}",
    "listener": f"{{}}, as when turngate runs inside turngate; {WAY_AROUND}",
    "seccomp": f"this kernel offers no seccomp listener ({{}}), which needs Linux 5.15; {WAY_AROUND}",
    "landlock": "this machine allows neither user namespaces nor Landlock ({}). Allow either: {step}; or add "
    f"`landlock` to the kernel's `lsm=` list. Or, {WAY_AROUND}",
    "ptrace": "this machine allows no user namespaces, and without them turngate must read its commands' memory, "
    "but {}. Either {step}; or run `sysctl kernel.yama.ptrace_scope=1`",
}

lacking: dict[str, str] = {}
"""Each feature that a try has shown to be missing, with the cause. One process need not find that out twice."""


class Lacking(SandboxError):
    def __init__(self, feature: str, cause: str) -> None:
        template = _REFUSALS.get(feature, "{}")
        super().__init__(f"nothing was run, as no sandbox can be had: {template.format(cause, step=_namespace_step())}")
        self.feature, self.cause = feature, cause


def shortfalls() -> list[tuple[str, str]]:
    """What is lacking, and the step that would mend it."""
    found = []
    abi = landlock.abi_version()
    if cause := lacking.get("namespaces"):
        found.append(
            (f"namespaces ({cause}): file work is slower, and /tmp and loopback are shared", _namespace_step())
        )
    elif abi < landlock.RENAME_ABI:
        lack = "Landlock ABI 2: a command that wins a race with the listener can write to a FIFO of the host"
        found.append((lack, "use Linux 5.19 or later, with `landlock` in its `lsm=` list"))
    if abi < landlock.SOCKETS_ABI and not cause:
        lack = f"Landlock ABI 9 (it has {abi}): the listener makes every connection, which is slower"
        found.append((lack, "use Linux 7.1 or later"))
    for feature, cause in lacking.items():
        if feature.startswith("overlay:"):
            lack = f"an overlay on {feature.partition(':')[2]} ({cause}): tools start with an empty cache of their own"
            found.append((lack, "set XDG_STATE_HOME to a folder on ext4, xfs, btrfs or tmpfs, such as a volume"))
    return found


def is_filtered() -> bool:
    """Whether this process has a seccomp filter, as it has in a container or another sandbox."""
    return bool(kernel.libc.prctl(_PR_GET_SECCOMP, 0, 0, 0, 0))


def in_container() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ or any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv")))


def _namespace_step() -> str:
    if in_container():
        return "start the container with `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`"
    if os.path.exists(_APPARMOR_SWITCH):
        return "allow Python `userns` in AppArmor, or run `sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
    return "run `sysctl user.max_user_namespaces=15000`, and let any seccomp filter pass unshare, clone and mount"

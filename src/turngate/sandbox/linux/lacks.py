"""How a helper tells the host that this machine lacks something, so that the host can try the next best."""

import errno

# What a kernel, a container's filter or AppArmor answers to a step that it does not allow.
_NOT_ALLOWED = (errno.EPERM, errno.EACCES, errno.ENOSYS, errno.EINVAL, errno.ENOSPC, errno.ENODEV, errno.EUSERS)
_NAMESPACE_STEPS = ("unshare", "clone", "setns", "mount", "fs", "open_tree", "move_mount", "pivot_root", "umount2")


class Lacks(Exception):
    def __init__(self, feature: str, cause: str) -> None:
        self.feature, self.cause = feature, cause


def failure(error: OSError | Lacks) -> tuple[str, object]:
    """The message for the host."""
    if isinstance(error, Lacks):
        return "lacks", (error.feature, error.cause)
    if error.errno in _NOT_ALLOWED and (error.strerror or "").startswith(_NAMESPACE_STEPS):
        return "lacks", ("namespaces", error.strerror)
    return "error", str(error)

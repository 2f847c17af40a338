"""The keeper of a session whose cells have namespaces. It holds the user and network namespaces, and the overlays."""

import fcntl
import os
from _socket import SOCK_STREAM, socket

from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.linux import kernel, mounts
from turngate.sandbox.linux.keeper import Keeper, in_child
from turngate.sandbox.linux.lacks import Lacks
from turngate.sandbox.linux.namespace_cell import NamespaceCell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class NamespaceKeeper(Keeper):
    def __init__(self, session: str) -> None:
        _enter_user_namespace()
        super().__init__(session)
        self._cells_made = 0
        self._mount_spaces: dict[int, int] = {}
        self._network: int | None = None
        self._overlays: list[str] = []
        self._held_slots: set[str] = set()
        kernel.call("mount", "tmpfs", f"{session}/memory", "tmpfs", 0, "mode=700")
        for name in ("shm", "marks"):
            os.mkdir(f"{session}/memory/{name}")
        for name in ("tmp", "memory/shm"):
            os.chmod(f"{session}/{name}", 0o1777)

    def build_cell(self, plan: dict[str, Any], channel: int) -> int:
        if plan["globs"]:
            __import__("re")  # The cell may not be able to see the standard library.
        plan["steps"] = [self._with_source(*step) for step in plan["steps"]]
        self._cells_made += 1
        new_network = not plan["open_network"] and self._network is None
        namespaces = kernel.CLONE_NEWNS | kernel.CLONE_NEWPID | kernel.CLONE_NEWIPC | kernel.CLONE_NEWNET * new_network
        # The cell waits until its namespaces are open here, which they cannot be once it is undumpable.
        may_start, hold = os.pipe()

        def build() -> None:
            os.close(hold)
            os.read(may_start, 1)
            if not plan["open_network"] and self._network is not None:
                kernel.call("setns", self._network, kernel.CLONE_NEWNET)
            self.become_cell(channel, lambda: NamespaceCell(plan, self.session, self._cells_made))

        try:
            pid = kernel.fork_into(namespaces) or in_child(build)
            self.cells[kernel.open_process(pid)] = pid
            self._mount_spaces[pid] = os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY)
            if new_network:
                self._network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        finally:
            os.close(may_start)
            os.close(hold)
        return pid

    def mask_again(self, steps: list[tuple[str, str, str]], pid: int) -> bool:
        return _in_namespace(self._mount_spaces.get(pid, -1), kernel.CLONE_NEWNS, lambda: mounts.mask_again(steps))

    def make_socket(self, family: int, reply_to: int) -> bool:
        def send() -> None:
            made = socket(family, SOCK_STREAM)
            Channel.adopt(reply_to).send(("done", None), [made.fileno()])

        return self._network is not None and _in_namespace(self._network, kernel.CLONE_NEWNET, send)

    def after_cell(self, pid: int) -> None:
        if pid in self._mount_spaces:
            os.close(self._mount_spaces.pop(pid))

    def clear_up(self) -> None:
        for mount in (*self._overlays, f"{self.session}/memory"):
            try:
                kernel.call("umount2", mount, kernel.MNT_DETACH)
            except OSError:  # The host has removed the folder, and the mount with it.
                pass
        super().clear_up()

    def _with_source(self, kind: str, path: str, source: str) -> tuple[str, str, str]:
        """An overlay is mounted once, here, and each cell gets a copy of that mount."""
        if kind != mounts.OVERLAY:
            return kind, path, source
        if (merged := f"{source}/merged") not in self._overlays:
            if (slot := os.path.dirname(source)) not in self._held_slots:
                # The slot's last session has closed, but its keeper may not have unmounted yet.
                fcntl.flock(os.open(f"{slot}/own", os.O_RDONLY), fcntl.LOCK_EX)
                self._held_slots.add(slot)
            _mount_overlay(path, source)
            self._overlays.append(merged)
        return kind, path, merged


def _in_namespace(namespace: int, kind: int, work: Callable[[], None]) -> bool:
    """In a fork, since there is no way back to the host's namespaces."""

    def enter_and_work() -> None:
        kernel.call("setns", namespace, kind)
        work()

    return os.waitpid(os.fork() or in_child(enter_and_work), 0)[1] == 0


def _enter_user_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    try:
        kernel.call("unshare", kernel.CLONE_NEWUSER | kernel.CLONE_NEWNS)
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())
        kernel.call("mount", None, "/", None, kernel.MS_REC | kernel.MS_PRIVATE, None)
    except OSError as error:
        raise Lacks("namespaces", str(error.strerror)) from None


def _mount_overlay(lower: str, store: str) -> None:
    for name in ("upper", "work", "merged"):
        os.makedirs(f"{store}/{name}", exist_ok=True)
    # `volatile` spares the unmount from flushing the whole disk. It leaves this mark, which refuses a second mount.
    for remove, name in ((os.unlink, "/dirty"), (os.rmdir, "")):
        try:
            remove(f"{store}/work/work/incompat/volatile{name}")
        except FileNotFoundError:
            pass
    # By descriptor, so that no character of a path is read as part of the options.
    layers = [os.open(path, os.O_PATH | os.O_NOFOLLOW) for path in (lower, f"{store}/upper", f"{store}/work")]
    options = "lowerdir=/proc/self/fd/{},upperdir=/proc/self/fd/{},workdir=/proc/self/fd/{},userxattr,volatile"
    try:
        kernel.call("mount", "overlay", f"{store}/merged", "overlay", 0, options.format(*layers))
    except OSError as error:
        raise Lacks(f"overlay:{lower}", str(error.strerror)) from None
    finally:
        for layer in layers:
            os.close(layer)

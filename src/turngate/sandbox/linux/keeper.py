"""A session's helper: it owns what the session's cells share, and forks them on request."""

from __future__ import annotations

import fcntl
import gc
import os
import select
from _signal import SIGKILL
from _socket import SOCK_STREAM, socket

from turngate.sandbox import scratch
from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.linux import abi, kernel, landlock, mounts
from turngate.sandbox.linux.cell import run_cell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Unsupported(Exception):
    """This machine cannot build a cell."""


class Keeper:
    def __init__(self, channel: Channel, host_pid: int) -> None:
        self._channel = channel
        self._host = os.pidfd_open(host_pid)
        self._poller = select.poll()
        self._poller.register(self._host, select.POLLIN)
        self._poller.register(channel.fileno(), select.POLLIN)
        self._cells: dict[int, int] = {}
        self._mount_spaces: dict[int, int] = {}
        self._cells_made = 0
        self._network: int | None = None
        self._overlays: list[str] = []
        self._held_slots: set[str] = set()
        self._session: str | None = None

    def serve(self) -> None:
        try:
            while True:
                for descriptor, _ in self._poller.poll():
                    if descriptor == self._host:
                        return
                    if descriptor in self._cells:
                        self._reap(descriptor)
                    else:
                        self._obey(*self._channel.receive())
        except (EOFError, BrokenPipeError):
            pass
        finally:
            self._clear_up()

    def _obey(self, message: tuple[Any, ...], descriptors: tuple[int, ...]) -> None:
        try:
            self._channel.send(("done", getattr(self, message[0])(*message[1:], *descriptors)))
        except (OSError, Unsupported) as error:
            self._channel.send(("error", str(error)))
        finally:
            # The host's inotify descriptor stays: whoever closes it last waits some milliseconds for the kernel.
            for descriptor in descriptors if message[0] != "open_session" else ():
                os.close(descriptor)

    def open_session(self, session: str, *_: int) -> None:
        """Or take over the folder of a keeper that was killed."""
        _enter_user_namespace()
        os.makedirs(session, 0o700, exist_ok=True)
        fcntl.flock(os.open(session, os.O_RDONLY), fcntl.LOCK_EX)
        self._session = session
        for name in ("tmp", "memory"):
            os.makedirs(f"{session}/{name}", exist_ok=True)
        kernel.call("mount", "tmpfs", f"{session}/memory", "tmpfs", 0, "mode=700")
        for name in ("shm", "fifos"):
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
        try:
            pid = kernel.fork_into(namespaces) or _in_child(lambda: self._become_cell(plan, channel, may_start, hold))
            self._cells[process := os.pidfd_open(pid)] = pid
            self._poller.register(process, select.POLLIN)
            self._mount_spaces[pid] = os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY)
            if new_network:
                self._network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        finally:
            os.close(may_start)
            os.close(hold)
        return pid

    def mask_again(self, steps: list[tuple[str, str, str]], pid: int) -> bool:
        space = self._mount_spaces.get(pid, -1)
        return _in_namespace(space, kernel.CLONE_NEWNS, lambda: mounts.mask_again(steps))

    def make_socket(self, family: int, reply_to: int) -> bool:
        def send() -> None:
            made = socket(family, SOCK_STREAM)
            Channel.adopt(reply_to).send(("done", None), [made.fileno()])

        return self._network is not None and _in_namespace(self._network, kernel.CLONE_NEWNET, send)

    def _become_cell(self, plan: dict[str, Any], channel: int, may_start: int, hold: int) -> None:
        os.close(hold)
        os.read(may_start, 1)
        if not plan["open_network"] and self._network is not None:
            kernel.call("setns", self._network, kernel.CLONE_NEWNET)
        os.closerange(3, channel)
        os.closerange(channel + 1, 0x7FFFFFFF)
        assert self._session is not None
        run_cell(Channel.adopt(channel), plan, self._session, self._cells_made)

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

    def _reap(self, process: int) -> None:
        os.waitpid(pid := self._cells.pop(process), 0)
        if pid in self._mount_spaces:
            os.close(self._mount_spaces.pop(pid))
        self._poller.unregister(process)
        os.close(process)

    def _clear_up(self) -> None:
        for pid in self._cells.values():
            os.kill(pid, SIGKILL)
        for process in list(self._cells):
            self._reap(process)
        for merged in self._overlays:
            kernel.call("umount2", merged, kernel.MNT_DETACH)
        if self._session:
            kernel.call("umount2", f"{self._session}/memory", kernel.MNT_DETACH)
            try:
                for name in ("/memory", "/tmp", ""):
                    os.rmdir(self._session + name)
            except OSError:
                scratch.remove_tree(self._session)
            scratch.sweep_sessions(os.path.dirname(os.path.dirname(self._session)))


def _in_namespace(namespace: int, kind: int, work: Callable[[], None]) -> bool:
    """In a fork, since there is no way back to the host's namespaces."""

    def enter_and_work() -> None:
        kernel.call("setns", namespace, kind)
        work()

    return os.waitpid(os.fork() or _in_child(enter_and_work), 0)[1] == 0


def _in_child(work: Callable[[], None]) -> int:
    status = 1
    try:
        work()
        status = 0
    finally:
        os._exit(status)


def _enter_user_namespace() -> None:
    if not abi.CALLS:
        raise Unsupported(f"turngate has no sandbox for the architecture {abi.MACHINE}")
    if (version := landlock.abi_version()) < landlock.SOCKETS_ABI:
        raise Unsupported(
            f"this kernel has Landlock ABI {version}, and keeping the host's sockets out of reach needs 9"
        )
    user, group = os.geteuid(), os.getegid()
    try:
        kernel.call("unshare", kernel.CLONE_NEWUSER | kernel.CLONE_NEWNS)
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())
        kernel.call("mount", None, "/", None, kernel.MS_REC | kernel.MS_PRIVATE, None)
    except OSError as error:
        raise Unsupported(f"this machine does not let this user have a user namespace ({error})") from None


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
        raise Unsupported(f"the tool cache {lower} cannot be made copy-on-write here ({error.strerror})") from None
    finally:
        for layer in layers:
            os.close(layer)


def main(descriptor: int, host_pid: int) -> None:
    os.closerange(descriptor + 1, 0x7FFFFFFF)
    os.chdir("/")
    gc.freeze()  # A collection would write to every object, and so unshare the pages that cells have in common.
    Keeper(Channel.adopt(descriptor), host_pid).serve()
    os._exit(0)

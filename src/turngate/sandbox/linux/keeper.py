"""A session's helper: it owns what the session's cells share, and forks them on request."""

import fcntl
import gc
import os
import select
from _signal import SIGKILL

from turngate.sandbox import scratch
from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.helper.system import close_range
from turngate.sandbox.linux import abi, kernel
from turngate.sandbox.linux.cell import Cell, run_cell
from turngate.sandbox.linux.lacks import Lacks, failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Keeper:
    """Its public methods are the requests that the host can make."""

    def __init__(self, session: str) -> None:
        """The folder may be that of a keeper that was killed."""
        self.session = session
        self.cells: dict[int, int] = {}
        """The process id behind each process descriptor."""
        os.makedirs(session, 0o700, exist_ok=True)
        fcntl.flock(os.open(session, os.O_RDONLY), fcntl.LOCK_EX)
        for name in ("tmp", "memory"):
            os.makedirs(f"{session}/{name}", exist_ok=True)

    def build_cell(self, plan: dict[str, Any], channel: int) -> int:
        raise NotImplementedError

    def after_cell(self, pid: int) -> None:
        raise NotImplementedError

    def clear_up(self) -> None:
        try:
            for name in ("/memory", "/tmp", ""):
                os.rmdir(self.session + name)
        except OSError:
            scratch.remove_tree(self.session)
        scratch.sweep_sessions(os.path.dirname(os.path.dirname(self.session)))

    def reap(self, process: int) -> None:
        os.waitpid(pid := self.cells.pop(process), 0)
        os.close(process)
        self.after_cell(pid)

    def become_cell(self, channel: int, build: Callable[[], Cell]) -> None:
        close_range(3, channel - 1)
        close_range(channel + 1)
        run_cell(Channel.adopt(channel), build)


def in_child(work: Callable[[], None]) -> int:
    status = 1
    try:
        work()
        status = 0
    finally:
        os._exit(status)


def _open_session(session: str, with_namespaces: bool) -> Keeper:
    if not abi.AUDIT_ARCH:
        raise Lacks("architecture", abi.MACHINE)
    if with_namespaces:
        from turngate.sandbox.linux.namespace_keeper import NamespaceKeeper

        return NamespaceKeeper(session)
    from turngate.sandbox.linux.bare.keeper import BareKeeper

    return BareKeeper(session)


def _serve(channel: Channel, host: int, keeper: Keeper) -> None:
    while True:
        poller = select.poll()
        for descriptor in (host, *keeper.cells, channel.fileno()):
            poller.register(descriptor, select.POLLIN)
        for descriptor, _ in poller.poll():
            if descriptor == host:
                return
            if descriptor in keeper.cells:
                keeper.reap(descriptor)
                continue
            (name, *arguments), descriptors = channel.receive()
            try:
                answer = ("done", getattr(keeper, name)(*arguments, *descriptors))
            except (OSError, Lacks) as error:
                answer = failure(error)
            for received in descriptors:
                os.close(received)
            channel.send(answer)


def main(descriptor: int, host_pid: int) -> None:
    close_range(descriptor + 1)
    os.chdir("/")
    channel = Channel.adopt(descriptor)
    __import__("turngate.sandbox.linux.namespace_keeper")  # While the host is still busy with its own imports.
    try:
        # The host's inotify descriptor comes along and stays, so that a host which exits first is not its last holder.
        (session, with_namespaces), _ = channel.receive()
        keeper = _open_session(session, with_namespaces)
        host = kernel.open_process(host_pid)
    except (OSError, Lacks) as error:
        channel.send(failure(error))
        return
    except EOFError:
        return
    gc.freeze()  # A collection would write to every object, and so unshare the pages that cells have in common.
    try:
        channel.send(("done", None))
        _serve(channel, host, keeper)
    except EOFError, BrokenPipeError:
        pass
    finally:
        for pid in keeper.cells.values():
            os.kill(pid, SIGKILL)
        for process in list(keeper.cells):
            keeper.reap(process)
        keeper.clear_up()
    os._exit(0)

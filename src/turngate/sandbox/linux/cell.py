"""The process at the top of a cell.

Its first thread confines itself once and then starts every command, which inherits that. Its second thread,
the listener, stays unconfined. Neither can be traced or signalled from inside.
"""

import errno
import os
from _signal import SIG_BLOCK, SIG_DFL, SIGCHLD, SIGINT, pthread_sigmask, signal
from _socket import AF_INET, SOCK_DGRAM, SOCK_STREAM, socket
from _thread import LockType, allocate_lock, start_new_thread

from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.helper.supervisor import Enclosure, Supervisor
from turngate.sandbox.linux import kernel, seccomp
from turngate.sandbox.linux.lacks import Lacks, failure
from turngate.sandbox.linux.marks import Marks
from turngate.sandbox.linux.socket_calls import SocketCalls
from turngate.sandbox.linux.witness import Witness
from turngate.sandbox.proxy.variables import proxy_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_LAST_CAPABILITY_EVER = 63
_MOST_HEAPS = -8


class Cell(Enclosure):
    has_namespaces: bool
    sockets: SocketCalls
    listener_capabilities: tuple[int, ...]
    lifeline: int | None = None

    def __init__(self, plan: dict[str, Any], session: str) -> None:
        signal(SIGINT, SIG_DFL)  # PID 1 gets only the signals that it has a handler for.
        self.plan = plan
        self.variables: dict[str, str] = plan["variables"]
        self.for_host = [kernel.open_process(os.getpid())]
        self.proxy_port: int | None = None
        self.marks = Marks(f"{session}/memory/marks")
        self.witness = Witness()

    def apply_landlock(self) -> None:
        raise NotImplementedError

    def listen_for_the_host(self, name_server: tuple[str, int], wanted_port: int = 0) -> int:
        """Open the cell's own proxy port and name server, so that the host knows whose traffic it sees."""
        if self.plan["open_network"]:
            return 0
        proxy, lookups = socket(AF_INET, SOCK_STREAM), socket(AF_INET, SOCK_DGRAM)
        try:
            proxy.bind(("127.0.0.1", wanted_port))
        except OSError:
            proxy.bind(("127.0.0.1", 0))
        proxy.listen(1024)
        lookups.bind(name_server)
        self.proxy_port = proxy_port = proxy.getsockname()[1]
        lookup_port: int = lookups.getsockname()[1]
        self.variables = {**self.variables, **proxy_variables(proxy_port)}
        self.for_host += (proxy.detach(), lookups.detach())
        return lookup_port

    def confine(self) -> None:
        kernel.prctl(kernel.PR_SET_DUMPABLE, 0)
        kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
        for capability in range(_LAST_CAPABILITY_EVER + 1):
            if kernel.libc.prctl(kernel.PR_CAPBSET_DROP, capability, 0, 0, 0):
                break
        # glibc opens a file when it first shrinks a second thread's heap, which the first thread can make it do
        # while holding the interpreter's lock. The listener, which needs that lock, might be shown the call.
        if set_allocator_option := getattr(kernel.libc, "mallopt", None):
            set_allocator_option(_MOST_HEAPS, 1)
        filtered = allocate_lock()
        filtered.acquire()
        start_new_thread(self._listen_to_calls, (filtered,))
        self.apply_landlock()
        kernel.keep_capabilities()
        try:
            self.witness.listener = seccomp.install(
                self.witness.handlers,
                sees_reads=self.plan["sees_reads"],
                has_namespaces=self.has_namespaces,
            )
        except OSError as error:
            if error.errno == errno.EBUSY:
                raise Lacks("listener", "another sandbox has this process tree's one seccomp listener") from None
            raise Lacks("seccomp", str(error)) from None
        filtered.release()

    def after_fork(self) -> None:
        kernel.prctl(kernel.PR_SET_DUMPABLE, 1)  # Or the listener could not read its calls.

    def begin(self, request: dict[str, Any]) -> None:
        self.sockets.begin(request)

    def end(self) -> None:
        self.sockets.end()

    def take_refusals(self) -> list[tuple[str, str]]:
        return self.witness.notes.take()

    def _listen_to_calls(self, filtered: LockType) -> None:
        try:
            pthread_sigmask(SIG_BLOCK, [SIGCHLD])
            kernel.keep_capabilities(*self.listener_capabilities)
            filtered.acquire()
            self.witness.serve()
        finally:
            os._exit(1)  # With nobody listening, commands would hang. This ends them all.


def run_cell(channel: Channel, build: Callable[[], Cell]) -> None:
    try:
        cell = build()
        os.chdir("/dev")
        cell.confine()
    except (OSError, Lacks) as error:
        channel.send(failure(error))
        return
    supervisor = Supervisor(channel, cell, cell.variables, cell.lifeline)
    channel.send(("done", None), cell.for_host)
    for descriptor in cell.for_host:
        os.close(descriptor)
    supervisor.serve()

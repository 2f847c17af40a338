"""PID 1 of a cell.

Its first thread confines itself once and then starts every command, which inherits that. Its second thread,
the listener, stays unconfined. Neither can be traced or signalled from inside.
"""

from __future__ import annotations

import os
from _signal import SIG_BLOCK, SIG_DFL, SIGCHLD, SIGINT, SIGKILL, pthread_sigmask, signal
from _socket import AF_INET, SOCK_DGRAM, SOCK_STREAM, socket
from _struct import pack
from _thread import allocate_lock, start_new_thread
from fcntl import ioctl

from turngate.policy.access import WRITE, AccessTable
from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.helper.meter import all_processes
from turngate.sandbox.helper.supervisor import Enclosure, Supervisor
from turngate.sandbox.linux import kernel, landlock, mounts, process_ids, seccomp
from turngate.sandbox.linux.attribute_calls import AttributeCalls
from turngate.sandbox.linux.delegate import Delegate
from turngate.sandbox.linux.file_guard import WRITABLE_MOUNTS, FileGuard
from turngate.sandbox.linux.name_calls import NameCalls
from turngate.sandbox.linux.socket_calls import SocketCalls
from turngate.sandbox.linux.witness import Witness
from turngate.sandbox.proxy.variables import proxy_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SET_INTERFACE_FLAGS, _UP_AND_RUNNING = 0x8914, 0x41
_LAST_CAPABILITY_EVER = 63


class NamespaceEnclosure(Enclosure):
    def __init__(self, witness: Witness, sockets: SocketCalls) -> None:
        self._witness = witness
        self._sockets = sockets

    def kill_all(self, leader: int) -> None:
        assert os.getpid() == 1, "outside a PID namespace of its own this would reach the user's processes"
        try:
            os.kill(-1, SIGKILL)
        except ProcessLookupError:
            pass

    def processes(self) -> dict[int, list[bytes]]:
        return all_processes()

    def after_fork(self) -> None:
        kernel.prctl(kernel.PR_SET_DUMPABLE, 1)  # Or the listener could not read its calls.

    def begin(self, request: dict[str, Any]) -> None:
        self._sockets.begin(request)

    def take_refusals(self) -> list[tuple[str, str]]:
        return self._witness.notes.take()


def run_cell(channel: Channel, plan: dict[str, Any], session: str, number: int) -> None:
    try:
        supervisor, for_host = _build(channel, plan, session, number)
    except OSError as error:
        channel.send(("error", str(error)))
        return
    channel.send(("done", None), for_host)
    for descriptor in for_host:
        os.close(descriptor)
    supervisor.serve()


def _build(channel: Channel, plan: dict[str, Any], session: str, number: int) -> tuple[Supervisor, list[int]]:
    kernel.prctl(kernel.PR_SET_PDEATHSIG, SIGKILL)
    signal(SIGINT, SIG_DFL)  # PID 1 gets only the signals that it has a handler for.
    variables, for_host = plan["variables"], [os.pidfd_open(1)]
    proxy_port, resolver = None, None
    if not plan["open_network"]:
        resolver = f"127.53.{number // 250 % 250}.{number % 250 + 1}"
        proxy_port, listeners = _listen(resolver)
        variables, for_host = {**variables, **proxy_variables(proxy_port)}, for_host + listeners
    process_ids.limit(plan["processes"], number)
    fifo_marks = os.open(f"{session}/memory/fifos", os.O_PATH)
    host_tree = mounts.build(plan["steps"], plan["pins"], resolver)

    witness = Witness()
    mounted = AccessTable({path: kind for kind, path, _ in plan["steps"] if kind != mounts.LINK})
    guard = FileGuard(witness, AccessTable(plan["rules"], plan["globs"]), mounted, fifo_marks)
    delegate = Delegate(host_tree, witness.caller, plan["own_tmp"])
    NameCalls(witness, guard, delegate, plan["granted"]).sees_reads = plan["sees_reads"]
    AttributeCalls(witness, guard, delegate)
    sockets = SocketCalls(witness, guard, delegate, proxy_port)
    _confine(witness, plan)
    return Supervisor(channel, NamespaceEnclosure(witness, sockets), variables), for_host


def _listen(resolver: str) -> tuple[int, list[int]]:
    """The cell's own proxy port and name server, so that the host knows whose traffic it sees."""
    proxy, lookups = socket(AF_INET, SOCK_STREAM), socket(AF_INET, SOCK_DGRAM)
    ioctl(proxy.fileno(), _SET_INTERFACE_FLAGS, pack("16sH22x", b"lo", _UP_AND_RUNNING))
    proxy.bind(("127.0.0.1", 0))
    proxy.listen(1024)
    lookups.bind((resolver, 53))
    return proxy.getsockname()[1], [proxy.detach(), lookups.detach()]


def _confine(witness: Witness, plan: dict[str, Any]) -> None:
    kernel.prctl(kernel.PR_SET_DUMPABLE, 0)
    kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
    for capability in range(_LAST_CAPABILITY_EVER + 1):
        if kernel.libc.prctl(kernel.PR_CAPBSET_DROP, capability, 0, 0, 0):
            break
    filtered = allocate_lock()
    filtered.acquire()
    start_new_thread(_listen_to_calls, (witness, filtered.acquire))

    writable = [path for kind, path, source in plan["steps"] if kind in WRITABLE_MOUNTS or source == WRITE]
    devices = [path for path in (*mounts.DEVICE_FILES, "/dev/pts") if os.path.exists(path)]
    landlock.restrict([*writable, *devices, *plan["special_files"]], shares_host_network=plan["open_network"])
    kernel.keep_capabilities()
    witness.listener = seccomp.install(
        witness.handlers, sees_reads=plan["sees_reads"], answers_access=plan["answers_access"]
    )
    filtered.release()


def _listen_to_calls(witness: Witness, wait_for_filter: Any) -> None:
    try:
        pthread_sigmask(SIG_BLOCK, [SIGCHLD])
        kernel.call("unshare", kernel.CLONE_FS)  # It takes on each caller's umask.
        os.chdir("/dev")
        # Enough to read any caller's memory and to take down a granted folder's mount. Not to pass a file's mode.
        kernel.keep_capabilities(kernel.CAP_SYS_PTRACE, kernel.CAP_SYS_ADMIN)
        wait_for_filter()
        witness.serve()
    finally:
        os._exit(1)  # With nobody listening, commands would hang. This ends them all.

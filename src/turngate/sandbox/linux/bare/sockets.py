"""Sockets in the host's own network: servers stay on loopback, and no datagram leaves."""

from __future__ import annotations

import errno
import os
from _socket import AF_INET, AF_INET6, AF_UNIX, IPPROTO_TCP, IPPROTO_UDP, SO_PROTOCOL, SOCK_DGRAM, SOL_SOCKET, socket
from _thread import allocate_lock, start_new_thread

from turngate.policy.paths import parent
from turngate.sandbox.linux import kernel, landlock
from turngate.sandbox.linux.peers import Endpoint
from turngate.sandbox.linux.socket_broker import SocketBroker
from turngate.sandbox.linux.socket_calls import INTERNET, family_of

_NAME_SERVICE_PORT = 53
_SECONDS_FOR_A_LOOKUP = 2


class SharedNetworkSockets(SocketBroker):
    lookup_port = 0
    """Where the host answers name look-ups from the policy."""

    def must_not_send(self, made: socket) -> bool:
        if made.family not in INTERNET or self.peers.proxy_port is None:
            return super().must_not_send(made)
        if made.getsockopt(SOL_SOCKET, SO_PROTOCOL) not in (IPPROTO_TCP, IPPROTO_UDP):
            raise OSError(errno.EPROTONOSUPPORT, "it has ways to connect that the listener does not see")
        return made.type == SOCK_DGRAM

    def bind_as_given(self, descriptor: int, address: bytes) -> int:
        super().bind_as_given(descriptor, address)
        family = family_of(address)
        if family == AF_UNIX and address[2:3].strip(b"\0"):
            raise OSError(errno.EROFS, "the policy refuses this path")
        if family not in (*INTERNET, AF_UNIX) and self.own_copy(descriptor).family in INTERNET:
            raise OSError(errno.EAFNOSUPPORT, "the kernel would take it for every address")
        if family in INTERNET and self.peers.proxy_port is not None:
            address = _on_loopback(address)
        return kernel.call("bind", self.own_copy(descriptor).fileno(), address, len(address))

    def bind_to_file(self, descriptor: int, path: str, address: bytes) -> int:
        """By the name that the caller gave, which it may hand to others. Landlock holds that name to its folder."""
        own, outcome, done = self.own_copy(descriptor), [errno.EPERM], allocate_lock()

        def bind() -> None:
            try:
                landlock.allow_only_sockets_in(parent(path))
                outcome[0] = kernel.call("bind", own.fileno(), address, len(address))
            except OSError as error:
                outcome[0] = error.errno or errno.EPERM
            finally:
                done.release()

        done.acquire()
        os.chdir(self.caller.anchor(kernel.AT_FDCWD))
        try:
            with self.delegate.as_caller():
                start_new_thread(bind, ())
                done.acquire()
        finally:
            os.chdir("/dev")
        if outcome[0]:
            raise OSError(outcome[0], "it could not be bound")
        self.delegate.made(path)
        return 0

    def listen(self, descriptor: int, backlog: int, *_: int) -> int:
        try:
            own = self.own_copy(descriptor)
        except OSError:
            return 0
        # With no address of its own it would listen on all of the machine's.
        if own.family in INTERNET and not own.getsockname()[1] and self.peers.proxy_port is not None:
            own.bind(("127.0.0.1" if own.family == AF_INET else "::1", 0))
            self.peers.note_bound(os.fstat(own.fileno()).st_ino, None)
        result = kernel.call("listen", own.fileno(), backlog)
        super().listen(descriptor, backlog)
        return result

    def connect(self, descriptor: int, address: int, size: int, *_: int) -> int | None:
        if self._is_lookup(descriptor, self.address(address, size)):
            return 0
        return super().connect(descriptor, address, size)

    def send(self, descriptor: int, message: bytes, flags: int, to: bytes) -> int | None:
        own = self.own_copy(descriptor)
        if own.family not in INTERNET or (to and not self._is_lookup(descriptor, to)):
            return super().send(descriptor, message, flags, to)
        if not own.getsockname()[1]:
            own.bind(("127.0.0.1" if own.family == AF_INET else "::1", 0))
        start_new_thread(_look_up, (message, self.lookup_port, own.family, own.getsockname()))
        return len(message)

    def _is_lookup(self, descriptor: int, address: bytes) -> bool:
        if family_of(address) not in INTERNET or not self._sends_from_twin(descriptor):
            return False
        return Endpoint(address).port == _NAME_SERVICE_PORT


def _on_loopback(address: bytes) -> bytes:
    if not Endpoint(address).is_loopback:
        raise OSError(errno.EADDRNOTAVAIL, "only loopback may be listened on")
    if family_of(address) == AF_INET:
        return address if any(address[4:8]) else address[:4] + b"\x7f\0\0\1" + address[8:]
    if any(address[8:24].replace(b"\xff\xff", b"\0\0", 1)):
        return address
    mapped = b"\xff\xff\x7f\0\0\1" if any(address[8:24]) else b"\1"
    return address[:8] + mapped.rjust(16, b"\0") + address[24:]


def _look_up(query: bytes, port: int, family: int, asker: tuple[str, int]) -> None:
    """Whichever name server the query was meant for, the host answers it."""
    link, back = socket(AF_INET, SOCK_DGRAM), socket(AF_INET6 if family == AF_INET6 else AF_INET, SOCK_DGRAM)
    try:
        link.settimeout(_SECONDS_FOR_A_LOOKUP)
        link.connect(("127.0.0.1", port))
        link.send(query)
        back.sendto(link.recv(4096), asker)
    except OSError:
        pass

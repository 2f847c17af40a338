"""Sockets in the host's own network: servers stay on loopback, and no datagram leaves."""

import errno
import os
from _socket import (
    AF_INET,
    AF_INET6,
    AF_UNIX,
    IPPROTO_IP,
    IPPROTO_IPV6,
    IPPROTO_TCP,
    IPPROTO_UDP,
    IPV6_V6ONLY,
    SHUT_RDWR,
    SO_PROTOCOL,
    SOCK_DGRAM,
    SOCK_STREAM,
    SOL_SOCKET,
    inet_pton,
    socket,
)
from _struct import pack
from _thread import allocate_lock, start_new_thread

from turngate.policy.paths import parent
from turngate.sandbox.linux import kernel, landlock
from turngate.sandbox.linux.bare import datagrams
from turngate.sandbox.linux.peers import NAME_SERVICE_PORT, Endpoint
from turngate.sandbox.linux.socket_broker import SocketBroker, inode_of
from turngate.sandbox.linux.socket_calls import INTERNET, connect_to, family_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from turngate.sandbox.linux.socket_calls import Act

_LOOPBACK = b"\x7f\0\0\1"
_MAPPED_LOOPBACK = bytes(10) + b"\xff\xff" + _LOOPBACK
_EVERY_ADDRESS = ("0.0.0.0", "::", "::ffff:0.0.0.0")
# These send packets elsewhere than to the address that was checked, or later than it was checked.
_STEERING_OPTIONS = {
    SOL_SOCKET: (25, 62),  # Binding to a device.
    IPPROTO_IP: (35, 39, 42, 46, 50),  # Joining a multicast group, and choosing an interface.
    IPPROTO_IPV6: (5, 6, 20, 27, 32, 42, 46, 50, 57, 76),  # The same, anycast and routing headers.
    IPPROTO_TCP: (30,),  # TCP_FASTOPEN_CONNECT.
}


class SharedNetworkSockets(SocketBroker):
    lookup_port = 0
    """Where the host answers name look-ups from the policy."""

    def close_network(self, lookup_port: int) -> None:
        self.lookup_port = lookup_port
        self.witness.handlers["setsockopt"] = _check_option

    def is_kept_on_loopback(self, own: socket) -> bool:
        return own.family in INTERNET and self.peers.proxy_port is not None

    def must_not_send(self, made: socket) -> bool:
        if not self.is_kept_on_loopback(made):
            return super().must_not_send(made)
        if made.getsockopt(SOL_SOCKET, SO_PROTOCOL) not in (IPPROTO_TCP, IPPROTO_UDP):
            raise OSError(errno.EPROTONOSUPPORT, "it has ways to connect that the listener does not see")
        return made.type == SOCK_DGRAM

    def bind_as_given(self, descriptor: int, address: bytes) -> int:
        super().bind_as_given(descriptor, address)
        family = family_of(address)
        if family == AF_UNIX and address[2:3].strip(b"\0"):
            raise OSError(errno.EROFS, "the policy refuses this path")
        if self.is_kept_on_loopback(own := self.take(descriptor)):
            return self._bind_on_loopback(own, address)
        return kernel.call("bind", own.fileno(), address, len(address))

    def bind_to_file(self, own: socket, path: str, address: bytes) -> int:
        """By the name that the caller gave, which it may hand to others. Landlock holds that name to its folder."""
        outcome, done = [errno.EPERM], allocate_lock()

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
            own = self.take(descriptor)
        except OSError as error:
            if error.errno == errno.EISCONN:
                return 0
            raise
        if is_kept := self.is_kept_on_loopback(own):
            self._give_an_address(own)
        kernel.call("listen", own.fileno(), backlog)
        # A connection that fails takes the socket's address with it, and may have done so just now.
        if is_kept and own.getsockname()[0] in _EVERY_ADDRESS:
            own.shutdown(SHUT_RDWR)
            raise OSError(errno.EINVAL, "it was connecting")
        super().listen(descriptor, backlog)
        return 0

    def connect_socket(self, own: socket, address: bytes) -> int | None:
        if self.is_kept_on_loopback(own) and own.type == SOCK_DGRAM and family_of(address) in INTERNET:
            if (endpoint := Endpoint(address)).port == NAME_SERVICE_PORT:
                return 0
            if self.peers.has_own_datagram_socket(endpoint):
                self._give_an_address(own, endpoint)
                return connect_to(own.fileno(), address)
        return super().connect_socket(own, address)

    def introduce_to_proxy(self, own: socket) -> None:
        """Any program on the machine can connect to its port, so it serves only the addresses that are noted here."""
        self._give_an_address(own)
        self.peers.note_proxy_client(*own.getsockname()[:2])

    def pass_on(self, own: socket, address: bytes, act: Act) -> int | None:
        if self.is_kept_on_loopback(own) and own.family == family_of(address) == AF_INET6:
            endpoint = Endpoint(address)
            if endpoint.host == "::1" and self.peers.is_dual_stack(endpoint.port):
                address = address[:8] + _MAPPED_LOOPBACK + address[24:]
        return super().pass_on(own, address, act)

    def send(self, own: socket, message: bytes, flags: int, to: bytes, result: int) -> int | None:
        if not self.is_kept_on_loopback(own):
            return super().send(own, message, flags, to, result)
        # Whatever else an address claims to be: UDP takes AF_UNSPEC for AF_INET.
        if (to := to or _peer_of(own)) and family_of(to) not in INTERNET:
            raise OSError(errno.EAFNOSUPPORT, "no datagram leaves")
        if not to or (endpoint := Endpoint(to)).port == NAME_SERVICE_PORT:
            self._give_an_address(own)
            start_new_thread(datagrams.look_up, (message, self.lookup_port, own.family, own.getsockname()))
        elif self.peers.has_own_datagram_socket(endpoint):
            self._give_an_address(own, endpoint)
            datagrams.send_as(own, message, endpoint)
        else:
            self.peers.check_datagram(endpoint, is_connect=False)
        return result

    def _give_an_address(self, own: socket, to: Endpoint | None = None) -> None:
        """With none of its own it would get all of the machine's. After a failed `connect` it still shows a port."""
        if own.getsockname()[0] in _EVERY_ADDRESS:
            self._bind_on_loopback(own, pack("H21xB4x", own.family, bool(to and to.host == "::1")))
            self.peers.note_bound(inode_of(own), None)

    def _bind_on_loopback(self, own: socket, address: bytes) -> int:
        if family_of(address) != own.family:
            raise OSError(errno.EAFNOSUPPORT, "the kernel might take it for every address")
        if not (endpoint := Endpoint(address)).is_loopback:
            raise OSError(errno.EADDRNOTAVAIL, "only loopback may be listened on")
        self.peers.check_port_is_free(endpoint.port, IPPROTO_TCP if own.type == SOCK_STREAM else IPPROTO_UDP)
        if own.family == AF_INET:
            address = address if any(address[4:8]) else address[:4] + _LOOPBACK + address[8:]
        elif not any(address[8:24].replace(b"\xff\xff", b"\0\0", 1)):
            address = address[:8] + self._loopback_for(own, address[8:24]) + address[24:]
        return kernel.call("bind", own.fileno(), address, len(address))

    def _loopback_for(self, own: socket, every_address: bytes) -> bytes:
        """A socket has one address. An IPv6 client can be led to 127.0.0.1, but no IPv4 client to ::1."""
        if not any(every_address):
            if own.getsockopt(IPPROTO_IPV6, IPV6_V6ONLY):
                return bytes(15) + b"\1"
            self.peers.note_dual_stack(inode_of(own))
        return _MAPPED_LOOPBACK


def _check_option(_descriptor: int, level: int, option: int, *_: int) -> None:
    """Plain numbers, which cannot change after they were read."""
    if option & 0xFFFFFFFF in _STEERING_OPTIONS.get(level & 0xFFFFFFFF, ()):
        raise OSError(errno.EPERM, "it could lead off loopback")


def _peer_of(own: socket) -> bytes:
    try:
        host, port, *_ = own.getpeername()
    except OSError:
        return b""
    head = pack("H", own.family) + pack("!H", port)
    return head + bytes(4 * (own.family == AF_INET6)) + inet_pton(own.family, host)

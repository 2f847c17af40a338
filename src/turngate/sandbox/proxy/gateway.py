"""The proxy of one attempt. The sandbox hands it each connection and each name look-up of its command."""

import resource
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from turngate.policy.hosts import split_endpoint
from turngate.policy.profiles import NetworkPolicy
from turngate.sandbox.proxy import dns, socks
from turngate.sandbox.proxy.admission import Admission, Destination, Refused
from turngate.sandbox.proxy.dial import Dialer
from turngate.sandbox.proxy.link import Link
from turngate.sandbox.proxy.names import NameTable
from turngate.sandbox.proxy.questions import HeldConnection, NetworkRefusal
from turngate.sandbox.proxy.relay import tunnel

MAX_CONNECTIONS = 1024

_DELIVERY_SECONDS = 0.5
_TUNNEL = b"TUNNEL "
_MAX_TUNNEL_LINE = 300


class Gateway:
    def __init__(
        self,
        network: NetworkPolicy,
        granted: Sequence[str],
        upstream: Mapping[str, str],
        *,
        ask: Callable[[HeldConnection], None] | None,
        refused: Callable[[NetworkRefusal], None],
        names: NameTable,
    ) -> None:
        """`ask` and `refused` are called from any thread and must not wait. Each refusal is reported once."""
        self._admission = Admission(network, granted, ask, refused)
        self._dialer = Dialer(self._admission, upstream, names)
        self._names = names
        self._lock = threading.Lock()
        self._links: set[Link] = set()
        # A connection takes two descriptors, and the command must not be able to use up the host's.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._capacity = MAX_CONNECTIONS if descriptors < 0 else min(MAX_CONNECTIONS, descriptors // 3)

    def serve(self, connection: socket.socket) -> None:
        """Take over a connection, and return at once."""
        link = Link(connection)
        with self._lock:
            has_room = len(self._links) < self._capacity
            if has_room:
                self._links.add(link)
        if not has_room:
            link.close(reset=True)
            return
        try:
            threading.Thread(target=self._run, args=(link,), name="turngate-proxy", daemon=True).start()
        except RuntimeError:
            self._end(link, reset=True)

    def answer_lookup(self, sock: socket.socket) -> None:
        """Answer one DNS datagram from the policy alone. No resolver is asked, and nothing waits."""
        try:
            datagram, sender = sock.recvfrom(4096, socket.MSG_DONTWAIT)
            query = dns.read_query(datagram)
            if query is not None:
                sock.sendto(self._reply_to(query), socket.MSG_DONTWAIT, sender)
        except OSError:
            pass  # As with any lost datagram, the client asks again.

    def close(self) -> None:
        """Refuse what is held and end every connection. Neither callback is called after this returns."""
        with self._lock:
            self._capacity = 0
            links = list(self._links)
        self._admission.stop_asking()
        # `echo hello > /dev/tcp/host/port` ends before its bytes have been passed on, or even refused.
        deadline = time.monotonic() + _DELIVERY_SECONDS
        for link in links:
            if link.client_has_left():
                link.delivered.wait(deadline - time.monotonic())
            link.interrupt()
        self._admission.stop_reporting()

    def _reply_to(self, query: dns.Query) -> bytes:
        name = query.name
        if not query.question:
            return dns.reply(query, dns.FORMAT_ERROR)
        if name is None or name == "localhost" or name.endswith((".in-addr.arpa", ".ip6.arpa")):
            return dns.reply(query, dns.NO_SUCH_NAME)
        # Programs look their own machine up in passing, and carry on when that fails.
        own_name = socket.gethostname().lower()
        harmless = name in (own_name, own_name.partition(".")[0], "localhost.localdomain")
        if not self._admission.admit_lookup(name, quietly=harmless):
            return dns.reply(query, dns.NO_SUCH_NAME)
        return dns.reply(query, dns.NO_ERROR, self._names.address_for(name) if query.wants_ipv4 else None)

    def _run(self, link: Link) -> None:
        broken = True
        try:
            link.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._speak(link)
            broken = False
        except OSError, Refused:
            pass
        finally:
            self._end(link, reset=broken)

    def _end(self, link: Link, *, reset: bool) -> None:
        with self._lock:
            self._links.discard(link)
        link.close(reset=reset)

    def _speak(self, link: Link) -> None:
        opening = b""
        while opening != _TUNNEL and _TUNNEL.startswith(opening):
            opening += link.read(1)
        if opening == _TUNNEL:
            tunnel(link, self._dialer.dial(link, _read_tunnel_line(link)).sock)
            return
        link.unread = opening + link.unread
        if opening == socks.VERSION:
            self._speak_socks(link)
        else:
            from turngate.sandbox.proxy.web import WebClient

            WebClient(link, self._dialer).serve()

    def _speak_socks(self, link: Link) -> None:
        try:
            remote = self._dialer.dial(link, Destination(*socks.read_request(link.read, link.send), "socks5_tcp"))
        except socks.BadRequest as bad:
            answer = bad.answer
        except Refused:
            answer = socks.reply(socks.NOT_ALLOWED)
        except ConnectionRefusedError:
            answer = socks.reply(socks.CONNECTION_REFUSED)
        except OSError:
            answer = socks.reply(socks.HOST_UNREACHABLE)
        else:
            tunnel(link, remote.sock, socks.reply(socks.SUCCEEDED))
            return
        link.send(answer)
        link.linger()


def _read_tunnel_line(link: Link) -> Destination:
    line = b""
    while len(line) < _MAX_TUNNEL_LINE and not line.endswith(b"\n"):
        line += link.read(1)
    try:
        host, port = split_endpoint(line.decode("ascii").rstrip("\r\n"))
    except ValueError:
        port = None
    if port is None:
        raise ConnectionError("the TUNNEL line names no host and port")
    return Destination(host, port, "tcp")

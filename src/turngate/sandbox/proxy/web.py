"""The HTTP side of the proxy: CONNECT, and plain requests, of which each names its own destination."""

import re
import select
from typing import NamedTuple

import h11

from turngate.policy.hosts import join_endpoint, split_endpoint
from turngate.sandbox.proxy.admission import Destination, Refused
from turngate.sandbox.proxy.dial import Dialer, Remote
from turngate.sandbox.proxy.exchange import Exchange, RequestFlow, ResponseFlow
from turngate.sandbox.proxy.link import Link, is_ready
from turngate.sandbox.proxy.messages import Failure, check_request, request_fields
from turngate.sandbox.proxy.peer import Peer
from turngate.sandbox.proxy.relay import pump, tunnel

_URL = re.compile(rb"(?i)(?:http|ws)(?P<secure>s?)://(?:[^/?#]*@)?(?P<authority>[^/?#]*)(?P<path>[^#]*)(?:#.*)?")
_PROXY_ERRORS = {"unlisted": "blocked-by-allowlist", "denied": "blocked-by-denylist"}


class _Server(NamedTuple):
    destination: Destination
    remote: Remote
    http: h11.Connection


class WebClient:
    def __init__(self, link: Link, dialer: Dialer) -> None:
        self._link = link
        self._dialer = dialer
        self._http = Peer(h11.SERVER)
        self._server: _Server | None = None

    def serve(self) -> None:
        request = None
        try:
            while request := self._next_request():
                check_request(request)
                if request.method == b"CONNECT":
                    self._connect(request)
                    return
                if not self._forward(request):
                    return
                request = None
                self._link.unread = self._http.trailing_data[0]
                self._link.start_handshake()
        except Failure as failure:
            self._link.send(failure.response(with_body=request is None or request.method != b"HEAD"))
            self._link.linger()

    def _next_request(self) -> h11.Request | None:
        self._http = Peer(h11.SERVER)
        try:
            # Some clients end a body with a line break that they do not count.
            while (data := self._link.receive()) and not data.lstrip(b"\r\n"):
                pass
        except TimeoutError:
            return None
        self._http.receive_data(data.lstrip(b"\r\n"))
        event = self._next_event()
        return event if isinstance(event, h11.Request) else None

    def _next_event(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(self._link.receive())
        except h11.RemoteProtocolError as error:
            raise Failure(error.error_status_hint, f"bad request: {str(error)[:200]}") from None
        except TimeoutError:
            return None
        return event

    def _dial(self, destination: Destination, *, tls: bool = False) -> Remote:
        endpoint = join_endpoint(destination.host, destination.port)
        try:
            remote = self._dialer.dial(self._link, destination)
            if tls:
                from turngate.sandbox.proxy.tls import start_tls

                return Remote(start_tls(self._link, remote.sock, destination.host))
        except Refused as refused:
            proxy_error = _PROXY_ERRORS.get(refused.verdict, "blocked-by-policy")
            raise Failure(403, f"the sandbox blocked {endpoint}: {refused}", proxy_error) from None
        except OSError as error:
            status = 504 if isinstance(error, TimeoutError) else 502
            raise Failure(status, f"cannot reach {endpoint}: {error.strerror or error}") from None
        return remote

    def _connect(self, request: h11.Request) -> None:
        destination = _destination(request.target, None, "https")
        if not isinstance(self._next_event(), h11.EndOfMessage):
            raise Failure(400, "a CONNECT request has no body")
        self._drop_server()
        remote = self._dial(destination)
        self._link.unread = self._http.trailing_data[0]
        established = h11.Response(status_code=200, reason="Connection established", headers=[])
        tunnel(self._link, remote.sock, self._http.send(established))

    def _forward(self, request: h11.Request) -> bool:
        """Whether the client's connection can carry another request."""
        url = _URL.fullmatch(request.target)
        if url is None:
            raise Failure(400, "this is a proxy: a request must name a whole http:// or https:// URL")
        destination = _destination(
            url["authority"].removesuffix(b":"), *((443, "https") if url["secure"] else (80, "http"))
        )
        kept = self._kept_server(destination)
        server = self._server = kept or _Server(
            destination, self._dial(destination, tls=bool(url["secure"])), Peer(h11.CLIENT)
        )
        self._link.delivered.set()  # An HTTP client waits for its response, so one that has left wants nothing.
        exchange = Exchange(request, self._http, server.http)
        inward = ResponseFlow(server.remote.sock, self._link.client, exchange)
        try:
            head = server.http.send(_onward_request(request, url, server.remote))
            outward = RequestFlow(self._link.client, server.remote.sock, exchange, head)
            pump(outward, inward, lambda: inward.finished)
        except (OSError, h11.ProtocolError) as error:
            # A kept connection may have been closed as we wrote. Clients send again when theirs closes likewise.
            if inward.began or (kept and not self._http.is_at_fault):
                raise ConnectionError("the exchange broke off") from error
            if self._http.is_at_fault:
                raise Failure(400, "bad request: its body is malformed, cut short or has too many trailers") from None
            raise Failure(502, f"{destination.host} sent no valid HTTP response") from None
        if inward.cut_off:
            raise ConnectionError("the client has left")
        return self._finish(server, outward)

    def _finish(self, server: _Server, outward: RequestFlow) -> bool:
        if self._http.our_state is h11.SWITCHED_PROTOCOL:
            self._link.unread = bytes(outward.pending) + self._http.trailing_data[0]
            tunnel(self._link, server.remote.sock, server.http.trailing_data[0])
            return False
        if outward.pending or outward.cut_off or not _is_between_requests(server.http) or server.http.trailing_data[0]:
            self._drop_server()
        else:
            server.http.start_next_cycle()
        if _is_between_requests(self._http):
            return True
        self._link.linger()
        return False

    def _kept_server(self, destination: Destination) -> _Server | None:
        """The last request's connection serves only the very destination for which it was admitted."""
        server = self._server
        if server and (server.destination != destination or is_ready(server.remote.sock, select.POLLIN)):
            self._drop_server()
        return self._server

    def _drop_server(self) -> None:
        if self._server:
            self._link.release(self._server.remote.sock)
            self._server = None


def _is_between_requests(http: h11.Connection) -> bool:
    return http.our_state is h11.DONE and http.their_state is h11.DONE


def _destination(authority: bytes, default_port: int | None, protocol: str) -> Destination:
    try:
        host, port = split_endpoint(authority.decode("ascii"))
    except ValueError as error:
        raise Failure(400, f"bad host: {str(error)[:200]}") from None
    if (port := port or default_port) is None:
        raise Failure(400, "a CONNECT request must name a port")
    return Destination(host, port, protocol)


def _onward_request(request: h11.Request, url: re.Match[bytes], remote: Remote) -> h11.Request:
    is_about_the_server = request.method == b"OPTIONS" and not url["path"]
    target = url["path"] if url["path"].startswith(b"/") or is_about_the_server else b"/" + url["path"]
    # Host comes from the URL that was checked, so that it cannot pick another site on the same server.
    headers = [(b"Host", url["authority"]), *request_fields(request)]
    if remote.forwarder:
        if request.method == b"TRACE" and remote.forwarder.login:
            raise Failure(501, "TRACE is not passed on, as its response could show the upstream proxy's login")
        target = b"http://" + remote.authority.encode() + target
        headers += remote.forwarder.headers
    return h11.Request(method=request.method, target=target or b"*", headers=headers)

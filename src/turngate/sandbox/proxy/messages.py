"""What a proxy must check and change in the HTTP messages that it passes on (RFC 9110, section 7.6, and RFC 9112)."""

import re
import time
from collections.abc import Iterable
from http import HTTPStatus

import h11

from turngate.text import printable

Headers = list[tuple[bytes, bytes]]
Response = h11.Response | h11.InformationalResponse

_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"upgrade", b"host"}
)
_FRAMING = frozenset({b"content-length", b"transfer-encoding"})
_MOST_FORWARDS = 10**9 - 1


class Failure(Exception):
    """Ends the connection with a response of the proxy's own."""

    def __init__(self, status: int, message: str, proxy_error: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.proxy_error = proxy_error

    def response(self, *, with_body: bool) -> bytes:
        body = f"turngate: {printable(str(self))}\n".encode()
        headers = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(body)))]
        headers += [("X-Proxy-Error", self.proxy_error)] if self.proxy_error else []
        # A fresh connection, as the client's may be in a state in which h11 sends nothing more.
        head = h11.Connection(h11.SERVER).send(
            h11.Response(
                status_code=self.status,
                reason=HTTPStatus(self.status).phrase,
                headers=[*headers, ("Date", _now()), ("Connection", "close")],
            )
        )
        return head + body if with_body else head


def check_request(request: h11.Request) -> None:
    if not request.http_version.startswith(b"1."):
        raise Failure(505, "this proxy speaks HTTP/1.0 and HTTP/1.1")
    if request.http_version == b"1.0" and _values(request, b"transfer-encoding"):
        raise Failure(400, "bad request: HTTP/1.0 has no Transfer-Encoding")
    if _forwards_left(request) == 0:
        raise Failure(501, "Max-Forwards makes this proxy the final recipient, and it serves nothing of its own")


def request_fields(request: h11.Request) -> Headers:
    """All but Host."""
    is_old = request.http_version == b"1.0"  # Its sender cannot have meant an upgrade or an expectation.
    fields = _end_to_end(request, [b"expect"] if is_old else [])
    if (forwards := _forwards_left(request)) is not None:
        fields = [field for field in fields if field[0].lower() != b"max-forwards"]
        fields.append((b"Max-Forwards", b"%d" % (forwards - 1)))
    return fields + _upgrade(request) if not is_old and b"upgrade" in _connection_options(request) else fields


def onward_response(response: Response, request: h11.Request) -> Response:
    fields = _end_to_end(response)
    if response.status_code == 101:
        fields += _upgrade(response)
    elif response.status_code >= 200:
        fields += [] if _values(response, b"date") else [(b"Date", _now().encode())]
        # Whatever follows such a request may have been meant as its body.
        fields += [(b"Connection", b"close")] if _has_two_lengths(request) else []
    return type(response)(status_code=response.status_code, reason=response.reason, headers=fields)


def onward_end(end: h11.EndOfMessage, head: h11.Request | Response) -> h11.EndOfMessage:
    """A trailer must not bring back what was taken out of the head."""
    dropped = _HOP_BY_HOP | _FRAMING | _connection_options(head)
    return h11.EndOfMessage(headers=[field for field in end.headers.raw_items() if field[0].lower() not in dropped])


def _end_to_end(message: h11.Request | Response, unwanted: Iterable[bytes] = ()) -> Headers:
    dropped = {*_HOP_BY_HOP, *(_connection_options(message) - _FRAMING), *unwanted}
    if _has_two_lengths(message):
        dropped.add(b"content-length")  # With both, the next hop could see another end of the body than we do.
    kept = [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]
    return [*kept, (b"Via", message.http_version + b" turngate")]


def _upgrade(message: h11.Request | Response) -> Headers:
    """Renewed for the next hop."""
    upgrades = [(b"Upgrade", value) for value in _values(message, b"upgrade")]
    return upgrades and [(b"Connection", b"Upgrade"), *upgrades]


def _forwards_left(request: h11.Request) -> int | None:
    values = _values(request, b"max-forwards") if request.method in (b"TRACE", b"OPTIONS") else []
    if not values:
        return None
    if not re.fullmatch(rb"\d+", b",".join(values)):
        raise Failure(400, "bad request: Max-Forwards is not a number")
    return min(int(values[0].lstrip(b"0")[:10] or 0), _MOST_FORWARDS)


def _connection_options(message: h11.Request | Response) -> set[bytes]:
    return {option.strip().lower() for value in _values(message, b"connection") for option in value.split(b",")}


def _has_two_lengths(message: h11.Request | Response) -> bool:
    return all(_values(message, name) for name in _FRAMING)


def _values(message: h11.Request | Response, wanted: bytes) -> list[bytes]:
    return [value for name, value in message.headers.raw_items() if name.lower() == wanted]


def _now() -> str:
    """From `asctime`, whose names are English in every locale."""
    weekday, month, day, clock, year = time.asctime(time.gmtime()).split()
    return f"{weekday}, {day:0>2} {month} {year} {clock} GMT"

"""What RFC 9110 and RFC 9112 require of a proxy, as the server and the client see it."""

import contextlib
import re
import socket
from email.utils import parsedate_to_datetime

import h11
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.network.servers import PUBLIC, get, proxy_threads, read_all, read_until, wait_until

EMPTY = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
HEAD = " HTTP/1.1\r\nHost: a\r\nConnection: close\r\n"


@pytest.fixture
def exchange(proxy, listen):
    """Gives what the server got, up to `end`, and what the client got."""

    def exchange(request, reply=EMPTY, end=b"\r\n\r\n"):
        seen = []
        server = listen(lambda sock: (seen.append(read_until(sock, end)), sock.sendall(reply)))
        answer = read_all(proxy("a.test").connect(request.replace("URL", f"http://a.test:{server.port}").encode()))
        return b"".join(seen).decode(), answer.decode()

    return exchange


def test_via_is_added_both_ways_with_the_version_that_was_received(exchange):
    sent, answer = exchange(f"GET URL/{HEAD}Via: 1.0 first\r\n\r\n", EMPTY.replace(b"1.1", b"1.0"))
    assert re.findall("Via: (.*)\r", sent) == ["1.0 first", "1.1 turngate"]
    assert "Via: 1.0 turngate\r\n" in answer
    assert parsedate_to_datetime(re.search("Date: (.*)\r", answer)[1]).tzname() == "UTC"


@pytest.mark.parametrize(
    ("method", "given", "passed"),
    [("OPTIONS", "1", "0"), ("TRACE", "010", "9"), ("TRACE", "9" * 5000, "999999998"), ("GET", "0", "0")],
    ids=["last", "zeros", "huge", "other method"],
)
def test_max_forwards_is_counted_down(exchange, method, given, passed):
    sent, _ = exchange(f"{method} URL/{HEAD}Max-Forwards: {given}\r\n\r\n")
    assert re.findall("Max-Forwards: (.*)\r", sent) == [passed]


@pytest.mark.parametrize(
    ("start", "passed"),
    [("OPTIONS URL", "OPTIONS *"), ("OPTIONS URL?a", "OPTIONS /?a"), ("\r\nGET URL/a/../%2f", "GET /a/../%2f")],
)
def test_the_target(exchange, start, passed):
    assert exchange(f"{start}{HEAD}\r\n")[0].startswith(f"{passed} HTTP/1.1\r\n")


def test_an_empty_port_is_the_default_one(proxy):
    assert b"blocked a.test:80:" in read_all(proxy().connect(get("a.test", "")))


def test_an_empty_line_between_requests_is_skipped(proxy, site):
    both = get("a.test", site.port, "") + b"\r\n" + get("a.test", site.port)
    assert read_all(proxy("a.test").connect(both)).count(b"200 OK") == 2


def test_trailers_lose_what_heads_lose(exchange):
    chunked = "Connection: X-Hop\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nHost: b\r\nX-Hop: 1\r\nX-Kept: 1\r\n\r\n"
    for message in exchange(f"POST URL/{HEAD}{chunked}", f"HTTP/1.1 200 OK\r\n{chunked}".encode(), b": 1\r\n\r\n"):
        assert message.endswith("\r\n\r\n0\r\nX-Kept: 1\r\n\r\n")


def test_nothing_is_served_after_a_request_with_two_lengths(exchange):
    first = "POST URL/ HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"
    _, answer = exchange(f"{first}GET URL/{HEAD}\r\n", end=b"\r\n0\r\n\r\n")
    assert (answer.count("HTTP/1.1"), "Connection: close" in answer) == (1, True)


def test_an_old_client_neither_upgrades_nor_expects(exchange):
    sent, _ = exchange("GET URL/ HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: x\r\nExpect: 100-continue\r\n\r\n")
    assert re.findall(r"\n(\w+):", sent) == ["Host", "Via"]


def test_trace_cannot_echo_the_upstream_proxys_login(proxy, listen):
    seen = []
    upstream = {"http_proxy": f"http://me:fake@127.0.0.1:{listen(lambda sock: seen.append(read_all(sock))).port}"}
    client = proxy("a.test", upstream=upstream).connect(f"TRACE http://a.test/{HEAD}Max-Forwards: 1\r\n\r\n".encode())
    assert read_all(client).startswith(b"HTTP/1.1 501")
    client.close()
    wait_until(lambda: seen)
    assert seen == [b""]


FIELDS = [
    *("Content-Length: 5", "Content-Length: 0", "Transfer-Encoding: chunked", "Transfer-Encoding : chunked"),
    *("Connection: Content-Length, Host, Via", "Connection: upgrade", "Upgrade: x", "Max-Forwards: 1", " folded"),
    *("Expect: 100-continue", "Host: b.test", "X: \x01"),
]


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_whatever_a_client_sends_the_server_gets_valid_requests_for_itself(proxy, listen, internet):
    faults = []

    def talk(sock):
        http = h11.Connection(h11.SERVER)
        while not isinstance(event := http.next_event(), h11.ConnectionClosed):
            if event is h11.NEED_DATA:
                if not (data := sock.recv(65536)):
                    return
                http.receive_data(data)
            elif isinstance(event, h11.Request) and not dict(event.headers)[b"host"].lower().startswith(b"a.test"):
                faults.append(event)
            elif isinstance(event, h11.EndOfMessage):
                sock.sendall(http.send(h11.Response(status_code=204, headers=[])) + http.send(h11.EndOfMessage()))
                http.start_next_cycle()

    def checked(sock):
        try:
            talk(sock)
        except h11.RemoteProtocolError as error:
            faults.append(error)

    port = listen(checked).port
    through = proxy(f"a.test:{port}")
    requests = st.builds(
        lambda method, version, fields, body: "\r\n".join(
            (f"{method} http://a.test:{port} HTTP/{version}", "Host: a", *fields, "", body)
        ).encode(),
        st.sampled_from(["GET", "POST", "HEAD", "OPTIONS", "TRACE"]),
        st.sampled_from(["1.1", "1.0"]),
        st.lists(st.sampled_from(FIELDS), max_size=3),
        st.sampled_from(
            ["", "hello", "0\r\n\r\n", "2;a=b\r\nhi\r\n0\r\nHost: b.test\r\n\r\n", get("b.test", port).decode()]
        ),
    )

    @settings(max_examples=300, suppress_health_check=list(HealthCheck))
    @given(st.lists(requests, min_size=1, max_size=3), st.integers(0, 300), st.integers(0, 4), st.binary(max_size=4))
    def check(sent, at, cut, noise):
        whole = b"".join(sent)
        with through.connect(whole[:at] + noise + whole[at + cut :]) as client:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_WR)
            assert read_all(client)[:7] in (b"HTTP/1.", b"<reset>", b"")
        wait_until(lambda: not proxy_threads())
        assert (faults, set(internet.dialled) - {PUBLIC}, set(internet.lookups) - {"a.test"}) == ([], set(), set())

    check()

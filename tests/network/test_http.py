import hashlib
import http.client
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.network.servers import echo, get, proxy_threads, read_all, read_until, wait_until
from turngate.sandbox.proxy import link
from turngate.sandbox.proxy.peer import MAX_FIELDS, MAX_HEAD_BYTES


def canned(*replies):
    def talk(sock):
        for reply in replies:
            read_until(sock, b"\r\n\r\n")
            sock.sendall(reply)

    return talk


def response(client, method="GET"):
    reply = http.client.HTTPResponse(client, method=method)
    reply.begin()
    return reply.status, reply.read()


def test_each_request_on_a_kept_connection_is_checked(proxy, site):
    through = proxy("a.test", "b.test")
    hosts = ["a.test", "a.test", "b.test", "c.test"]
    replies = read_all(through.connect(b"".join(get(host, site.port, "") for host in hosts)))
    assert (replies.count(b"200 OK"), replies.count(b"403 Forbidden")) == (3, 1)
    assert [headers["Host"] for _, headers in site.requests] == [f"{host}:{site.port}" for host in hosts[:3]]
    assert site.connections == 2


def test_the_server_sees_the_checked_host_and_no_headers_meant_for_the_proxy(proxy, site):
    request = (
        f"POST http://user@a.test:{site.port}?q=1 HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: Basic eA==\r\n"
        "Connection: close, X-Hop, Transfer-Encoding\r\nX-Hop: 1\r\nX-Kept: 1\r\n"
        "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
    )
    assert response(proxy("a.test").connect(request.encode())) == (200, hashlib.sha256(b"hi").hexdigest().encode())
    [(path, headers)] = site.requests
    assert path == "/?q=1"
    assert dict(headers) == {
        "Host": f"a.test:{site.port}",
        "X-Kept": "1",
        "Transfer-Encoding": "chunked",
        "Via": "1.1 turngate",
    }


@pytest.mark.parametrize("framing", [[], ["-H", "Transfer-Encoding: chunked"], ["--http1.0"]])
def test_a_large_upload_arrives_whole(proxy, site, workspace, framing):
    data = random.Random(0).randbytes(5_000_000)
    (workspace / "data").write_bytes(data)
    url = f"http://a.test:{site.port}/"
    done = proxy("a.test").run("curl", "-sS", *framing, "--data-binary", "@data", url, cwd=workspace)
    assert done.stdout == hashlib.sha256(data).hexdigest()


def test_continue_is_passed_on_before_the_body_is_sent(proxy, site):
    head = f"POST http://a.test:{site.port}/ HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
    client = proxy("a.test").connect(head.encode())
    assert read_until(client, b"\r\n\r\n").startswith(b"HTTP/1.1 100")
    client.sendall(b"hi")
    assert response(client)[0] == 200


@pytest.mark.parametrize(("allow", "status"), [("a.test", 413), ("b.test", 403)])
def test_an_early_response_reaches_a_client_that_is_still_sending(proxy, listen, allow, status):
    def talk(sock):
        canned(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")(sock)
        read_all(sock)

    head = f"POST http://a.test:{listen(talk).port}/ HTTP/1.1\r\nHost: a\r\nContent-Length: 20000000\r\n\r\n"
    client = proxy(allow).connect(head.encode())
    client.sendall(bytes(20_000_000))
    assert response(client)[0] == status


def test_a_response_is_passed_on_as_it_comes_and_the_server_learns_that_the_client_left(proxy, listen):
    ended = []

    def talk(sock):
        canned(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n")(sock)
        ended.append(read_all(sock))

    client = proxy("a.test").connect(get("a.test", listen(talk).port))
    read_until(client, b"first\r\n")
    client.close()
    wait_until(lambda: ended and not proxy_threads())


def test_the_clients_connection_outlives_a_server_that_closes(proxy, listen):
    server = listen(canned(b"HTTP/1.0 200 OK\r\n\r\nuntil the end"))
    client = proxy("a.test").connect()
    for _ in range(2):
        client.sendall(get("a.test", server.port, ""))
        assert response(client) == (200, b"until the end")


def test_responses_without_a_body_keep_the_connection_in_step(proxy, listen):
    sized = b" x\r\nContent-Length: 2\r\n\r\n"
    server = listen(canned(b"HTTP/1.1 200" + sized, b"HTTP/1.1 304" + sized, b"HTTP/1.1 200" + sized + b"ok"))
    client = proxy("a.test").connect()
    for method, expected in ("HEAD", (200, b"")), ("GET", (304, b"")), ("GET", (200, b"ok")):
        client.sendall(get("a.test", server.port, "").replace(b"GET", method.encode()))
        assert response(client, method) == expected
    assert server.connections == 1


def test_an_old_client_gets_no_chunks_trailers_or_hints(proxy, listen):
    chunked = b"HTTP/1.1 200 OK\r\nDate: x\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nSum: 1\r\n\r\n"
    server = listen(canned(b"HTTP/1.1 103 Hints\r\n\r\n" + chunked))
    reply = read_all(proxy("a.test").connect(f"GET http://a.test:{server.port} HTTP/1.0\r\n\r\n".encode()))
    assert reply == b"HTTP/1.1 200 OK\r\nDate: x\r\nVia: 1.1 turngate\r\nConnection: close\r\n\r\nok"


@pytest.mark.parametrize("rest", [b"Content-Length: 9\r\n\r\nhalf", b"Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"])
def test_a_response_that_is_cut_short_does_not_look_whole(proxy, listen, rest):
    assert proxy("a.test").get("a.test", listen(canned(b"HTTP/1.1 200 OK\r\n" + rest)).port).endswith(b"<reset>")


@pytest.mark.parametrize("reply", [b"", b"SSH-2.0\r\n\r\n", b"HTTP/1.1 101 Unasked\r\n\r\n"])
def test_a_server_that_does_not_speak_http_is_a_502(proxy, listen, reply):
    assert proxy("a.test").get("a.test", listen(canned(reply)).port).startswith(b"HTTP/1.1 502")


def test_an_upgrade_becomes_a_tunnel(proxy, listen):
    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n"

    def talk(sock):
        assert upgrade.encode() in read_until(sock, b"\r\n\r\n")
        sock.sendall(f"HTTP/1.1 101 Switching\r\n{upgrade}\r\ngreeting ".encode())
        echo(sock)

    client = proxy("a.test").connect(get("a.test", listen(talk).port, upgrade) + b"early ")
    assert upgrade.encode() in read_until(client, b"\r\n\r\n")
    client.sendall(b"late")
    assert read_until(client, b"late") == b"greeting early late"


def test_an_upgrade_that_is_turned_down_opens_no_tunnel(proxy, site):
    first = get("a.test", site.port, "Connection: Upgrade\r\nUpgrade: websocket\r\n")
    assert b"403 Forbidden" in read_all(proxy("a.test").connect(first + get("b.test", site.port)))
    assert len(site.requests) == 1


def test_an_https_url_sent_in_the_clear_is_fetched_over_verified_tls(proxy, tls_site, certificate, monkeypatch):
    def fetch(host):
        return response(proxy("*.test").connect(get(host, tls_site.port).replace(b"http:", b"https:")))

    assert fetch("a.test")[0] == 502
    monkeypatch.setenv("SSL_CERT_FILE", certificate.path)
    assert fetch("a.test") == (200, b"hello")
    assert fetch("b.test")[0] == 502


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n", 400),
        (b"GET ftp://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", 400),
        (b"GET http://a.test:99999/ HTTP/1.1\r\nHost: a.test\r\n\r\n", 400),
        (b"GET http://a%2etest/ HTTP/1.1\r\nHost: a.test\r\n\r\n", 400),
        (b"GET http://a.test@b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", 403),
        (b"GET http://b.test#@a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", 403),
        (b"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\n\r\nx", 400),
        (b"CONNECT a.test HTTP/1.1\r\nHost: a.test\r\n\r\n", 400),
        (b"GET http://a.test/ HTTP/2.0\r\nHost: a.test\r\n\r\n", 505),
        (b"POST http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        (b"TRACE http://a.test/ HTTP/1.1\r\nHost: a.test\r\nMax-Forwards: 0\r\n\r\n", 501),
        (b"OPTIONS http://a.test/ HTTP/1.1\r\nHost: a.test\r\nMax-Forwards: 00\r\n\r\n", 501),
        (b"OPTIONS http://a.test/ HTTP/1.1\r\nHost: a.test\r\nMax-Forwards: -1\r\n\r\n", 400),
        pytest.param(get("a.test", 80, "X: " + "x" * MAX_HEAD_BYTES + "\r\n"), 431, id="just too long"),
        pytest.param(get("a.test", 80, "X: x\r\n" * MAX_FIELDS), 431, id="too many fields"),
        (b"\x16\x03\x01\x02\x00", 400),
        pytest.param(b"GET http://a.test/ HTTP/1.1\r\nX: " + b"x" * 1_000_000, 431, id="endless header"),
    ],
)
def test_a_bad_request_is_answered_and_goes_nowhere(proxy, internet, sent, status):
    client = proxy("a.test").connect()
    client.sendall(sent)
    assert response(client)[0] == status
    assert internet.dialled == []


@pytest.mark.parametrize("opening", [b"", b"GET http://a.te", b"\x05\x01", b"TUNNEL 1"])
def test_an_idle_handshake_is_ended(proxy, monkeypatch, opening):
    monkeypatch.setattr(link, "HANDSHAKE_SECONDS", 0.05)
    assert b"HTTP" not in read_all(proxy().connect(opening))


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_no_damaged_response_crashes_or_hangs(proxy, listen):
    whole = b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nA: 1\r\n\r\n"
    replies = []
    server = listen(lambda sock: canned(replies.pop())(sock))
    through = proxy("a.test")

    @settings(max_examples=300)
    @given(st.integers(0, len(whole)), st.integers(0, 8), st.binary(max_size=6))
    def check(at, cut, noise):
        replies.append(whole[:at] + noise + whole[at + cut :])
        with through.connect(get("a.test", server.port)) as client:
            assert read_all(client).startswith((b"HTTP/1.1 ", b"<reset>"))

    check()

import base64
import random
import socket
import threading

import pytest

from tests.network.servers import PRIVATE, PUBLIC, echo, read_all, read_until, socks_request

LOGIN = b"Proxy-Authorization: Basic " + base64.b64encode(b"me:fake p@ss")


@pytest.fixture
def web_proxy(listen):
    """An upstream that notes what it is asked, and then plays the destination itself."""

    def start(tls=None, status=b"200"):
        heads = []

        def talk(sock):
            heads.append(read_until(sock, b"\r\n\r\n"))
            if heads[-1].startswith(b"CONNECT"):
                sock.sendall(b"HTTP/1.1 " + status + b" x\r\n\r\nbanner")
                echo(sock)
            else:
                sock.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nupstream")

        server = listen(talk, tls)
        server.heads, server.url = heads, f"{'https' if tls else 'http'}://me:fake%20p%40ss@proxy.test:{server.port}"
        return server

    return start


def test_plain_requests_go_to_the_upstream_with_its_login(proxy, web_proxy):
    upstream = web_proxy()
    assert proxy("*.test", upstream={"HTTP_PROXY": upstream.url}).get("missing.test", 81).endswith(b"upstream")
    assert upstream.heads[0].startswith(b"GET http://missing.test:81/ HTTP/1.1\r\n")
    assert LOGIN in upstream.heads[0]


@pytest.mark.parametrize(
    "opening",
    [b"CONNECT a.test:443 HTTP/1.1\r\nHost: a\r\n\r\n", socks_request("a.test", 443), b"TUNNEL a.test:443\n"],
)
def test_tunnels_go_through_the_upstream_by_name(proxy, web_proxy, opening):
    upstream = web_proxy()
    client = proxy("a.test", upstream={"https_proxy": upstream.url}).connect(opening + b"ping")
    assert read_until(client, b"ping").endswith(b"bannerping")
    assert upstream.heads[0].startswith(b"CONNECT a.test:443 ")
    assert LOGIN in upstream.heads[0]


def test_policy_comes_before_the_upstream(proxy, web_proxy, internet):
    upstream = web_proxy()
    internet.zone.update({"x.a.test": [PRIVATE], "mixed.a.test": [PRIVATE, PUBLIC]})
    through = proxy("*.a.test", "*.localhost", upstream={"all_proxy": upstream.url})
    assert all(through.get(host, 80).startswith(b"HTTP/1.1 403") for host in ["b.test", "x.a.test", "x.localhost"])
    assert upstream.connections == 0
    through.get("mixed.a.test", 80)
    assert upstream.heads[0].startswith(f"GET http://{PUBLIC}/ HTTP/1.1\r\nHost: mixed.a.test".encode())


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [
        *[(entry, True) for entry in ["*", "x.a.test", "b.test, .A.test", "*.a.test", "a.test:{port}", "11.0.0.0/8"]],
        *[(entry, False) for entry in ["", "xa.test", "est", "a.test:1", "10.0.0.0/8", "::1", "<local>,a/b"]],
    ],
)
def test_no_proxy(proxy, web_proxy, site, no_proxy, direct):
    through = proxy("*", upstream={"http_proxy": web_proxy().url, "NO_PROXY": no_proxy.format(port=site.port)})
    assert through.get("x.a.test", site.port).endswith(b"hello" if direct else b"upstream")


def test_loopback_and_database_clients_go_directly(proxy, web_proxy, site, listen):
    upstream = web_proxy()
    through = proxy("localhost", "db.test", upstream={"http_proxy": upstream.url, "https_proxy": upstream.url})
    assert through.get("localhost", site.port).endswith(b"hello")
    assert read_until(through.connect(f"TUNNEL db.test:{listen(echo).port}\nping".encode()), b"ping") == b"ping"
    assert upstream.connections == 0


def test_a_failing_upstream_is_a_502_that_keeps_the_password_and_is_not_bypassed(proxy, web_proxy, site, dead_port):
    for url, cause in [
        (web_proxy(status=b"407").url, b"answered 407"),
        (f"me:fake@127.0.0.1:{dead_port}", b"refused"),
        ("gopher://me:fake@proxy.test", b"https_proxy is not"),
        ("http://me:fake@proxy.test:port", b"https_proxy is not"),
    ]:
        through = proxy("a.test", upstream={"https_proxy": url})
        reply = read_all(through.connect(f"CONNECT a.test:{site.port} HTTP/1.1\r\nHost: a\r\n\r\n".encode()))
        assert (reply[:12], cause in reply, b"fake" in reply) == (b"HTTP/1.1 502", True, False)
        assert (through.refusals, site.connections) == ([], 0)


def test_an_upstream_over_tls(proxy, web_proxy, certificate, monkeypatch):
    upstream = web_proxy(certificate.context)
    through = proxy("a.test", upstream={"all_proxy": upstream.url})
    assert through.get("a.test", 80).startswith(b"HTTP/1.1 502")
    monkeypatch.setenv("SSL_CERT_FILE", certificate.path)
    assert through.get("a.test", 80).endswith(b"upstream")
    data = random.Random(0).randbytes(10_000_000)
    client = through.connect(b"TUNNEL a.test:443\n")
    threading.Thread(target=client.sendall, args=(data,)).start()
    with client.makefile("rb") as stream:
        assert stream.read(len(data) + 6) == b"banner" + data


def test_a_socks_upstream(proxy, listen):
    script = [
        (b"\x05\x02\x00\x02", b"\x05\x02"),
        (b"\x01\x02me\x04fake", b"\x01\x00"),
        (b"\x05\x01\x00\x03\x06a.test\x00\x50", b"\x05\x00\x00\x01" + bytes(6)),
        (
            b"GET / HTTP/1.1\r\nHost: a.test:80\r\nVia: 1.1 turngate\r\n\r\n",
            b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nsocks",
        ),
    ]

    def talk(sock):
        for expected, reply in script:
            assert sock.recv(len(expected), socket.MSG_WAITALL) == expected
            sock.sendall(reply)

    through = proxy("a.test", upstream={"ALL_PROXY": f"socks5h://me:fake@127.0.0.1:{listen(talk).port}"})
    assert through.get("a.test", 80).endswith(b"socks")

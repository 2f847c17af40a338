import os
import random
import socket
import threading
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.network.servers import PUBLIC, echo, get, proxy_threads, read_all, read_until, socks_request, wait_until
from turngate.sandbox.proxy import gateway


def tunnel_to(port, host="a.test"):
    return f"TUNNEL {host}:{port}\n".encode()


def test_both_directions_run_at_once_and_each_end_is_passed_on(proxy, listen):
    data = random.Random(0).randbytes(20_000_000)
    client = proxy("a.test").connect(tunnel_to(listen(echo).port))
    threading.Thread(target=lambda: (client.sendall(data), client.shutdown(socket.SHUT_WR))).start()
    assert read_all(client) == data


def test_a_server_may_speak_first_and_finish_first(proxy, listen):
    heard = []

    def talk(sock):
        sock.sendall(b"banner")
        sock.shutdown(socket.SHUT_WR)
        heard.append(read_all(sock))

    client = proxy("a.test").connect(tunnel_to(listen(talk).port))
    assert read_all(client) == b"banner"
    client.sendall(b"reply")
    client.close()
    wait_until(lambda: heard == [b"reply"])


def test_what_a_command_sent_as_it_ended_is_delivered_or_refused(proxy, listen):
    heard = []
    server = listen(lambda sock: heard.append(read_all(sock)))
    through = proxy("a.test")
    for host in "a.test", "b.test":
        through.connect(tunnel_to(server.port, host) + b"last words").close()
    through.gateway.close()
    assert [refusal.host for refusal in through.refusals] == ["b.test"]
    wait_until(lambda: heard == [b"last words"])


def test_two_hundred_connections_hold_and_closing_leaves_nothing(proxy, listen):
    server = listen(echo)
    before = len(os.listdir("/proc/self/fd"))
    through = proxy("a.test")
    clients = [through.connect(tunnel_to(server.port) + b"%d." % number) for number in range(200)]
    assert [read_until(client, b".") for client in clients] == [b"%d." % number for number in range(200)]
    through.gateway.close()
    assert all(read_all(client) in (b"", b"<reset>") for client in clients)
    assert read_all(through.connect(tunnel_to(server.port))) == b"<reset>"
    through.close()
    wait_until(lambda: not proxy_threads() and len(os.listdir("/proc/self/fd")) <= before)


def test_past_the_limit_connections_are_reset_until_one_ends(proxy, site, monkeypatch):
    monkeypatch.setattr(gateway, "MAX_CONNECTIONS", 2)
    through = proxy("a.test")
    first, _ = through.connect(), through.connect()
    assert through.get("a.test", site.port) == b"<reset>"
    first.close()
    wait_until(lambda: len(proxy_threads()) == 1)
    assert through.get("a.test", site.port).endswith(b"hello")


@pytest.mark.parametrize("plain_http", [True, False])
def test_a_download_is_not_held_in_memory(proxy, listen, plain_http):
    block = bytes(1_000_000)

    def talk(sock):
        read_until(sock, b"\r\n\r\n")
        sock.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000000\r\n\r\n")
        for _ in range(100):
            sock.sendall(block)

    port = listen(talk).port
    through = proxy("a.test")
    assert through.get("b.test", port)  # So that importing is not counted.
    tracemalloc.start()
    try:
        client = through.connect((b"" if plain_http else tunnel_to(port)) + get("a.test", port))
        received = sum(iter(lambda: len(client.recv(16384)), 0))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert received > 100_000_000
    assert peak < 3_000_000


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (b"\x05\x01\x01", b"\x05\xff"),
        (socks_request("a.test", 80, command=2), b"\x05\x00\x05\x07"),
        (socks_request("a.test", 80, command=3), b"\x05\x00\x05\x07"),
        (b"\x05\x01\x00\x05\x01\x00\x09", b"\x05\x00\x05\x08"),
        (socks_request("a.test\0.b.test", 80), b"\x05\x00\x05\x01"),
        (socks_request("a.test", 0), b"\x05\x00\x05\x01"),
        (b"TUNNEL a.test\n", b"<reset>"),
        (b"TUNNEL " + b"a" * 5000, b"<reset>"),
    ],
)
def test_a_bad_handshake_goes_nowhere(proxy, internet, sent, answer):
    assert read_all(proxy("*").connect(sent)).startswith(answer)
    assert internet.dialled == []


def test_socks_takes_literal_addresses(proxy):
    through = proxy()
    for address in b"\x01" + socket.inet_aton(PUBLIC), b"\x04" + bytes(15) + b"\x01":
        read_all(through.connect(b"\x05\x01\x00\x05\x01\x00" + address + b"\x00\x50"))
    assert [refusal.grant for refusal in through.refusals] == [[f"{PUBLIC}:80"], ["[::1]:80"]]


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    opening=st.sampled_from(
        [
            get("a.test", 80),
            get("[::1]", 80, "Transfer-Encoding: chunked\r\n"),
            b"CONNECT a.test:443 HTTP/1.1\r\nHost: a\r\n\r\n",
            socks_request("a.test", 80),
            tunnel_to(80, "[::1]"),
        ]
    ),
    at=st.integers(0, 60),
    cut=st.integers(0, 8),
    noise=st.binary(max_size=6),
)
def test_no_damaged_handshake_crashes_or_gets_through(proxy, internet, opening, at, cut, noise):
    through = proxy()
    client = through.connect(opening[:at] + noise + opening[at + cut :])
    try:
        client.shutdown(socket.SHUT_WR)
    except OSError:
        pass
    read_all(client)
    through.close()
    assert (internet.lookups, internet.dialled) == ([], [])

"""Who gets through, who waits and who is refused, over each of the four protocols."""

import socket

import pytest

from tests.network.servers import (
    LINK_LOCAL,
    OTHER_PUBLIC,
    PRIVATE,
    PUBLIC,
    get,
    proxy_threads,
    read_all,
    socks_request,
    wait_until,
)
from turngate.sandbox.proxy import admission

REQUEST = b"GET / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"
OPENINGS = {
    "http": get,
    "https": lambda host, port: f"CONNECT {host}:{port} HTTP/1.1\r\nHost: x\r\n\r\n".encode() + REQUEST,
    "socks5_tcp": lambda host, port: socks_request(host.strip("[]"), port) + REQUEST,
    "tcp": lambda host, port: f"TUNNEL {host}:{port}\n".encode() + REQUEST,
}
REFUSED = {"http": b"HTTP/1.1 403 ", "https": b"HTTP/1.1 403 ", "socks5_tcp": b"\x05\x00\x05\x02", "tcp": b"<reset>"}
DOWN = {"http": b"HTTP/1.1 502 ", "https": b"HTTP/1.1 502 ", "socks5_tcp": b"\x05\x00\x05", "tcp": b"<reset>"}


@pytest.fixture(params=OPENINGS)
def protocol(request):
    return request.param


@pytest.fixture
def reach(protocol, site):
    def reach(through, host):
        reply = read_all(through.connect(OPENINGS[protocol](host, site.port)))
        assert reply.endswith(b"hello") or reply.startswith(REFUSED[protocol])
        return reply.endswith(b"hello")

    return reach


def test_a_listed_host_is_reached_and_another_is_not_even_looked_up(proxy, reach, protocol, site, internet):
    through = proxy("*.a.test")
    assert reach(through, "X.a.test.")
    assert not reach(through, "secret.b.test")
    assert (site.connections, internet.lookups) == (1, ["x.a.test"])
    assert [refusal[:5] for refusal in through.refusals] == [
        ("secret.b.test", site.port, protocol, None, [f"secret.b.test:{site.port}"])
    ]


@pytest.mark.parametrize("allow", [True, False])
def test_parallel_requests_wait_on_one_question_whose_answer_lasts(proxy, reach, protocol, site, internet, allow):
    through = proxy(answer="later")
    clients = [through.connect(OPENINGS[protocol]("a.test", site.port)) for _ in range(8)]
    question = through.held.get(timeout=10)
    assert question[:5] == ("a.test", site.port, protocol, None, [f"a.test:{site.port}"])
    assert (site.connections, internet.lookups, through.refusals) == (0, [], [])
    question.answer(allow)
    question.answer(not allow)
    assert [read_all(client).endswith(b"hello") for client in clients] == [allow] * 8
    assert reach(through, "a.test") == allow
    assert (len(through.asked), len(through.refusals), site.connections) == (1, not allow, 9 * allow)


def test_an_answer_covers_one_port(proxy, site, dead_port):
    through = proxy(answer=True)
    through.get("a.test", site.port)
    through.get("a.test", dead_port)
    assert [question.port for question in through.asked] == [site.port, dead_port]


def test_an_approved_name_that_turns_out_local_is_asked_again_with_its_address(proxy, reach, site, internet):
    internet.zone["a.test"] = [PRIVATE]
    through = proxy(answer=True)
    assert reach(through, "a.test")
    assert [question.address for question in through.asked] == [None, PRIVATE]
    later = proxy(granted=through.asked[1].grant)
    assert reach(later, "a.test")
    assert not reach(later, "b.test")
    internet.zone["a.test"] = ["10.0.0.2"]
    assert not reach(later, "a.test")


@pytest.mark.parametrize("address", [PRIVATE, "127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0"])
def test_only_an_exact_name_leads_to_a_local_address(proxy, reach, site, internet, address):
    internet.zone["x.a.test"] = [address]
    for through in proxy("*.a.test"), proxy("*"), proxy(open=True), proxy(granted=["x.a.test"]):
        assert not reach(through, "x.a.test")
        assert through.refusals[0].address == address.removeprefix("::ffff:")
    assert internet.dialled == []
    assert reach(proxy("x.a.test"), "x.a.test")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "[::1]", "2130706433", "0x7f.1", "[::ffff:7f00:1]"])
def test_a_port_of_the_hosts_loopback_is_granted_alone(proxy, reach, site, host, internet):
    assert not reach(proxy("*", open=True, granted=[f"localhost:{site.port + 1}"]), host)
    assert site.connections == 0
    assert reach(proxy(granted=[f"LOCALHOST:{site.port}"]), host)
    assert internet.lookups == []


def test_link_local_and_denied_hosts_are_never_put_to_the_user(proxy, reach, internet):
    internet.zone.update({"a.test": [LINK_LOCAL], "c.test": [OTHER_PUBLIC]})
    through = proxy("a.test", "*", deny=["b.test", OTHER_PUBLIC], granted=[LINK_LOCAL, "b.test"], answer=True)
    assert not any(reach(through, host) for host in [LINK_LOCAL, "a.test", "b.test", "c.test"])
    assert [refusal.grant for refusal in through.refusals] == [[]] * 4
    assert (through.asked, internet.dialled) == ([], [])
    assert reach(proxy(LINK_LOCAL), LINK_LOCAL)


def test_the_address_that_was_checked_is_the_one_connected_to(proxy, reach, internet):
    answers = iter([[PRIVATE, PUBLIC], [PRIVATE]])
    internet.zone["x.a.test"] = lambda: next(answers)
    through = proxy("*.a.test")
    assert reach(through, "x.a.test")
    assert not reach(through, "x.a.test")
    assert internet.dialled == [PUBLIC]


@pytest.mark.parametrize("host", ["a.test", "missing.test"])
def test_a_listed_host_that_is_down_is_no_refusal(proxy, protocol, dead_port, host):
    through = proxy("*.test")
    reply = read_all(through.connect(OPENINGS[protocol](host, dead_port)))
    assert reply.startswith(DOWN[protocol])
    assert not reply.startswith(REFUSED["socks5_tcp"])
    assert through.refusals == []


def test_an_address_that_never_answers_does_not_hold_up_the_next(proxy, site, internet, closing):
    silent = closing(socket.create_server(("127.0.0.2", site.port), backlog=0))
    closing(socket.create_connection(silent.getsockname()))  # With its queue full, it drops further attempts.
    internet.zone["a.test"] = ["127.0.0.2", "127.0.0.3", "127.0.0.1"]
    assert proxy("a.test").get("a.test", site.port).endswith(b"hello")
    assert internet.dialled == internet.zone["a.test"]


def test_a_refusal_says_which_list_caused_it(proxy):
    through = proxy(deny=["b.test"])
    for host, error in ("a.test", b"allowlist"), ("b.test", b"denylist"), (PRIVATE, b"policy"):
        reply = through.get(host, 80)
        assert b"x-proxy-error: blocked-by-" + error in reply.lower()
        assert through.refusals[-1].reason.encode() in reply


def test_a_pattern_or_a_socket_in_a_grant_opens_no_host(proxy, reach):
    through = proxy(granted=["a.test", "*", "/run/some.sock"])
    assert reach(through, "a.test")
    assert not reach(through, "b.test")


def test_past_the_limit_of_questions_hosts_are_refused(proxy, monkeypatch):
    monkeypatch.setattr(admission, "MAX_QUESTIONS", 3)
    through = proxy(answer=False)
    for number in range(5):
        assert through.get(f"h{number}.test", 80).startswith(b"HTTP/1.1 403")
    assert (len(through.asked), len(through.refusals)) == (3, 5)


def test_closing_refuses_what_is_held(proxy, protocol, site):
    through = proxy(answer="later")
    client = through.connect(OPENINGS[protocol]("a.test", site.port))
    question = through.held.get(timeout=10)
    through.gateway.close()
    assert [refusal.grant for refusal in through.refusals] == [question.grant]
    question.answer(True)
    assert b"hello" not in read_all(client)
    wait_until(lambda: not proxy_threads())
    assert (site.connections, len(through.refusals)) == (0, 1)

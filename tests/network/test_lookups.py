import ipaddress
import socket
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.network.servers import PRIVATE, PUBLIC, echo, read_all, read_until
from turngate.sandbox.proxy import dns, names

A, AAAA = 1, 28
NOTHING, NO_SUCH_NAME = (0, None), (3, None)


def query(name, kind=A):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", 7, 0x0100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


@pytest.fixture
def name_server(closing):
    sock = closing(socket.socket(type=socket.SOCK_DGRAM))
    sock.bind(("127.0.0.1", 0))
    return sock


@pytest.fixture
def look_up(closing, name_server):
    client = closing(socket.socket(type=socket.SOCK_DGRAM))
    client.settimeout(10)

    def look_up(through, name, kind=A):
        client.sendto(query(name, kind), name_server.getsockname())
        name_server.recv(1, socket.MSG_PEEK)
        through.gateway.answer_lookup(name_server)
        reply = client.recv(512)
        assert reply[:2] == b"\0\7"
        assert reply[12:].startswith(query(name, kind)[12:])
        return reply[3] & 15, socket.inet_ntoa(reply[-4:]) if reply[7] else None

    return look_up


def test_a_listed_name_gets_a_stand_in_that_leads_back_to_it(proxy, look_up, listen, internet):
    through = proxy("*.a.test")
    code, address = look_up(through, "db.a.test")
    assert (code, ipaddress.ip_address(address) in ipaddress.ip_network("198.18.0.0/15")) == (0, True)
    assert look_up(through, "DB.a.test") == (0, address)
    assert look_up(through, "db.a.test", AAAA) == NOTHING
    assert internet.lookups == []
    assert read_until(through.connect(f"TUNNEL {address}:{listen(echo).port}\nping".encode()), b"ping") == b"ping"
    assert (internet.lookups, internet.dialled) == (["db.a.test"], [PUBLIC])


def test_a_stand_in_carries_no_permission(proxy, look_up, internet):
    internet.zone["db.test"] = [PRIVATE]
    through = proxy(granted=["db.test:5432"])
    address = look_up(through, "db.test")[1]
    for endpoint in f"{address}:22", f"{address}:5432", f"{through.names.address_for('earlier.test')}:5432":
        assert read_all(through.connect(f"TUNNEL {endpoint}\n".encode())) == b"<reset>"
    assert [refusal.grant for refusal in through.refusals] == [
        ["db.test:22"],
        ["db.test:5432", f"{PRIVATE}:5432"],
        ["earlier.test:5432"],
    ]
    assert internet.dialled == []


def test_another_name_is_refused_once_and_without_a_question(proxy, look_up, internet):
    through = proxy(deny=["b.test"], answer=True)
    assert {look_up(through, name, kind) for name in ("a.test", "b.test") for kind in (A, AAAA)} == {NO_SUCH_NAME}
    assert [refusal[:5] for refusal in through.refusals] == [
        ("a.test", 53, "dns", None, ["a.test"]),
        ("b.test", 53, "dns", None, []),
    ]
    assert (through.asked, internet.lookups) == ([], [])


@pytest.mark.parametrize("name", ["localhost", "box", "box.lan", "1.0.0.127.in-addr.arpa", "1.ip6.arpa", "a\x1b.test"])
def test_harmless_lookups_are_no_refusal(proxy, look_up, monkeypatch, name):
    monkeypatch.setattr(socket, "gethostname", lambda: "Box.lan")
    through = proxy()
    assert (look_up(through, name), through.refusals) == (NO_SUCH_NAME, [])


def test_it_does_not_wait_for_a_datagram(proxy, name_server):
    through = proxy()
    through.gateway.answer_lookup(name_server)
    assert through.refusals == []


@given(st.integers(0, 30), st.integers(0, 30), st.binary(max_size=300))
def test_any_datagram_is_dropped_or_gets_a_reply_that_is_no_longer(at, cut, noise):
    datagram = query("a.test")[:at] + noise + query("a.test")[at + cut :]
    parsed = dns.read_query(datagram)
    if parsed is not None:
        reply = dns.reply(parsed, dns.NO_SUCH_NAME)
        assert reply[:2] == datagram[:2]
        assert len(reply) <= len(datagram)
        assert dns.read_query(reply) is None


def test_the_table_forgets_the_stalest_name_and_never_shares_an_address(monkeypatch):
    monkeypatch.setattr(names, "MAX_NAMES", 3)
    table = names.NameTable()
    kept, stale = table.address_for("kept.test"), table.address_for("stale.test")
    issued = set()
    for number in range(140_000):  # More than the range holds.
        issued.add(table.address_for(f"h{number}.test"))
        assert table.name_for(kept) == "kept.test"
    assert kept not in issued
    assert table.name_for(stale) is None
    assert all(address.startswith(("198.18.", "198.19.")) for address in issued)

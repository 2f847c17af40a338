from io import BytesIO

from hypothesis import given, settings
from hypothesis import strategies as st

from turngate.policy.hosts import normal_host
from turngate.sandbox.proxy import socks

GREETING = b"\x05\x01\x00"
REQUESTS = [b"\x05\x01\x00" + to + b"\x01\xbb" for to in (b"\x03\x06a.test", b"\x01\x7f\0\0\x01", b"\x04" + bytes(16))]


def reader(data):
    stream = BytesIO(data)

    def read(size):
        if len(piece := stream.read(size)) < size:
            raise ConnectionError("closed")
        return piece

    return read


@st.composite
def damaged(draw, head):
    whole = head + draw(st.sampled_from(REQUESTS))
    at = draw(st.integers(0, len(whole)))
    return whole[:at] + draw(st.binary(max_size=6)) + whole[at + draw(st.integers(0, 3)) :]


def test_an_undamaged_request_is_read():
    assert socks.read_request(reader(GREETING + REQUESTS[0]), [].append) == ("a.test", 443)


@settings(max_examples=400)
@given(damaged(GREETING))
def test_any_request_gives_a_plain_endpoint_or_ends_the_connection(data):
    try:
        host, port = socks.read_request(reader(data), [].append)
    except ConnectionError:
        return
    assert host == normal_host(host)
    assert 0 < port < 65536


@settings(max_examples=200)
@given(st.binary(max_size=24) | damaged(b"\x05\x00"))
def test_only_a_reply_of_success_opens_a_tunnel_upstream(data):
    try:
        socks.request_tunnel(reader(data), [].append, "a.test", 443, None)
    except ConnectionError:
        return
    assert (data[:2], data[3]) == (b"\x05\x00", socks.SUCCEEDED)

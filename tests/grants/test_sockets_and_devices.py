"""One Unix socket, one loopback port or one device, with its neighbour still closed."""

import os
import socket
import sys

import pytest

from tests.grants.asked import denials, grants, succeeded


def connections_to(server):
    server.setblocking(False)
    count = 0
    try:
        while True:
            server.accept()[0].close()
            count += 1
    except BlockingIOError:
        return count


def connect_to_both(family, first, second):
    code = f"""
import socket
socket.socket({int(family)}).connect({first.getsockname()!r})
socket.socket({int(family)}).connect_ex({second.getsockname()!r})
"""
    return [sys.executable, "-c", code]


def test_one_unix_socket(answering, outside):
    first, second = (socket.create_server(f"{outside}/{name}", family=socket.AF_UNIX) for name in "ab")
    with first, second:
        session, asked = answering("accept")
        result = succeeded(session.shell(connect_to_both(socket.AF_UNIX, first, second)))
        assert grants(asked) == [{"connect": [f"{outside}/a"]}]
        assert denials(result) == [("connect", f"{outside}/b")]
        assert (connections_to(first), connections_to(second)) == (1, 0)


def test_a_write_grant_opens_no_socket_in_the_folder(answering, outside):
    with socket.create_server(f"{outside}/a", family=socket.AF_UNIX) as server:
        session, asked = answering("accept", "decline")
        code = f"open('{outside}/f', 'w'); import socket; socket.socket(socket.AF_UNIX).connect('{outside}/a')"
        assert session.shell([sys.executable, "-c", code]).status == "denied"
        assert grants(asked) == [{"write": [str(outside)]}, {"connect": [f"{outside}/a"]}]
        assert connections_to(server) == 0


def test_one_loopback_port(answering):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        wanted, other = (server.getsockname()[1] for server in (first, second))
        session, asked = answering("accept")
        script = (
            f"exec 3<>/dev/tcp/127.0.0.1/{wanted} && {{ read -t 0.2 <&3; true <>/dev/tcp/127.0.0.1/{other}; true; }}"
        )
        result = succeeded(session.shell(script))
        assert grants(asked) == [{"connect": [f"127.0.0.1:{wanted}"]}]
        assert denials(result) == [("connect", f"127.0.0.1:{other}")]
        first.settimeout(20)
        first.accept()[0].close()
        assert connections_to(second) == 0


def test_one_device(answering, outside):
    devices = [path for path in ("/dev/loop-control", "/dev/kmsg", "/dev/fuse") if os.access(path, os.R_OK | os.W_OK)]
    if not devices:
        pytest.skip("needs a device that may be opened")
    session, asked = answering("accept")
    others = "".join(f"true <> {path} && echo reached; " for path in devices[1:])
    result = succeeded(session.shell(f"true <> {devices[0]} && {{ {others}touch $OUT/f /dev/new; true; }}"))
    assert grants(asked) == [{"write": [devices[0]]}]
    assert (result.stdout, os.listdir(outside), os.path.exists("/dev/new")) == ("", [], False)

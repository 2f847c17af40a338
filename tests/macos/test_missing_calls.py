"""What stands in for calls that only Linux has."""

import os
import socket
import subprocess
import sys
import types

import pytest

from turngate.sandbox import host_servers
from turngate.sandbox.helper import channel


def test_a_received_descriptor_is_not_inherited(monkeypatch):
    monkeypatch.setattr(channel, "_CLOSE_ON_EXEC", 0)
    one, other = channel.Channel.pair()
    one.send(("x",), [one.fileno()])
    (received,) = other.receive()[1]
    assert not os.get_inheritable(received)
    os.close(received)
    one.close()
    other.close()


def test_closing_descriptors_tries_no_more_numbers_than_are_in_use():
    code = """
import os, sys
from turngate.sandbox.helper.system import close_range
sys.platform, os.closerange = "darwin", print
os.dup2(1, 200)
close_range(3)
"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b"3 201\n"


@pytest.mark.parametrize("listening", [True, False])
def test_a_served_port_is_found_without_connecting(listening, monkeypatch):
    def is_taken(port):
        return host_servers.could_connect("tcp", f"127.0.0.1:{port}")

    monkeypatch.setattr(host_servers, "sys", types.SimpleNamespace(platform="darwin"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        if listening:
            assert is_taken(port)
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()
    assert listening or not is_taken(port)

"""A command's own sockets behave as the kernel's do, whoever makes the calls on them."""

import os
import socket
from pathlib import Path

import pytest

from tests.sandbox.tools import python, ran_quietly
from tests.support import bare, needs

PRELUDE = """
import ctypes, errno, os, select, struct, threading
from socket import *
def name(number): return errno.errorcode.get(number, "OK")
"""

PROGRAMS = {
    "a second connect tells of a refusal": """
server = socket(); server.bind(("127.0.0.1", 0)); server.listen(0)
address = server.getsockname()
first = create_connection(address)
late = socket(); late.setblocking(False)
print(name(late.connect_ex(address)), name(late.connect_ex(address)))
server.close(); select.select([], [late], [], 20)
print(name(late.connect_ex(address)))
""",
    "a close is seen after a connect that did not wait": """
server = create_server(("127.0.0.1", 0))
for _ in range(50):
    client = socket(); client.setblocking(False); client.connect_ex(server.getsockname())
    accepted = server.accept()[0]; accepted.settimeout(20); client.close()
    assert accepted.recv(1) == b""
""",
    "a server restarts on its port": """
port = 0
for listens in (True, False, True, True):
    with socket() as server:
        server.bind(("127.0.0.1", port)); port = server.getsockname()[1]
        if listens: server.listen()
""",
    "a full datagram queue does not block a sender that asked not to wait": """
receiver, sender = (socket(AF_UNIX, SOCK_DGRAM) for _ in "ab")
receiver.bind(f"{os.getpid()}.sock"); sender.setblocking(False)
try:
    while True: sender.sendto(b"x" * 4000, receiver.getsockname())
except BlockingIOError: print("full")
""",
    "several datagrams in one call": """
receiver, sender = (socket(AF_UNIX, SOCK_DGRAM) for _ in "ab")
receiver.bind(f"{os.getpid()}.sock"); sender.connect(receiver.getsockname())
def at(data): kept.append(ctypes.create_string_buffer(data)); return ctypes.addressof(kept[-1])
kept = []
vectors = [at(struct.pack("QQ", at(text), len(text))) for text in (b"a", b"bc")]
headers = ctypes.create_string_buffer(b"".join(struct.pack("16xQQ32x", vector, 1) for vector in vectors))
sent = 0
while sent < 2:
    more = ctypes.CDLL(None).sendmmsg(sender.fileno(), ctypes.byref(headers, 64 * sent), 2 - sent, 0)
    assert more > 0; sent += more
print(struct.unpack_from("56xI60xI", headers), receiver.recv(9), receiver.recv(9))
""",
    "UDP, with a reply": """
server, plain, connected = (socket(type=SOCK_DGRAM) for _ in "abc")
server.bind(("127.0.0.1", 0)); connected.connect(server.getsockname())
plain.sendto(b"1", server.getsockname()); connected.send(b"2"); server.sendto(b"3", server.getsockname())
for client in (plain, connected, server):
    message, sender = server.recvfrom(9); server.sendto(message * 2, sender)
    reply, source = client.recvfrom(9); print(reply, source == server.getsockname())
""",
    "UDP over IPv6": """
server, client = (socket(AF_INET6, SOCK_DGRAM) for _ in "ab")
server.bind(("::1", 0)); client.connect(server.getsockname()); client.send(b"1")
server.sendto(*server.recvfrom(9)); print(client.recv(9))
""",
    "localhost by name": """
server = create_server(("127.0.0.1", 0))
create_connection(("localhost", server.getsockname()[1])).sendall(b"x"); print(server.accept()[0].recv(1))
""",
    "a dual-stack server answers both families": """
server = create_server(("::", 0), family=AF_INET6, dualstack_ipv6=True)
for host in ("127.0.0.1", "::1", server.getsockname()[0]):
    create_connection((host, server.getsockname()[1])).sendall(b"x"); print(server.accept()[0].recv(1))
""",
    "one server for each family on one port": """
four = create_server(("", 0)); port = four.getsockname()[1]
six = create_server(("::", port), family=AF_INET6)
for host, server in (("127.0.0.1", four), ("::1", six)):
    create_connection((host, port)).sendall(b"x"); print(server.accept()[0].recv(1))
""",
}


def has_both_loopbacks():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.parametrize("name", PROGRAMS)
def test_as_with_no_sandbox(session, workspace, name):
    if "AF_INET6" in PROGRAMS[name] and not has_both_loopbacks():
        pytest.skip("this machine has no IPv6 loopback")
    script = python(PRELUDE + PROGRAMS[name])
    assert (unconfined := bare(script, workspace)).returncode == 0, unconfined.stderr
    assert ran_quietly(session.shell(script, timeout_ms=25_000)) == unconfined.stdout


@needs("node", "curl")
def test_curl_reaches_a_node_server_with_no_address_given(session, workspace):
    (workspace / "a.js").write_text("""
const server = require('http').createServer((_, reply) => reply.end('hi')).listen(0, () => {
  const urls = ['127.0.0.1', 'localhost'].map(host => `http://${host}:${server.address().port}/`);
  require('child_process').execFile('curl', ['-sS', ...urls], (_, out, err) => {
    console.log(out + err); server.close();
  });
});""")
    assert ran_quietly(session.shell("node a.js")) == "hihi\n"


def test_the_proxy_never_has_the_port_of_a_server_on_the_host(session):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        result = session.shell('echo "${HTTP_PROXY##*:}"; readlink /proc/self/ns/net')
    proxy_port, network = result.stdout.split()
    highest_handed_out = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[1])
    # In the host's own network, the kernel keeps the two apart.
    assert int(proxy_port) != port
    assert int(proxy_port) > min(highest_handed_out, 60999) or network == os.readlink("/proc/self/ns/net")

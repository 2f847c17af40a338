"""Servers on loopback, a pretend internet that leads to them, and a gateway with a listening socket."""

import hashlib
import http.server
import ipaddress
import os
import queue
import socket
import socketserver
import subprocess
import threading
import time

from turngate.policy.profiles import NetworkPolicy
from turngate.sandbox.proxy.gateway import Gateway
from turngate.sandbox.proxy.names import NameTable
from turngate.sandbox.proxy.variables import proxy_variables

PUBLIC, OTHER_PUBLIC, PRIVATE, LINK_LOCAL = "11.0.0.1", "11.0.0.2", "10.0.0.1", "169.254.7.7"


class Internet:
    """Stands in for the resolver, and turns every connection of this process to loopback. Nothing leaves."""

    def __init__(self, monkeypatch):
        self.zone = {}
        self.lookups = []
        self.dialled = []
        real_lookup, real_connect = socket.getaddrinfo, socket.socket.connect_ex

        def lookup(name, port, *_, **__):
            try:
                addresses = [str(ipaddress.ip_address(name))]
            except ValueError:
                self.lookups.append(name)
                addresses = self.zone.get(name, [] if name.startswith("missing.") else [PUBLIC])
                addresses = addresses() if callable(addresses) else addresses
            if not addresses:
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
            flags = socket.AI_NUMERICHOST
            return [real_lookup(each, port, type=socket.SOCK_STREAM, flags=flags)[0] for each in addresses]

        def connect(sock, address):
            if sock.family != socket.AF_UNIX:
                self.dialled.append(address[0])
                if not ipaddress.ip_address(address[0]).is_loopback:
                    address = ("127.0.0.1" if sock.family == socket.AF_INET else "::1", address[1])
            return real_connect(sock, address)

        monkeypatch.setattr(socket, "getaddrinfo", lookup)
        monkeypatch.setattr(socket.socket, "connect_ex", connect)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self.server_address[1]
        self.connections = 0
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def verify_request(self, request, client_address):
        self.connections += 1
        return True

    def handle_error(self, request, client_address):
        """Tests cut connections on purpose."""

    def close(self):
        self.shutdown()
        self.server_close()


class Site(http.server.SimpleHTTPRequestHandler):
    """Serves `server.folder`, says hello at the root, and answers a POST with the digest of its body."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, request, address, server):
        super().__init__(request, address, server, directory=server.folder)

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        if self.path == "/":
            self.say(b"hello")
        else:
            super().do_GET()

    def do_POST(self):
        self.server.requests.append((self.path, self.headers))
        digest = hashlib.sha256(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        while "Transfer-Encoding" in self.headers:
            size = int(self.rfile.readline(), 16)
            digest.update(self.rfile.read(size + 2)[:size])
            if not size:
                break
        self.say(digest.hexdigest().encode())

    def say(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Proxy:
    """Does for a gateway what the sandbox does. `answer` is True, False, "later", or None for nobody to ask."""

    def __init__(self, *allow, deny=(), open=False, granted=(), upstream=None, answer=None):
        self.asked, self.refusals, self.held = [], [], queue.Queue()
        self.names = NameTable()

        def ask(question):
            self.asked.append(question)
            self.held.put(question) if answer == "later" else question.answer(answer)

        self.gateway = Gateway(
            NetworkPolicy(open, allow, tuple(deny)),
            granted,
            upstream or {},
            ask=None if answer is None else ask,
            refused=self.refusals.append,
            names=self.names,
        )
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self._clients = []

    def connect(self, opening=b""):
        client = socket.create_connection(("127.0.0.1", self.port), timeout=10)
        self._clients.append(client)
        client.sendall(opening)
        self.gateway.serve(self._listener.accept()[0])
        return client

    def get(self, host, port):
        return read_all(self.connect(get(host, port)))

    def run(self, *command, **options):
        """Run a real client to its end, with the variables that the sandbox would give it."""
        environment = {**os.environ, **proxy_variables(self.port), **options.pop("env", {})}
        running = True

        def accept():
            while (connection := self._listener.accept()[0]) and running:
                self.gateway.serve(connection)
            connection.close()

        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        try:
            return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=90, **options)
        finally:
            running = False
            socket.create_connection(("127.0.0.1", self.port)).close()
            thread.join()

    def close(self):
        for sock in (self._listener, *self._clients):
            sock.close()
        self.gateway.close()


def get(host, port, headers="Connection: close\r\n"):
    return f"GET http://{host}:{port}/ HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n".encode()


def socks_request(host, port, command=1):
    return b"\x05\x01\x00" + bytes([5, command, 0, 3, len(host)]) + host.encode() + port.to_bytes(2)


def read_all(sock):
    """Everything up to the end of the stream, with b"<reset>" added if it broke."""
    data = bytearray()
    try:
        while more := sock.recv(1 << 20):
            data += more
    except ConnectionResetError:
        data += b"<reset>"
    return bytes(data)


def read_until(sock, end):
    data = b""
    while not data.endswith(end):
        more = sock.recv(1)
        assert more, f"the stream ended after {data!r}"
        data += more
    return data


def echo(sock):
    while data := sock.recv(65536):
        sock.sendall(data)


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def proxy_threads():
    return [thread for thread in threading.enumerate() if thread.name == "turngate-proxy"]


def git(*arguments, cwd):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
    subprocess.run(["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True)


def publish_repository(folder):
    """Puts `r.git`, with one file on `main`, where a plain file server makes it clonable."""
    source = folder / "source"
    source.mkdir()
    (source / "file").write_text("content")
    git("init", "-b", "main", cwd=source)
    git("add", "file", cwd=source)
    git("commit", "-m", "First", cwd=source)
    git("clone", "--bare", "source", "r.git", cwd=folder)
    git("update-server-info", cwd=folder / "r.git")

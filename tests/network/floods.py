"""Run as a program: many clients at once at each limit of a proxy whose process is capped. Prints their statuses."""

import json
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.network.servers import Proxy, Server

CLIENTS = 64
MANY_FIELDS = b"a:b\r\n" * 25_000


def answer(sock, *_):
    data = b""
    while not data.endswith(b"\r\n0\r\n\r\n") and (more := sock.recv(65536)):
        data += more
    sock.sendall(b"HTTP/1.1 200 OK\r\n" + MANY_FIELDS * data.startswith(b"POST /many") + b"Content-Length: 0\r\n\r\n")


def status(client, request):
    with client:
        client.settimeout(60)
        with suppress(ConnectionError):
            client.sendall(request)
        return client.recv(12)[9:].decode()


def main():
    threading.stack_size(1 << 18)
    resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    port = Server(answer).port
    proxy = Proxy(f"127.0.0.1:{port}")
    head, end = (
        b"POST http://127.0.0.1:%d/ HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n" % port,
        b"\r\n0\r\n\r\n",
    )
    floods = {
        "endless head": head + b"a" * 1_000_000,
        "many fields": head + MANY_FIELDS + end,
        "longest head": head + b"a: %b\r\n" % (b"b" * 120) * 900 + end,
        "many trailers": head + b"\r\n0\r\n" + MANY_FIELDS + b"\r\n0\r\n\r\n",
        "endless chunk size": head + b"\r\n" + b"1" * 1_000_000,
        "many fields in the response": head.replace(b"/ ", b"/many ") + end,
        "afterwards": head + end,
    }
    statuses = {}
    with ThreadPoolExecutor(CLIENTS) as pool:
        for name, request in floods.items():
            clients = [proxy.connect() for _ in range(CLIENTS)]
            statuses[name] = sorted(set(pool.map(status, clients, [request] * CLIENTS)))
    print(json.dumps(statuses))


if __name__ == "__main__":
    main()

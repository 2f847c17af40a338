"""The host's servers that corpus scripts talk to."""

import socket
import struct
import threading

FAR, NAME = "11.0.0.1", "repo.test"
_SSL_OR_GSS_REQUEST = (80877103, 80877104)


def start_servers(folder, *, isolated):
    """Gives the variables that scripts find them by. They last as long as the process."""
    host = "0.0.0.0" if isolated else "127.0.0.1"
    web, database = (_serve(socket.create_server((host, 0)), talk) for talk in (_http, _postgres))
    for name, talk in (("web.sock", _http), (".s.PGSQL.5432", _postgres)):
        _serve(socket.create_server(f"{folder}/{name}", family=socket.AF_UNIX), talk)
    socket.create_server(f"{folder}/stale.sock", family=socket.AF_UNIX).close()
    _serve_datagrams(socket.AF_UNIX, f"{folder}/log.sock", lambda _: None)
    if isolated:
        _serve_datagrams(socket.AF_INET, ("127.0.0.1", 53), _dns)
    dead = socket.socket()
    dead.bind(("127.0.0.1", 0))
    ports = {"WEB": web[1], "DB": database[1], "DEAD": dead.getsockname()[1]}
    dead.detach()  # It stays bound, so that nothing else comes to listen there.
    return {"RUN": str(folder), "FAR": FAR, "NAME": NAME, **{name: str(port) for name, port in ports.items()}}


def _in_thread(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _serve(listener, talk):
    def converse(connection):
        with connection, connection.makefile("rwb", buffering=0) as stream:
            try:
                talk(stream)
            except OSError, struct.error:
                pass

    def accept():
        while True:
            _in_thread(converse, listener.accept()[0])

    _in_thread(accept)
    return listener.getsockname()


def _serve_datagrams(family, address, answer):
    server = socket.socket(family, socket.SOCK_DGRAM)
    server.bind(address)

    def receive():
        while True:
            message, sender = server.recvfrom(4096)
            if reply := answer(message):
                server.sendto(reply, sender)

    _in_thread(receive)


def _http(stream):
    request = stream.readline()
    while stream.readline().strip():
        pass
    body = b"" if b"info/refs" in request else b"ref: refs/heads/main\n" if b"HEAD " in request else b"{}"
    stream.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


def _postgres(stream):
    """Lets anyone in, and says that each query is done."""
    ready = b"Z\0\0\0\5I"
    while struct.unpack_from("!I", stream.read(struct.unpack("!I", stream.read(4))[0] - 4))[0] in _SSL_OR_GSS_REQUEST:
        stream.write(b"N")
    stream.write(b"R\0\0\0\x08\0\0\0\0" + ready)
    while stream.read(4096).startswith(b"Q"):
        stream.write(b"C\0\0\0\x07DO\0" + ready)


def _dns(query):
    """Every name has the one IPv4 address."""
    question = query[12 : query.index(0, 12) + 5]
    record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(FAR) if question[-4:-2] == b"\0\1" else b""
    return query[:2] + struct.pack("!5H", 0x8180, 1, bool(record), 0, 0) + question + record

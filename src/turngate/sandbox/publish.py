"""Lets the host's loopback reach a server in the sandbox, for as long as a command with that grant runs."""

import socket
import threading
from collections.abc import Callable, Sequence

from turngate.errors import SandboxError
from turngate.sandbox.proxy.link import Link, shut_down
from turngate.sandbox.proxy.relay import tunnel

SocketMaker = Callable[[int], socket.socket]
"""Makes a socket of the given family inside the sandbox's network."""


class PublishedPorts:
    def __init__(self, make_socket: SocketMaker) -> None:
        self._make_socket = make_socket
        self._lock = threading.Lock()
        self._ports: dict[int, _Port] = {}

    def hold(self, ports: Sequence[int]) -> Callable[[], None]:
        """Returns the function that lets go."""
        held: list[int] = []

        def let_go() -> None:
            with self._lock:
                while held:
                    port = self._ports[number := held.pop()]
                    port.holders -= 1
                    if not port.holders:
                        self._ports.pop(number).close()

        try:
            with self._lock:
                for number in ports:
                    if number not in self._ports:
                        self._ports[number] = _Port(number, self._make_socket)
                    self._ports[number].holders += 1
                    held.append(number)
        except OSError as error:
            let_go()
            raise SandboxError(f"port {number} cannot be published, so nothing was run: {error.strerror}") from None
        return let_go


class _Port:
    def __init__(self, number: int, make_socket: SocketMaker) -> None:
        self.holders = 0
        self._number = number
        self._make_socket = make_socket
        self._links: set[Link] = set()
        self._listener = socket.create_server(("127.0.0.1", number))
        self._listener.setblocking(True)
        self._acceptor = threading.Thread(target=self._accept, name="turngate-publish", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        shut_down(self._listener, socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for link in self._links.copy():
            link.interrupt()

    def _accept(self) -> None:
        while True:
            try:
                link = Link(self._listener.accept()[0])
            except ConnectionError:
                continue
            except OSError:
                return
            self._links.add(link)
            threading.Thread(target=self._relay, args=(link,), name="turngate-publish", daemon=True).start()

    def _relay(self, link: Link) -> None:
        reset = True
        try:
            # A server told to listen on `localhost` may have taken either address.
            for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
                link.adopt(inner := self._make_socket(family))
                if not inner.connect_ex((address, self._number)):
                    tunnel(link, inner)
                    reset = False
                    break
        except OSError, SandboxError:
            pass
        finally:
            link.close(reset=reset)
            self._links.discard(link)

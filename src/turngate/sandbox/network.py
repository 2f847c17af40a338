"""Joins one execution to the proxy. Loaded when a command first uses the network."""

import os
import select
import socket
import threading
from collections import deque
from collections.abc import Callable, Mapping

from turngate.policy import operations
from turngate.policy.denials import NetworkContext, Refusal
from turngate.policy.hosts import join_endpoint
from turngate.sandbox.interface import Confinement, Process
from turngate.sandbox.pipes import Waker
from turngate.sandbox.proxy.gateway import Gateway
from turngate.sandbox.proxy.names import NameTable
from turngate.sandbox.proxy.questions import HeldConnection, NetworkRefusal

_MOST_REFUSALS = 1000


class AttemptNetwork:
    """It has a thread of its own, so that a question about one host holds up no other."""

    def __init__(
        self,
        confinement: Confinement,
        process: Process,
        upstream: Mapping[str, str],
        names: NameTable,
        on_question: Callable[[], None] | None,
    ) -> None:
        self._on_question = on_question
        self._admits = process.admits
        self._questions: deque[HeldConnection] = deque()
        self._refusals: deque[Refusal] = deque(maxlen=_MOST_REFUSALS)
        self._asked: set[tuple[str, int]] = set()
        hosts = [target for target in confinement.connect if not target.startswith("/")]
        ask = self._hold if on_question else None
        self._gateway = Gateway(confinement.network, hosts, upstream, ask=ask, refused=self._refused, names=names)
        self._stop = Waker()
        self._listener, self._lookups = _borrowed(process.proxy_socket), _borrowed(process.lookup_socket)
        self._thread = threading.Thread(
            target=self._serve, args=(self._stop.open(),), name="turngate-proxy", daemon=True
        )
        self._thread.start()

    def next_question(self) -> HeldConnection | None:
        if not self._questions:
            return None
        held = self._questions.popleft()
        self._asked.add((held.host, held.port))
        return held

    def take_refusals(self) -> list[Refusal]:
        return [self._refusals.popleft() for _ in range(len(self._refusals))]

    def close(self) -> None:
        self._stop.wake()
        self._thread.join()
        self._gateway.close()
        self._stop.close()
        for borrowed in (self._listener, self._lookups):
            if borrowed:
                borrowed.close()

    def _serve(self, stop: int) -> None:
        poller = select.poll()
        for source in (self._listener, self._lookups, stop):
            if source is not None:
                poller.register(source, select.POLLIN)
        # What is waiting is served before stopping, or the cell's next command would inherit it.
        while (ready := {descriptor for descriptor, _ in poller.poll()}) != {stop}:
            if self._lookups and self._lookups.fileno() in ready:
                self._gateway.answer_lookup(self._lookups)
            if self._listener and self._listener.fileno() in ready:
                is_stuck = not self._accept(self._listener)
                if is_stuck and stop in ready:
                    return

    def _accept(self, listener: socket.socket) -> bool:
        try:
            connection, client = listener.accept()
        except OSError:  # Out of descriptors, most likely. Some will come back as connections end.
            threading.Event().wait(0.01)
            return False
        try:
            is_own = self._admits(listener.getsockname()[1], client)
        except OSError:  # One connection is refused, and the next are still served.
            is_own = False
        if is_own:
            connection.setblocking(True)
            self._gateway.serve(connection)
        else:
            connection.close()
        return True

    def _hold(self, held: HeldConnection) -> None:
        self._questions.append(held)
        if self._on_question:
            self._on_question()

    def _refused(self, refusal: NetworkRefusal) -> None:
        context = NetworkContext(refusal.host, refusal.port, refusal.protocol, refusal.address)
        answered = (refusal.host, refusal.port) in self._asked
        target = join_endpoint(refusal.host, refusal.port)
        self._refusals.append(
            Refusal(operations.PROXY, target, tuple(refusal.grant), context, refusal.reason, answered)
        )


def _borrowed(descriptor: int | None) -> socket.socket | None:
    if descriptor is None:
        return None
    borrowed = socket.socket(fileno=os.dup(descriptor))
    borrowed.setblocking(False)
    return borrowed

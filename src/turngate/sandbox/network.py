"""Joins one execution to the proxy. Loaded when a command first uses the network."""

import os
import socket
from collections import deque
from collections.abc import Callable, Mapping

from turngate.policy import operations
from turngate.policy.denials import NetworkContext, Refusal
from turngate.policy.hosts import join_endpoint
from turngate.sandbox.interface import Confinement
from turngate.sandbox.proxy.gateway import Gateway
from turngate.sandbox.proxy.names import NameTable
from turngate.sandbox.proxy.questions import HeldConnection, NetworkRefusal


class AttemptNetwork:
    def __init__(
        self, confinement: Confinement, upstream: Mapping[str, str], names: NameTable, wake: Callable[[], None] | None
    ) -> None:
        self._wake = wake
        self._questions: deque[HeldConnection] = deque()
        self._refusals: deque[Refusal] = deque()
        self._asked: set[tuple[str, int]] = set()
        hosts = [target for target in confinement.connect if not target.startswith("/")]
        ask = self._hold if wake else None
        self._gateway = Gateway(confinement.network, hosts, upstream, ask=ask, refused=self._refused, names=names)

    def accept(self, listener: int) -> None:
        with _borrowed(listener) as borrowed:
            try:
                connection = borrowed.accept()[0]
            except OSError:
                return
        connection.setblocking(True)
        self._gateway.serve(connection)

    def answer_lookup(self, descriptor: int) -> None:
        with _borrowed(descriptor) as borrowed:
            self._gateway.answer_lookup(borrowed)

    def next_question(self) -> HeldConnection | None:
        if not self._questions:
            return None
        held = self._questions.popleft()
        self._asked.add((held.host, held.port))
        return held

    def take_refusals(self) -> list[Refusal]:
        return [self._refusals.popleft() for _ in range(len(self._refusals))]

    def close(self) -> None:
        self._gateway.close()

    def _hold(self, held: HeldConnection) -> None:
        self._questions.append(held)
        if self._wake:
            self._wake()

    def _refused(self, refusal: NetworkRefusal) -> None:
        context = NetworkContext(refusal.host, refusal.port, refusal.protocol, refusal.address)
        answered = (refusal.host, refusal.port) in self._asked
        target = join_endpoint(refusal.host, refusal.port)
        self._refusals.append(
            Refusal(operations.PROXY, target, tuple(refusal.grant), context, refusal.reason, answered)
        )


def _borrowed(descriptor: int) -> socket.socket:
    borrowed = socket.socket(fileno=os.dup(descriptor))
    borrowed.setblocking(False)
    return borrowed

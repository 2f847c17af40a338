"""Applying one attempt's network policy: who may be reached, who has to wait for an answer, who is refused."""

import socket
import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple

from turngate.policy.hosts import (
    LOOPBACK,
    Verdict,
    is_address,
    join_endpoint,
    judge_address,
    judge_host,
    normal_host,
    split_endpoint,
)
from turngate.policy.profiles import NetworkPolicy
from turngate.sandbox.proxy.questions import HeldConnection, NetworkRefusal

MAX_QUESTIONS = 64
MAX_REFUSALS = 4096

_REASONS: dict[Verdict, str] = {
    "unlisted": "{host} is not on the list of allowed hosts",
    "local": "{subject} is a loopback or private address, which has to be listed or approved itself",
    "link_local": "{subject} is a link-local or metadata address, which only the configuration can allow",
    "denied": "{subject} is on the list of denied hosts",
}


class Destination(NamedTuple):
    host: str
    port: int
    protocol: str


class Admitted(NamedTuple):
    addresses: list[str]
    """Those that passed, in the resolver's order. Empty when the name does not resolve."""
    all_passed: bool


class Refused(Exception):
    def __init__(self, verdict: Verdict, refusal: NetworkRefusal) -> None:
        super().__init__(refusal.reason)
        self.verdict = verdict


class _Question:
    def __init__(self, refusal: NetworkRefusal) -> None:
        self.refusal = refusal
        self.answered = threading.Event()
        self.allowed = False


class Admission:
    def __init__(
        self,
        network: NetworkPolicy,
        granted: Iterable[str],
        ask: Callable[[HeldConnection], None] | None,
        refused: Callable[[NetworkRefusal], None],
    ) -> None:
        self._network = network
        self._ask = ask
        self._refused = refused
        self._lock = threading.Lock()
        self._granted: frozenset[str] = frozenset()  # Replaced, never changed, so reading it takes no lock.
        self._questions: dict[tuple[str, int, str | None], _Question] = {}
        self._report_lock = threading.RLock()
        self._reported: set[tuple[object, ...]] = set()
        self._reporting = True
        self._add_grants(granted)

    def admit_lookup(self, name: str, *, quietly: bool) -> bool:
        """Whether some port of a name is open. Never waits."""
        verdict = judge_host(self._network, self._granted, name, None)
        if verdict != "allowed" and not quietly:
            self._report(_refusal(verdict, Destination(name, 53, "dns"), None, None))
        return verdict == "allowed"

    def admit(self, destination: Destination, resolver: Callable[[str], list[str]]) -> Admitted:
        """Wait for whatever answers the destination needs. Raises Refused."""
        host, port, _ = destination
        verdict = judge_host(self._network, self._granted, host, port)
        if verdict != "allowed":
            shown = ("127.0.0.1" if host == "localhost" else host) if verdict in ("local", "link_local") else None
            self._get_approval(verdict, destination, shown)
        # Only now, because a query for a name carries that name out of the machine.
        addresses = _fixed_addresses(host) or resolver(host)
        verdicts = self._judge(destination, addresses)
        if verdicts and "allowed" not in verdicts.values():
            # The same choice whatever the resolver's order, so that parallel requests share their question.
            address = min(verdicts, key=lambda each: (verdicts[each] != "local", ":" in each, each))
            self._get_approval(verdicts[address], destination, address)
            verdicts = self._judge(destination, addresses)
        passed = [address for address in verdicts if verdicts[address] == "allowed"]
        return Admitted(passed, len(passed) == len(verdicts))

    def stop_asking(self) -> None:
        """Refuse what is held, and what would be held from now on."""
        with self._lock:
            self._ask = None
            questions = list(self._questions.values())
        for question in questions:
            self._answer(question, False)
            if not question.allowed:
                self._report(question.refusal)

    def stop_reporting(self) -> None:
        with self._report_lock:
            self._reporting = False

    def _judge(self, destination: Destination, addresses: list[str]) -> dict[str, Verdict]:
        host, port, _ = destination
        return {address: judge_address(self._network, self._granted, host, port, address) for address in addresses}

    def _get_approval(self, verdict: Verdict, destination: Destination, address: str | None) -> None:
        refusal = _refusal(verdict, destination, destination.port, address)
        question = self._question_about(refusal) if refusal.grant else None
        if question is not None:
            question.answered.wait()
            if question.allowed:
                return
        self._report(refusal)
        raise Refused(verdict, refusal)

    def _question_about(self, refusal: NetworkRefusal) -> _Question | None:
        host, port, protocol, address, grant, _ = refusal
        key = ("localhost", port, None) if host in LOOPBACK else (host, port, address)
        with self._lock:
            ask = self._ask
            if key in self._questions or ask is None or len(self._questions) >= MAX_QUESTIONS:
                return self._questions.get(key)
            question = self._questions[key] = _Question(refusal)
        try:
            ask(HeldConnection(host, port, protocol, address, list(grant), lambda allow: self._answer(question, allow)))
        except BaseException:
            self._answer(question, False)
            raise
        return question

    def _answer(self, question: _Question, allow: bool) -> None:
        with self._lock:
            if not question.answered.is_set():
                if allow:
                    self._add_grants(question.refusal.grant)
                question.allowed = allow
                question.answered.set()

    def _add_grants(self, endpoints: Iterable[str]) -> None:
        normal = set()
        for endpoint in endpoints:
            try:
                normal.add(join_endpoint(*split_endpoint(endpoint)))
            except ValueError:
                pass  # A pattern or a socket's path opens no host.
        self._granted |= normal

    def _report(self, refusal: NetworkRefusal) -> None:
        # The lock covers the call, so that no client hears of a refusal before the session has.
        with self._report_lock:
            if self._reporting and refusal[:4] not in self._reported and len(self._reported) < MAX_REFUSALS:
                self._reported.add(refusal[:4])
                self._refused(refusal)


def resolve(name: str) -> list[str]:
    """The addresses that the host's resolver gives for a name: none if it fails."""
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return [normal_host(str(entry[4][0]).partition("%")[0]) for entry in found]


def _fixed_addresses(host: str) -> list[str]:
    if host == "::1":
        return ["::1", "127.0.0.1"]
    if host in LOOPBACK or host.endswith(".localhost"):
        return ["127.0.0.1", "::1"]
    return [host] if is_address(host) else []


def _refusal(verdict: Verdict, destination: Destination, port: int | None, address: str | None) -> NetworkRefusal:
    host = destination.host
    distinct = address is not None and address != host and not (host in LOOPBACK and address in LOOPBACK)
    hosts = [host, address] if address and distinct else [host]
    grant = [join_endpoint(each, port) for each in hosts] if verdict in ("unlisted", "local") else []
    reason = _REASONS[verdict].format(
        host=host, subject=f"{host} resolves to {address}, and that" if distinct else host
    )
    return NetworkRefusal(*destination, address, grant, reason)

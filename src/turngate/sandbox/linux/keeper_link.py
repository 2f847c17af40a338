"""The host's line to a session's keeper, which is started on first need and again if it or its folder is lost."""

import os
import select
from _thread import allocate_lock
from typing import TYPE_CHECKING, Any

from turngate.errors import SandboxError
from turngate.sandbox.helper.channel import Channel
from turngate.sandbox.helper.launch import KEEPER, Helper, start_helper
from turngate.sandbox.linux.features import Lacking
from turngate.sandbox.watch import process_watcher

if TYPE_CHECKING:
    import socket


class Refused(SandboxError):
    """The helper is well, but could not do it."""


class KeeperLink:
    def __init__(self, session_folder: str, *, with_namespaces: bool) -> None:
        self.session_folder = session_folder
        self.with_namespaces = with_namespaces
        self._lock = allocate_lock()
        self._keeper: Helper | None = None
        self._closed = False

    def start(self) -> None:
        with self._lock:
            self._running_keeper()

    def ask(self, *request: object, descriptor: int | None = None) -> Any:
        with self._lock:
            keeper = self._running_keeper()
            try:
                return _exchange(keeper.channel, request, [] if descriptor is None else [descriptor])
            except Refused, Lacking:
                raise
            except BaseException:  # An answer may be on its way, and would be taken for the next one's.
                self._stop()
                raise

    def make_socket(self, family: int) -> socket.socket:
        """One that belongs to the session's network."""
        import socket

        ours, theirs = Channel.pair()
        try:
            if not self.ask("make_socket", int(family), descriptor=theirs.fileno()):
                raise SandboxError("the sandbox has no such network")
            return socket.socket(fileno=read_answer(ours)[1][0])
        finally:
            ours.close()
            theirs.close()

    def close(self, *, wait: bool) -> None:
        with self._lock:
            self._closed = True
            self._stop(wait=wait)

    def _running_keeper(self) -> Helper:
        if self._closed:
            raise SandboxError("the session is closed")
        if self._keeper:
            hung_up = select.poll()
            hung_up.register(self._keeper.channel.fileno(), select.POLLIN)
            if not hung_up.poll(0) and os.path.isdir(f"{self.session_folder}/memory"):
                return self._keeper
            self._stop()
        keeper = self._keeper = start_helper(KEEPER)
        try:
            inotify = process_watcher().descriptor
            _exchange(keeper.channel, (self.session_folder, self.with_namespaces), [inotify] if inotify >= 0 else [])
        except BaseException:
            self._stop()
            raise
        return keeper

    def _stop(self, *, wait: bool = True) -> None:
        if keeper := self._keeper:
            self._keeper = None
            keeper.stop(wait=wait)


def _exchange(channel: Channel, request: tuple[object, ...], descriptors: list[int]) -> Any:
    try:
        channel.send(request, descriptors)
    except ConnectionError:  # Reading says why: with the helper's last words, or that it has died.
        pass
    return read_answer(channel)[0]


def read_answer(channel: Channel) -> tuple[Any, tuple[int, ...]]:
    try:
        (kind, answer), descriptors = channel.receive()
    except EOFError:
        raise SandboxError("the sandbox's helper died while starting, so nothing was run") from None
    if kind == "lacks":
        raise Lacking(*answer)
    if kind == "error":
        raise Refused(f"the sandbox could not be built, so nothing was run: {answer}")
    return answer, descriptors

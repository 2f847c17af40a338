"""Notices when the host changes a path that a sandbox was built around.

One inotify instance serves the whole process, since a user has few. What it cannot watch is polled instead.
"""

import os
import select
import sys
from _struct import unpack_from
from _thread import RLock, start_new_thread
from collections.abc import Callable
from time import sleep
from typing import NoReturn

IN_MODIFY, IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE, IN_DELETE = 0x2, 0x40, 0x80, 0x100, 0x200
IN_OVERFLOW, IN_IGNORED, IN_DONT_FOLLOW, IN_MASK_ADD, IN_ISDIR = 0x4000, 0x8000, 0x2000000, 0x20000000, 0x40000000
NAME_EVENTS = IN_MOVED_FROM | IN_MOVED_TO | IN_CREATE | IN_DELETE

_POLL_SECONDS = 0.1
# A build makes thousands of events that concern nobody. Taking them in batches keeps this thread off its CPU.
_PAUSE_BETWEEN_BATCHES = 0.002


class Subscriber:
    """Something that depends on the disk. Its methods run under the watcher's lock."""

    def __init__(self) -> None:
        self.watcher = process_watcher()
        self.stale = False
        self.on_stale: Callable[[], None] | None = None
        """Called soon after it goes stale, on the watcher's thread and with no lock held."""
        self.watches: set[int] = set()
        self.polled: dict[str, tuple[bool, object]] = {}

    def notice(self, watch: int, mask: int, name: str) -> None:
        raise NotImplementedError

    def go_stale(self) -> None:
        if not self.stale:
            self.stale = True
            self.watcher.announce(self)

    def poll_instead(self, path: str, *, content: bool) -> None:
        self.polled[path] = (content, _stamp(path, content))
        self.watcher.start_polling(self)

    def check_polled(self) -> None:
        if any(_stamp(path, content) != stamp for path, (content, stamp) in self.polled.items()):
            self.go_stale()

    def close(self) -> None:
        self.watcher.forget(self)


class Watcher:
    def __init__(self) -> None:
        self.lock = RLock()
        self._subscribers: dict[int, set[Subscriber]] = {}
        self._polling: set[Subscriber] = set()
        self._announced: list[Subscriber] = []
        self._wake_up, self._wake = os.pipe()
        self._ready = select.poll()
        self.descriptor = -1
        if sys.platform == "linux":
            from turngate.sandbox.linux.kernel import libc

            self._libc = libc
            self.descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self.descriptor >= 0:
            self._ready.register(self.descriptor, select.POLLIN)
        start_new_thread(self._run, ())

    def watch(self, subscriber: Subscriber, path: str, events: int) -> int | None:
        """None if it cannot be watched. Watch before looking, so that no change falls between the two."""
        if self.descriptor < 0:
            return None
        watch: int = self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), events | IN_MASK_ADD)
        if watch < 0:
            return None
        self._subscribers.setdefault(watch, set()).add(subscriber)
        subscriber.watches.add(watch)
        return watch

    def start_polling(self, subscriber: Subscriber) -> None:
        if not self._polling:
            os.write(self._wake, b".")
        self._polling.add(subscriber)

    def forget(self, subscriber: Subscriber) -> None:
        with self.lock:
            self._polling.discard(subscriber)
            for watch in subscriber.watches:
                if others := self._subscribers.get(watch):
                    others.discard(subscriber)
                    if not others:
                        del self._subscribers[watch]
                        self._libc.inotify_rm_watch(self.descriptor, watch)
            subscriber.watches = set()

    def announce(self, subscriber: Subscriber) -> None:
        if not self._announced:
            os.write(self._wake, b".")
        self._announced.append(subscriber)

    def catch_up(self) -> None:
        """After this, whatever had changed before it has been noticed, polled paths aside."""
        with self.lock:
            while self._ready.poll(0):
                self._dispatch(os.read(self.descriptor, 1 << 16))

    def _dispatch(self, events: bytes) -> None:
        offset = 0
        while offset < len(events):
            watch, mask, _, size = unpack_from("iIII", events, offset)
            name = os.fsdecode(events[offset + 16 : offset + 16 + size].rstrip(b"\0"))
            offset += 16 + size
            if mask & IN_OVERFLOW:
                for subscriber in set().union(*self._subscribers.values()):
                    subscriber.go_stale()
            for subscriber in tuple(self._subscribers.get(watch, ())):
                subscriber.notice(watch, mask, name)
            if mask & IN_IGNORED:
                for subscriber in self._subscribers.pop(watch, ()):
                    subscriber.watches.discard(watch)

    def _run(self) -> None:
        poller = select.poll()
        for descriptor in (self._wake_up, self.descriptor):
            if descriptor >= 0:
                poller.register(descriptor, select.POLLIN)
        while True:
            ready = dict(poller.poll(_POLL_SECONDS * 1000 if self._polling else None))
            if self._wake_up in ready:
                os.read(self._wake_up, 4096)
            with self.lock:
                self.catch_up()
                for subscriber in tuple(self._polling):
                    if subscriber.on_stale and not subscriber.stale:
                        subscriber.check_polled()
                announced, self._announced = self._announced, []
            for subscriber in announced:
                if on_stale := subscriber.on_stale:
                    on_stale()
            sleep(_PAUSE_BETWEEN_BATCHES)


_watchers: dict[int, Watcher] = {}
_creating = RLock()


def process_watcher() -> Watcher:
    """By process id, because a fork has the descriptor but not the thread, and would steal its parent's events."""
    with _creating:
        if (pid := os.getpid()) not in _watchers:
            _watchers[pid] = Watcher()
        return _watchers[pid]


def exit_without_waiting(status: int) -> NoReturn:
    """Whoever closes an inotify instance last waits some 10 ms, so leave that to a thread of the kernel.

    That frees a socket that is held only by a message to itself, and with it what else that message carries.
    """
    if (watcher := _watchers.get(os.getpid())) and watcher.descriptor >= 0:
        from turngate.sandbox.helper.channel import Channel

        try:
            sender, receiver = Channel.pair()
            sender.send((), [watcher.descriptor, receiver.fileno()])
        except OSError:  # It only saves time.
            pass
    os._exit(status)


def _stamp(path: str, content: bool) -> object:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    # A folder's times change with every name in it. A file's tell it from another that took over its inode.
    return (status.st_dev, status.st_ino, status.st_ctime_ns if content or not os.path.isdir(path) else None)

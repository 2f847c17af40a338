"""The listener's handlers for calls that only ask about a path. A cell is shown them only when it has a reason."""

import errno
import os

from turngate.policy.access import WRITE, is_among_devices
from turngate.sandbox.linux.delegate import Delegate
from turngate.sandbox.linux.file_guard import WRITABLE_MOUNTS, FileGuard
from turngate.sandbox.linux.kernel import AT_FDCWD
from turngate.sandbox.linux.witness import Witness


class LookCalls:
    def __init__(self, witness: Witness, guard: FileGuard, delegate: Delegate, *, sees_reads: bool) -> None:
        self._caller = witness.caller
        self._guard = guard
        self._delegate = delegate
        witness.handlers |= {
            "access": lambda path, mode, *_: self.check_access(AT_FDCWD, path, mode),
            "faccessat": self.check_access,
            "faccessat2": self.check_access,
        }
        if sees_reads:
            witness.handlers |= dict.fromkeys(("newfstatat", "statx"), self.look)
            witness.handlers |= dict.fromkeys(("stat", "lstat"), lambda path, *_: self.look(AT_FDCWD, path))
            witness.handlers["chdir"] = lambda path, *_: self.look(AT_FDCWD, path, tail=b"/.")

    def look(self, folder: int, address: int, *_: int, tail: bytes = b"") -> None:
        """`cp` and `tar` look before they open, and give up at a hidden folder."""
        if address and (raw := self._caller.string(address)):
            try:
                os.lstat(self._caller.whole(folder, raw) + tail)
            except OSError as error:
                if error.errno == errno.EACCES:
                    self._guard.judge_read(self._caller.resolve(folder, raw, follow=True))

    def check_access(self, folder: int, address: int, mode: int, *_: int) -> int | None:
        """Programs that ask before they write must not hear "read-only" of what the listener would write for them."""
        if not mode & os.W_OK:
            self.look(folder, address)
            return None
        if not (raw := self._caller.string(address)):
            return None
        path = self._caller.resolve(folder, raw, follow=True)
        if not path.startswith("/") or self._guard.mounted.access(path) in WRITABLE_MOUNTS:
            return None
        if self._guard.table.access(path) != WRITE or is_among_devices(path):
            return None
        self._delegate.change(path, "faccessat", mode, with_folder=True)
        return 0

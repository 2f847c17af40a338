"""The seccomp listener. It notes what the policy refuses, and lets the call go on for the kernel to refuse.

A call's arguments can change after they were read, so going on never *allows* anything: what the mounts and
Landlock would refuse and the policy allows is done by the listener itself, from its own copy of the arguments.
"""

from __future__ import annotations

import errno
import os
from _struct import Struct
from _thread import start_new_thread
from fcntl import ioctl

from turngate.policy.paths import parent
from turngate.sandbox.linux.abi import CALLS
from turngate.sandbox.linux.caller import Caller

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Arguments = tuple[int, ...]
    Handler = Callable[..., "int | None"]
    """Gives None to let the call go on, and else what it returns, or ANSWERED. An OSError is the call's error."""

ANSWERED = -1

_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CONTINUE, _WAKE_ON_SAME_CPU = 1, 1
_NOTICE, _RESPONSE, _NEW_DESCRIPTOR = Struct("QI4xi12x6Q"), Struct("QqiI"), Struct("QIIII")
_MOST_REFUSALS, _MOST_IN_ONE_FOLDER = 20_000, 2_000


class Notes:
    """The refusals of the running command, each once."""

    def __init__(self) -> None:
        self._refusals: dict[tuple[str, str], str | None] = {}
        self._in_folder: dict[str, int] = {}

    def add(self, operation: str, target: str, *, unless_there: str | None = None) -> None:
        """`unless_there` is a path that, if it exists in the end, shows that the program found another way."""
        if (operation, target) in self._refusals:
            return
        # A flood in one place must not crowd out a single refusal elsewhere.
        folder = parent(target)
        if len(self._refusals) >= _MOST_REFUSALS:
            folder = "/".join(target.split("/")[:4])
        crowd = self._in_folder[folder] = self._in_folder.get(folder, 0) + 1
        room = _MOST_IN_ONE_FOLDER if len(self._refusals) < _MOST_REFUSALS else 1
        if crowd <= room and len(self._refusals) < 2 * _MOST_REFUSALS:
            self._refusals[operation, target] = unless_there

    def withdraw(self, operation: str, ending: str) -> None:
        for key in [key for key in self._refusals if key[0] == operation and key[1].endswith(ending)]:
            self._refusals.pop(key, None)

    def take(self) -> list[tuple[str, str]]:
        if not self._refusals:
            return []
        refusals, self._refusals, self._in_folder = self._refusals, {}, {}
        return [key for key, path in refusals.copy().items() if not (path and os.path.lexists(path))]


class Witness:
    def __init__(self) -> None:
        self.caller = Caller()
        self.notes = Notes()
        self.handlers: dict[str, Handler] = {}
        self.listener = -1
        self.call_id = 0

    def serve(self) -> None:
        listener, caller = self.listener, self.caller
        handlers = {CALLS[name]: handler for name, handler in self.handlers.items() if name in CALLS}
        blank, unpack, pack = bytes(_NOTICE.size), _NOTICE.unpack, _RESPONSE.pack
        try:
            ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CPU)
        except OSError:  # Before Linux 6.6. It only saves time.
            pass
        while True:
            try:
                call_id, caller.pid, number, a, b, c, d, e, f = unpack(ioctl(listener, _RECEIVE, blank))
            except (FileNotFoundError, InterruptedError):  # The caller was killed first.
                continue
            self.call_id = call_id
            try:
                result = handlers[number](a, b, c, d, e, f)
                if result is None:
                    ioctl(listener, _SEND, pack(call_id, 0, 0, _CONTINUE))
                elif result != ANSWERED:
                    self.answer(call_id, result)
            except OSError as error:
                self.answer(call_id, error=error.errno or errno.EPERM)
            except Exception:  # Arguments that make no sense. Refusing is safe, and dying would end the command.
                self.answer(call_id, error=errno.EINVAL)

    def answer(self, call_id: int, result: int = 0, error: int = 0) -> None:
        try:
            ioctl(self.listener, _SEND, _RESPONSE.pack(call_id, result, -error, 0))
        except FileNotFoundError:
            pass

    def answer_later(self, act: Callable[[], int], *to_close: int, descriptor_flags: int | None = None) -> int:
        """For what can block as long as its peer likes. With `descriptor_flags`, the result is a file to hand over."""
        call_id = self.call_id

        def run() -> None:
            try:
                try:
                    result = act()
                finally:
                    for descriptor in to_close:
                        os.close(descriptor)
                if descriptor_flags is None:
                    self.answer(call_id, result)
                else:
                    self._hand_over(call_id, result, bool(descriptor_flags & os.O_CLOEXEC))
            except OSError as error:
                self.answer(call_id, error=error.errno or errno.EPERM)
            except Exception:  # Or the caller would wait for ever.
                self.answer(call_id, error=errno.EINVAL)

        try:
            start_new_thread(run, ())
        except RuntimeError:  # The cell is at its cap. Were this thread to block instead, nothing could end it.
            for descriptor in to_close:
                os.close(descriptor)
            raise OSError(errno.EAGAIN, "no thread can be started") from None
        return ANSWERED

    def answer_with_descriptor(self, descriptor: int, *, close_on_exec: bool) -> int:
        """Takes the descriptor over."""
        self._hand_over(self.call_id, descriptor, close_on_exec)
        return ANSWERED

    def give_descriptor(self, descriptor: int, *, close_on_exec: bool) -> int:
        """Gives the number that the caller has it by."""
        return self._add(self.call_id, descriptor, close_on_exec)

    def _hand_over(self, call_id: int, descriptor: int, close_on_exec: bool) -> None:
        # Closed here before the caller goes on: it may run the file at once, which a writer would make "busy".
        try:
            number = self._add(call_id, descriptor, close_on_exec)
        finally:
            os.close(descriptor)
        self.answer(call_id, number)

    def _add(self, call_id: int, descriptor: int, close_on_exec: bool) -> int:
        request = bytearray(_NEW_DESCRIPTOR.pack(call_id, 0, descriptor, 0, os.O_CLOEXEC * close_on_exec))
        number: int = ioctl(self.listener, _ADD_DESCRIPTOR, request)
        return number

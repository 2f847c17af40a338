"""The seccomp listener. It notes what the policy refuses, and lets the call go on for the kernel to refuse.

A call's arguments can change after they were read, so going on never *allows* anything: what the mounts and
Landlock would refuse and the policy allows is done by the listener itself, from its own copy of the arguments.
"""

import errno
import os
from _struct import Struct
from _thread import start_new_thread
from fcntl import ioctl
from sys import byteorder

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

_RECEIVE, _SEND, _IS_VALID, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103, 0x40082104
_CONTINUE, _WAKE_ON_SAME_CPU, _AS_THE_ANSWER = 1, 1, 2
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
        # `ioctl` takes twice as long over `bytes`, which it first tries to write to.
        notice, go_on = bytearray(blank := bytes(_NOTICE.size)), bytearray(_RESPONSE.pack(0, 0, 0, _CONTINUE))
        wipe, go_on_words, unpack = memoryview(notice), memoryview(go_on).cast("Q"), _NOTICE.unpack
        try:
            ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CPU)
        except OSError:  # Before Linux 6.6. It only saves time.
            pass
        while True:
            wipe[:] = blank
            try:
                ioctl(listener, _RECEIVE, notice)
            except FileNotFoundError, InterruptedError:  # The caller was killed first.
                continue
            call_id, caller.pid, number, a, b, c, d, e, f = unpack(notice)
            self.call_id = go_on_words[0] = call_id
            try:
                result = handlers[number](a, b, c, d, e, f)
                if result is None:
                    ioctl(listener, _SEND, go_on)
                elif result != ANSWERED:
                    self.answer(call_id, result)
            except OSError as error:
                self.answer(call_id, error=error.errno or errno.EPERM)
            except Exception:  # Arguments that make no sense. Refusing is safe, and dying would end the command.
                self.answer(call_id, error=errno.EINVAL)

    def check_still_waiting(self) -> None:
        """If the caller has died, its id may be another process's by now, and so may all that was read by it."""
        ioctl(self.listener, _IS_VALID, bytearray(self.call_id.to_bytes(8, byteorder)))

    def answer(self, call_id: int, result: int = 0, error: int = 0) -> None:
        try:
            ioctl(self.listener, _SEND, bytearray(_RESPONSE.pack(call_id, result, -error, 0)))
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
                    self._hand_over(call_id, result, bool(descriptor_flags & os.O_CLOEXEC), close_first=True)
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

    def answer_with_descriptor(self, descriptor: int, *, close_on_exec: bool, close_first: bool = True) -> int:
        """Takes the descriptor over.

        `close_first` costs a second round trip. Without it the caller can go on while the file is still open here,
        and a program that is open to write cannot be run.
        """
        self._hand_over(self.call_id, descriptor, close_on_exec, close_first=close_first)
        return ANSWERED

    def give_descriptor(self, descriptor: int, *, close_on_exec: bool) -> int:
        """Gives the number that the caller has it by."""
        return self._add(self.call_id, descriptor, close_on_exec)

    def _hand_over(self, call_id: int, descriptor: int, close_on_exec: bool, *, close_first: bool) -> None:
        try:
            number = self._add(call_id, descriptor, close_on_exec, 0 if close_first else _AS_THE_ANSWER)
        finally:
            os.close(descriptor)
        if close_first:
            self.answer(call_id, number)

    def _add(self, call_id: int, descriptor: int, close_on_exec: bool, flags: int = 0) -> int:
        request = bytearray(_NEW_DESCRIPTOR.pack(call_id, flags, descriptor, 0, os.O_CLOEXEC * close_on_exec))
        number: int = ioctl(self.listener, _ADD_DESCRIPTOR, request)
        return number

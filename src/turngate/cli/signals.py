"""Passes this process's signals on to a command, which has a session of its own and would not get them."""

import os
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

_SECONDS_TO_OBEY = 3.0
_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_OTHERS = (signal.SIGUSR1, signal.SIGUSR2)


class Forwarder:
    """A command that outlasts the signal by a few seconds, or gets a second one, is ended by force."""

    def __init__(
        self,
        send: Callable[[int], object],
        end: Callable[[], None],
        while_suspended: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`send` returns False if no command is running. Then none must start, so `end` is called at once."""
        self.received: int | None = None
        self._interruptible = False
        """While true, the signal raises KeyboardInterrupt instead, so as to leave a prompt."""
        self._send = send
        self._end = end
        self._while_suspended = while_suspended
        handlers = {
            **dict.fromkeys(_ENDING, self._pass_on),
            **dict.fromkeys(_OTHERS, lambda number, _: send(number)),
            signal.SIGTSTP: self._suspend,
        }
        for number, handler in handlers.items():
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, handler)
        signal.signal(signal.SIGALRM, lambda *_: end())

    def unless_signalled[T](self, wait: Callable[[], T], instead: T) -> T:
        """What `wait` gives, such as the answer to a question. A signal before or during it gives `instead`."""
        try:
            self._interruptible = True
            return instead if self.received else wait()
        except KeyboardInterrupt:
            return instead
        finally:
            self._interruptible = False

    def lose_reader(self) -> None:
        """The command writes to a pipe of turngate's, so it would never get the error that ends a writer."""
        if not self.received:
            self._pass_on(signal.SIGPIPE, None)

    def _pass_on(self, number: int, _: object) -> None:
        again, self.received = self.received, number
        if self._interruptible:
            self._interruptible = False
            raise KeyboardInterrupt
        if again or self._send(number) is False:
            self._end()
        else:
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_OBEY)

    def _suspend(self, *_: object) -> None:
        self._send(signal.SIGSTOP)
        # By the same signal, which the kernel drops where there is no shell that could continue this process.
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        try:
            with self._while_suspended():
                os.kill(os.getpid(), signal.SIGTSTP)
        finally:
            signal.signal(signal.SIGTSTP, self._suspend)
            self._send(signal.SIGCONT)

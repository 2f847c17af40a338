"""Passes this process's signals on to a command, which has a session of its own and would not get them."""

import os
import signal
from collections.abc import Callable

_SECONDS_TO_OBEY = 3.0
_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class Forwarder:
    """A command that outlasts the signal by a few seconds, or gets a second one, is ended by force."""

    def __init__(self, send: Callable[[int], None], end: Callable[[], None]) -> None:
        self.received: int | None = None
        self.interruptible = False
        """While true, the signal raises KeyboardInterrupt instead, so as to leave a prompt."""
        self._send = send
        self._end = end
        for number in _ENDING:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._pass_on)
        signal.signal(signal.SIGALRM, lambda *_: end())
        signal.signal(signal.SIGTSTP, self._suspend)

    def _pass_on(self, number: int, _: object) -> None:
        again, self.received = self.received, number
        if self.interruptible:
            raise KeyboardInterrupt
        if again:
            self._end()
        else:
            self._send(number)
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_OBEY)

    def _suspend(self, *_: object) -> None:
        self._send(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        self._send(signal.SIGCONT)

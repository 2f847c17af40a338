"""A process that stands for the agent's program: it opens contenders and times their calls as the harness asks."""

import json
import os
from contextlib import ExitStack
from functools import partial

from benchmarks.harness.contenders import OPENERS


class Host:
    def __init__(self, stack):
        self._stack = stack
        self._openers, self._runners = {}, {}

    def grow(self, size):
        self._ballast = b"x" * size

    def open(self, name, workspace, options):
        self._openers[name] = partial(OPENERS[name], workspace, self._stack, **options)
        self._runners[name] = [self._openers[name]()]

    def repeat(self, name, argv, count):
        return [self._runners[name][0](argv) for _ in range(count)]

    def together(self, name, first, second):
        """turngate's two calls share a session. A peer that blocks on a call gets a second instance."""
        from concurrent.futures import ThreadPoolExecutor

        runners = self._runners[name]
        if together := getattr(runners[0], "together", None):
            return together(first, second)
        if len(runners) == 1:
            runners.append(runners[0] if name == "turngate" else self._openers[name]())
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(lambda run, argv: run(argv), runners, (first, second)))

    def pid(self):
        return os.getpid()


def main():
    # No command may inherit the harness's requests as its input.
    with os.fdopen(os.dup(0)) as requests, ExitStack() as stack:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        host = Host(stack)
        for request in map(json.loads, requests):
            try:
                reply = {"result": getattr(host, request["method"])(*request["params"])}
            except Exception as error:
                reply = {"error": repr(error)}
            print(json.dumps({"id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()

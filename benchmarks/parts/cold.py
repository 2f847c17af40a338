"""/bin/true from each command line, with nothing running beforehand."""

import time
from contextlib import ExitStack
from functools import partial

from benchmarks.harness.contenders import available
from benchmarks.harness.entrants import TRUE, enter_each
from benchmarks.harness.report import Target, milliseconds, ratio, table
from benchmarks.harness.timing import medians, take_turns

REFERENCE, LAUNCHER = "Codex, native", "Codex, npm launcher"
NAMES = ("turngate sandbox", "turngate run", REFERENCE, LAUNCHER, "srt, command line")
ROUNDS = 30


def after_a_pause(entrant):
    time.sleep(0.02)  # The last command's helpers may still be exiting.
    return entrant.seconds(TRUE)


def measure(workspace):
    with ExitStack() as stack:
        entrants = enter_each(stack, available(NAMES), workspace)
        return medians(take_turns({name: partial(after_a_pause, each) for name, each in entrants.items()}, ROUNDS))


def show(figures):
    references = [name for name in (REFERENCE, LAUNCHER) if name in figures]
    rows = [
        (name, milliseconds(seconds), *(f"{ratio(figures, name, reference):.2f}x" for reference in references))
        for name, seconds in figures.items()
    ]
    return table(("", "Time", *(f"Against {reference}" for reference in references)), rows)


def targets(figures):
    for name, bound in ("turngate sandbox", 1.5), ("turngate run", 2.5):
        yield Target(f"Cold `{name}`: time against native `codex sandbox`", ratio(figures, name, REFERENCE), bound)

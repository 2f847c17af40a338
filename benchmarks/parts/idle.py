"""The memory of a session's helper processes between calls."""

import time
from contextlib import ExitStack

from benchmarks.harness.entrants import TRUE, enter_each
from benchmarks.harness.memory import descendants, total_bytes
from benchmarks.harness.report import Target, table

ONE_AT_A_TIME = "after 1,000 calls"


def helpers(entrant):
    time.sleep(1)
    pids = descendants(entrant.pid())
    if not pids:
        raise RuntimeError("found no helper processes to measure")
    return {"processes": len(pids), **{name: total_bytes(pids, name) / 1e6 for name in ("Pss", "Rss")}}


def measure(workspace):
    with ExitStack() as stack:
        entrant = enter_each(stack, ["turngate"], workspace)["turngate"]
        entrant.seconds(TRUE, 1000)
        figures = {ONE_AT_A_TIME: helpers(entrant)}
        entrant.seconds_together(["sleep", "0.2"], ["sleep", "0.2"])
        return figures | {"after two calls at once": helpers(entrant)}


def show(figures):
    rows = [
        (when, each["processes"], f"{each['Pss']:.1f} MB", f"{each['Rss']:.1f} MB") for when, each in figures.items()
    ]
    return table(("Idle", "Helper processes", "Proportional set size", "Sum of resident sizes"), rows)


def targets(figures):
    yield Target("An idle session's helpers", figures[ONE_AT_A_TIME]["Pss"], 30, " MB")

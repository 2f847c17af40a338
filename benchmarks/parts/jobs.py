"""Whole jobs on real inputs, against the same job with no sandbox."""

import math
import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import ExitStack
from functools import partial
from itertools import count, islice
from operator import truediv
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.harness.contenders import available
from benchmarks.harness.entrants import NO_NAMESPACES, enter_each, enter_without_namespaces
from benchmarks.harness.report import Target, milliseconds, table
from benchmarks.harness.supplies import PACKAGES_TO_INSTALL, WHEELS, source
from benchmarks.harness.timing import take_turns

FILES = 10_000
PEERS = ("nono-py", "sandlock", "Codex", "srt")
ROUNDS_FOR_ALL = 3
OUTPUTS = ("first", "second")
PAUSE = ["sleep", "0.02"]


class Job(NamedTuple):
    script: str
    """Its last line of output is the same on every good run. `$1` is a name for what it makes."""
    bound: float
    rounds: int
    """For turngate and bare, whose ratio has a target."""
    twice: bool = False
    with_peers: bool = True


COMPILE = "gcc -O2 -shared -fPIC -Ibrotli/c/include brotli/c/common/*.c brotli/c/dec/[bhs]*.c -o $1; wc -c <$1; rm $1"
PYTEST = "cd click; PYTHONPATH=src python -m pytest -q --basetemp=../$1 tests/test_[a-o]*.py | grep -o '[0-9]* passed'"
COPY = "cp -r tree $1; find $1 -type f | wc -l; rm -r $1"
INSTALL = (
    f"install -q --no-index --find-links wheels --target $1 {' '.join(PACKAGES_TO_INSTALL)}; ls $1 | wc -l; rm -r $1"
)
JOBS = {
    "compile": Job(COMPILE, 1.05, 21),
    "search": Job("grep -rIl 'def __enter__' tree | wc -l", 1.05, 61),
    "pytest": Job(PYTEST, 1.05, 13),
    "copy and remove": Job(COPY, 1.5, 7),
    "pip install": Job(f"python -m pip --disable-pip-version-check {INSTALL}", 1.5, 3),
    "uv install": Job(f"uv --offline --cache-dir uv-cache pip {INSTALL}", 1.5, 21),
    "uv install, cache in home": Job(f"uv --offline pip {INSTALL}", 1.5, 7, with_peers=False),
    "two compiles at once": Job(COMPILE, 1.05, 7, twice=True),
    "two copies at once": Job(COPY, 1.5, 3, twice=True),
}


def standard_library():
    """Its files, over again if it has too few, each with a place in the copy."""
    top = Path(sysconfig.get_path("stdlib"))
    files = sorted(file for file in top.rglob("*") if "site-packages" not in file.parts and file.is_file())
    return ((file, Path(str(copy), file.relative_to(top))) for copy in count() for file in files)


def lay_out_inputs(workspace):
    for file, place in islice(standard_library(), FILES):
        (workspace / "tree" / place.parent).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, workspace / "tree" / place)
    for name, folder in {"brotli": source("brotli"), "click": source("click"), "wheels": WHEELS}.items():
        shutil.copytree(folder, workspace / name)
    os.sync()


def command(job, output):
    return ["bash", "-euo", "pipefail", "-c", job.script, "bash", output]


def seconds(entrant, job, expected, workspace):
    """Infinite if a peer fails at the job."""
    try:
        # Not timed: some peers put placeholders in the workspace, after which turngate builds its sandbox again.
        entrant.seconds_together(PAUSE, PAUSE)
        if job.twice:
            return entrant.seconds_together(*(command(job, output) for output in OUTPUTS), expected)
        return entrant.seconds(command(job, OUTPUTS[0]), expected=expected)
    except RuntimeError as error:
        if entrant.name not in PEERS:
            raise
        print(error, file=sys.stderr)
        subprocess.run(["rm", "-rf", *OUTPUTS], cwd=workspace, check=True)
        return math.inf


def compare(entrants, job, workspace):
    code, output = entrants["bare"].run(command(job, OUTPUTS[0]))  # This also fills the caches.
    if code != 0:
        raise RuntimeError(f"{job.script} fails with no sandbox: {output}")
    entrants = {name: each for name, each in entrants.items() if job.with_peers or name not in PEERS}
    turns = {name: partial(seconds, each, job, output.splitlines()[-1], workspace) for name, each in entrants.items()}
    samples = take_turns(turns, ROUNDS_FOR_ALL)
    further = take_turns({name: turns[name] for name in ("bare", "turngate")}, job.rounds - ROUNDS_FOR_ALL)
    for name, times in further.items():
        samples[name] += times
    bare = samples.pop("bare")
    ratios = {name: median(map(truediv, times, bare, strict=False)) for name, times in samples.items()}
    return {
        "bare": median(bare),
        "ratios": {name: ratio if ratio < math.inf else None for name, ratio in ratios.items()},
    }


def measure(workspace):
    lay_out_inputs(workspace)
    with ExitStack() as stack:
        entrants = enter_each(stack, ["bare", "turngate"], workspace)
        entrants[NO_NAMESPACES] = enter_without_namespaces(stack, workspace)
        entrants |= enter_each(stack, available(PEERS), workspace)
        figures = {}
        for name, job in JOBS.items():
            print(f"{name} ...", file=sys.stderr)
            figures[name] = compare(entrants, job, workspace)
        return figures


def show(figures):
    def cell(ratios, name):
        return "" if name not in ratios else f"{ratios[name]:.2f}x" if ratios[name] else "failed"

    names = dict.fromkeys(name for each in figures.values() for name in each["ratios"])
    rows = [
        (job, milliseconds(each["bare"]), *(cell(each["ratios"], name) for name in names))
        for job, each in figures.items()
    ]
    return table(("Job", "Bare", *names), rows)


def targets(figures):
    for name, each in figures.items():
        yield Target(f"Job, {name}: time against bare", each["ratios"]["turngate"], JOBS[name].bound)

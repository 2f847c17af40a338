"""Patches in a warm session, against Codex's `apply_patch`: `python benchmarks/patch.py [PATH_TO_CODEX_BINARY]`.

Give the native binary: the `codex` that npm puts on PATH is a script that starts it.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from turngate import Session


def prepare(folder, files, lines, hunks):
    """A patch that changes lines spread evenly over each file, and one that changes them back."""
    text = [f"line {number:>44}" for number in range(lines)]
    for number in range(files):
        (folder / f"f{number}").write_text("\n".join(text) + "\n")
    places = range(lines // hunks - 1, lines, lines // hunks)
    there = "".join(f"@@\n {text[at - 1]}\n-{text[at]}\n+changed\n" for at in places)
    back = "".join(f"@@\n {text[at - 1]}\n-changed\n+{text[at]}\n" for at in places)
    return [
        "*** Begin Patch\n" + "".join(f"*** Update File: f{n}\n{body}" for n in range(files)) + "*** End Patch\n"
        for body in (there, back)
    ]


def milliseconds(apply, patches):
    started = time.perf_counter()
    for patch in patches:
        apply(patch)
    return (time.perf_counter() - started) * 1000 / len(patches)


def with_turngate(session, patch):
    assert session.apply_patch(patch).status == "completed"


def with_codex(binary, folder, patch):
    subprocess.run(
        ["apply_patch"], executable=binary, input=patch.encode(), cwd=folder, capture_output=True, check=True
    )


def main():
    jobs = {
        "1 small file": (1, 100, 1, 30),
        "100 files": (100, 100, 1, 3),
        "1,000 files": (1000, 100, 1, 3),
        "5 MB, 100 hunks": (1, 100_000, 100, 3),
        "25 MB, 500 hunks": (1, 500_000, 500, 3),
        "50 MB, 1,000 hunks": (1, 1_000_000, 1000, 3),
        "100 MB, 2,000 hunks": (1, 2_000_000, 2000, 1),
    }
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Session(folder) as session:
        runners = [partial(with_turngate, session)]
        runners += [partial(with_codex, os.path.abspath(binary), folder) for binary in sys.argv[1:2]]
        for name, (*shape, rounds) in jobs.items():
            patches = prepare(Path(folder), *shape)
            times = [[milliseconds(runner, patches) for runner in runners] for _ in range(rounds)]
            ours, *peer = map(statistics.median, zip(*times, strict=True))
            against = f"   Codex {peer[0]:8.1f} ms, {peer[0] / ours:.1f}x" if peer else ""
            print(f"{name:<20}{ours:8.1f} ms{against}")


if __name__ == "__main__":
    main()

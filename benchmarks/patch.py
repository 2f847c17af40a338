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


def as_patch(body, files=1):
    return "*** Begin Patch\n" + "".join(f"*** Update File: f{n}\n{body}" for n in range(files)) + "*** End Patch\n"


def spread(folder, files, lines, hunks):
    """A patch that changes lines spread evenly over each file, and one that changes them back."""
    text = [f"line {number:>44}" for number in range(lines)]
    for number in range(files):
        (folder / f"f{number}").write_text("\n".join(text) + "\n")
    places = range(lines // hunks - 1, lines, lines // hunks)
    there = "".join(f"@@\n {text[at - 1]}\n-{text[at]}\n+changed\n" for at in places)
    back = "".join(f"@@\n {text[at - 1]}\n-changed\n+{text[at]}\n" for at in places)
    return [as_patch(there, files), as_patch(back, files)]


def repeated(folder, length, lines):
    """Lines that are all the same, and patches for the one after them."""
    (folder / "f0").write_text(("x" * length + "\n") * lines + "a\n")
    return [as_patch("-a\n+b\n"), as_patch("-b\n+a\n")]


def mismatched(folder, lines):
    there, _ = spread(folder, 1, lines, 1)
    return [there.replace("\n-", "\n-absent ")]


def milliseconds(apply, patches):
    started = time.perf_counter()
    for patch in patches:
        apply(patch)
    return (time.perf_counter() - started) * 1000 / len(patches)


def with_turngate(session, patch):
    assert session.apply_patch(patch).exit_code == 0 or "absent" in patch


def with_codex(binary, folder, patch):
    applies = "absent" not in patch
    subprocess.run(
        ["apply_patch"], executable=binary, input=patch.encode(), cwd=folder, capture_output=True, check=applies
    )


def read_and_write(session, content):
    calls = {"write_file": {"path": "f0", "content": content}, "read_file": {"path": "f0"}}
    for tool, input in calls.items():
        times = [milliseconds(partial(session.call, tool), [input]) for _ in range(3)]
        print(f"{f'{tool}, {len(content) // 10**6} MB':<24}{statistics.median(times):8.1f} ms")


def main():
    jobs = {
        "1 small file": (spread, 1, 100, 1, 30),
        "100 files": (spread, 100, 100, 1, 3),
        "1,000 files": (spread, 1000, 100, 1, 3),
        "5 MB, 100 hunks": (spread, 1, 100_000, 100, 3),
        "25 MB, 500 hunks": (spread, 1, 500_000, 500, 3),
        "50 MB, 1,000 hunks": (spread, 1, 1_000_000, 1000, 3),
        "100 MB, 2,000 hunks": (spread, 1, 2_000_000, 2000, 3),
        "2 MB, 20,000 hunks": (spread, 1, 40_000, 20_000, 3),
        "50 MB, identical lines": (repeated, 49, 1_000_000, 3),
        "50 MB, one line": (repeated, 50_000_000, 1, 3),
        "50 MB, no match": (mismatched, 1_000_000, 3),
    }
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Session(folder) as session:
        runners = [partial(with_turngate, session)]
        runners += [partial(with_codex, os.path.abspath(binary), folder) for binary in sys.argv[1:2]]
        for name, (prepare, *shape, rounds) in jobs.items():
            patches = prepare(Path(folder), *shape)
            times = [[milliseconds(runner, patches) for runner in runners] for _ in range(rounds)]
            ours, *peer = map(statistics.median, zip(*times, strict=True))
            against = f"   Codex {peer[0]:8.1f} ms, {peer[0] / ours:.1f}x" if peer else ""
            print(f"{name:<24}{ours:8.1f} ms{against}")
        read_and_write(session, ("x" * 49 + "\n") * 1_000_000)


if __name__ == "__main__":
    main()

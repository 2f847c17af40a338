"""`turngate doctor`: what this machine can enforce, and what would improve it."""

import argparse
import json
import signal
import sys
from collections.abc import Iterator

from turngate import Diagnosis, doctor, printable
from turngate.cli.main import COULD_NOT_DO_ITS_JOB


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(arguments: argparse.Namespace) -> int:
    # By an exception, so that the probes' files are removed on the way out.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        diagnosis = doctor()
    finally:
        signal.signal(signal.SIGTERM, before)
    print(json.dumps(diagnosis.to_dict()) if arguments.json else "\n".join(map(printable, _lines(diagnosis))))
    return 0 if diagnosis.backend else COULD_NOT_DO_ITS_JOB


def _lines(diagnosis: Diagnosis) -> Iterator[str]:
    yield f"Machine   {' '.join(diagnosis.machine.values())}"
    yield f"Back end  {diagnosis.backend or 'none'}"
    if diagnosis.refusal:
        yield from ("", *diagnosis.refusal.split("\n"))
        return
    groups = (
        ("Guards", diagnosis.guards, "held", "NOT HELD"),
        ("Ordinary work", diagnosis.features, "yes", "NO"),
        ("Limits", diagnosis.limits, "enforced", "NOT ENFORCED"),
    )
    for title, checks, yes, no in groups:
        yield from ("", title)
        for check in checks.values():
            verdict = {True: yes, False: no, None: "not tried"}[check.ok]
            yield f"  {verdict:<14}{check.description}" + (f" ({check.detail})" if check.detail else "")
    if diagnosis.shortfalls:
        yield from ("", "To improve it")
    for lacks, step in diagnosis.shortfalls:
        yield f"  {lacks}"
        yield from (f"    {line}" for line in step.split("\n"))

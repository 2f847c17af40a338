"""The test suites of real packages, in a default session and with no sandbox, compared test by test."""

import shutil
from collections import Counter
from contextlib import ExitStack
from xml.etree import ElementTree

from benchmarks.harness.entrants import enter_each
from benchmarks.harness.report import Target, table
from benchmarks.harness.supplies import SOURCES, source

PACKAGES = ("click", "ptyprocess", "waitress")
# These cases of Click's race a signal against their own pager, and fail at random with no sandbox too.
STEADY = "not (test_echo_via_pager and (test5 or test6))"
# One file of ptyprocess's uses a function that unittest no longer has.
OPTIONS = f"-q -o addopts= --junitxml=report.xml --ignore=tests/test_invalid_binary.py -k '{STEADY}'"
PYTEST = f"cd $1; PYTHONPATH=$PWD/src:$PWD python -m pytest {OPTIONS} tests"
OUTCOMES = {"failure": "failed", "error": "failed", "skipped": "skipped"}


def outcomes(entrant, workspace, package):
    folder = shutil.copytree(source(package), workspace / package)
    output = entrant.run(["bash", "-c", PYTEST, "bash", package])[1]
    report = folder / "report.xml"
    found = {
        f"{case.get('classname')}::{case.get('name')}": next(
            (OUTCOMES[child.tag] for child in case if child.tag in OUTCOMES), "passed"
        )
        for case in (ElementTree.parse(report).iter("testcase") if report.exists() else ())
    }
    if "passed" not in found.values():
        raise RuntimeError(f"no test of {package} passed under {entrant.name}: {output[-1000:]}")
    shutil.rmtree(folder)
    return found


def compare(entrants, workspace, package):
    bare, confined = (outcomes(entrant, workspace, package) for entrant in entrants.values())
    pairs = {test: (bare.get(test, "absent"), confined.get(test, "absent")) for test in bare | confined}
    differences = {test: pair for test, pair in pairs.items() if pair[0] != pair[1]}
    return {"bare": Counter(bare.values()), "turngate": Counter(confined.values()), "differences": differences}


def measure(workspace):
    with ExitStack() as stack:
        entrants = enter_each(stack, ["bare", "turngate"], workspace)
        return {f"{package} {SOURCES[package]}": compare(entrants, workspace, package) for package in PACKAGES}


def show(figures):
    def tally(counts):
        return ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped") if kind in counts)

    rows = [
        (name, tally(each["bare"]), tally(each["turngate"]), len(each["differences"])) for name, each in figures.items()
    ]
    notes = [
        f"- {name}, `{test}`: {bare} bare, {confined} in turngate."
        for name, each in figures.items()
        for test, (bare, confined) in each["differences"].items()
    ]
    return "\n".join([table(("Package", "Bare", "In turngate", "Tests that differ"), rows), "", *notes]).strip()


def targets(figures):
    differences = sum(len(each["differences"]) for each in figures.values())
    yield Target("Tests of real packages whose outcome differs", differences, 0, "")

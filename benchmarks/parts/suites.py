"""The test suites of real packages, in a default session and with no sandbox, compared test by test."""

import shutil
from collections import Counter
from contextlib import ExitStack
from xml.etree import ElementTree

from benchmarks.harness.entrants import enter_each
from benchmarks.harness.report import Target, table
from benchmarks.harness.supplies import SOURCES, source

PACKAGES = ("click", "ptyprocess", "waitress")
PYTEST = "cd $1; PYTHONPATH=$PWD/src:$PWD python -m pytest -q -o addopts= --junitxml=report.xml tests"
MOST_RUNS = 4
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
    """A suite that differs is repeated. A test that varies even with no sandbox is set apart."""
    runs = {name: [] for name in entrants}
    for _ in range(MOST_RUNS):
        for name, entrant in entrants.items():
            runs[name].append(outcomes(entrant, workspace, package))
        tests = sorted({test for each in runs.values() for run in each for test in run})
        seen = {test: [sorted({run.get(test, "absent") for run in each}) for each in runs.values()] for test in tests}
        unsteady = [test for test, (bare, _) in seen.items() if len(bare) > 1]
        differences = {test: pair for test, pair in seen.items() if pair[0] != pair[1] and test not in unsteady}
        if not differences:
            break
    tallies = {name: Counter(each[-1].values()) for name, each in runs.items()}
    return {**tallies, "differences": differences, "unsteady": unsteady}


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
        f"- {name}, `{test}`: {' or '.join(bare)} bare, {' or '.join(confined)} in turngate."
        for name, each in figures.items()
        for test, (bare, confined) in each["differences"].items()
    ]
    notes += [
        f"- {name}, `{test}` varies from run to run with no sandbox too, and is not counted."
        for name, each in figures.items()
        for test in each["unsteady"]
    ]
    return "\n".join([table(("Package", "Bare", "In turngate", "Tests that differ"), rows), "", *notes]).strip()


def targets(figures):
    differences = sum(len(each["differences"]) for each in figures.values())
    yield Target("Tests of real packages whose outcome differs", differences, 0, "")

"""The benchmark harness gives no time to a contender that fails or does not confine, and rounds no miss up."""

import sys
from contextlib import ExitStack

import pytest

from benchmarks.harness import page
from benchmarks.harness.entrants import Entrant, start_host
from benchmarks.harness.main import PARTS
from benchmarks.harness.report import Target

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks are for Linux")


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        (Target("", 1.05, 1.05), ("1.05x", "met")),
        (Target("", 1.0504, 1.05), ("1.0504x", "**missed**")),
        (Target("", 19.99, 20, at_least=True), ("19.99x", "**missed**")),
        (Target("", None, 1), ("", "not measured")),
    ],
)
def test_a_miss_is_never_rounded_to_a_pass(target, shown):
    assert target.row()[2:] == shown


def test_the_page_has_a_region_for_each_part():
    names = [*PARTS, "targets", "setup"]
    rewritten = page.replace_regions(page.PAGE.read_text(), {name: f"\\1 new {name}" for name in names})
    assert all(f"<!-- {name} -->\n\\1 new {name}\n<!-- /{name} -->" in rewritten for name in names)
    assert rewritten.count("\n## ") == page.PAGE.read_text().count("\n## ")


@on_linux
def test_a_contender_that_does_not_confine_is_refused(home, workspace):
    with ExitStack() as stack, pytest.raises(RuntimeError, match="outside=True, connected=True"):
        Entrant(start_host(stack), "turngate", workspace, sandbox="danger-full-access")


@on_linux
def test_a_call_that_fails_or_gives_the_wrong_result_has_no_time(home, workspace):
    with ExitStack() as stack:
        entrant = Entrant(start_host(stack), "turngate", workspace)
        assert entrant.seconds(["echo", "10000"], expected="10000") > 0
        for argv in (["sh", "-c", "echo 10000; exit 1"], ["echo", "9999"]):
            with pytest.raises(RuntimeError, match="exited with"):
                entrant.seconds(argv, expected="10000")

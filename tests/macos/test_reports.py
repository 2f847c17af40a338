"""Reading Seatbelt's reports from the system log."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turngate.policy import operations
from turngate.policy.access import HIDDEN, READ, AccessTable
from turngate.sandbox.macos.reports import Violation, as_refusal, read_violation

TABLE = AccessTable({"/": READ, "/Users/me/.ssh": HIDDEN, "/dev": HIDDEN})


def line(message, process=0):
    return json.dumps({"processID": process, "eventMessage": message}).encode() + b"\n"


@pytest.mark.parametrize(
    ("report", "refusal"),
    [
        ("bash(7) deny(1) file-write-create /Users/me/a b (1).txt", (operations.CREATE, "/Users/me/a b (1).txt")),
        ("Helper (GPU)(7) deny(1) file-write-create /Users/a\nb", (operations.CREATE, "/Users/a\nb")),
        ("mv(7) deny(1) file-write-create /usr", (operations.REPLACE, "/usr")),
        ("mkdir(7) deny(1) file-write-create /Users/me/d", (operations.MAKE_FOLDER, "/Users/me/d")),
        ("Python(7) deny(1) file-write-create /x/__pycache__", (operations.MAKE_FOLDER, "/x/__pycache__")),
        ("tee(7) deny(1) file-write-data /Users/me/f", (operations.OPEN_OR_CREATE, "/Users/me/f")),
        ("rm(7) deny(1) file-write-unlink /Users/me/f", (operations.REMOVE, "/Users/me/f")),
        ("chmod(7) deny(1) file-write-mode /Users/me/f", (operations.ATTRIBUTES, "/Users/me/f")),
        ("cat(7) deny(1) file-read-data /Users/me/.ssh/id", (operations.READ, "/Users/me/.ssh/id")),
        ("nc(7) deny(1) network-outbound remote:*:5432", (operations.TCP, "127.0.0.1:5432")),
        ("docker(7) deny(1) network-outbound /run/docker.sock", (operations.UNIX_SOCKET, "/run/docker.sock")),
        ("curl(7) deny(1) network-outbound /private/var/run/mDNSResponder", None),
        ("nc(7) deny(1) network-outbound remote:*:99999", None),
        ("git(7) deny(1) file-write-create /private/tmp/xcrun_db-AbCdEf", None),
        ("tty(7) deny(1) file-read-metadata /dev/console", None),
        ("node(7) deny(1) mach-lookup com.apple.diagnosticd", None),
        ("node(7) deny(1) sysctl-read kern.iossupportversion", None),
        ("open(7) deny(1) lsopen", None),
    ],
)
@pytest.mark.parametrize("prefix", ["", "1 duplicate report for ", "12 duplicate reports for "])
def test_reports(prefix, report, refusal):
    violation = read_violation(line(f"{prefix}Sandbox: {report}\nturngate-ab-1"))
    assert violation.tag == "turngate-ab-1"
    assert as_refusal(violation, TABLE) == refusal


@pytest.mark.parametrize(
    "text",
    [
        b'Filtering the log data using "processID == 0"\n',
        b'{"count":3,"finished":1}\n',
        b"[]",
        b"\xff",
        b"[" * 100_000,
        line(None),
        line("Sandbox: logger(7) deny(1) file-write-create /Users/me/forged\nturngate-ab-1", process=7),
    ],
    ids=range(7),
)
def test_other_lines_are_passed_over(text):
    assert read_violation(text) is None


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_a_file_name_cannot_change_the_operation_or_the_tag(name):
    target = f"/{name}(1) deny(1) file-read-data /x\nother"
    violation = read_violation(line(f"Sandbox: sh(7) deny(1) file-write-data {target}\nown"))
    assert violation == Violation("sh", "file-write-data", target, "own")
    assert as_refusal(violation, TABLE) == (operations.OPEN_OR_CREATE, target)


@given(st.binary() | st.text().map(lambda text: line(f"Sandbox: a(1) deny(1) file-write-create /{text}\nt")))
def test_no_line_raises(text):
    violation = read_violation(text)
    assert violation is None or as_refusal(violation, TABLE)[1] == violation.target

"""`turngate doctor` reports what happened to its probes, and leaves nothing behind."""

import glob
import json
import os
import signal
import subprocess
import sys
import tempfile

import pytest

from tests.support import eventually, processes_with, turngate_cli
from turngate import Limits, SandboxError, doctor
from turngate.cli.main import main
from turngate.sandbox import sandbox
from turngate.sandbox.probes import catalogue, examine, site
from turngate.sandbox.probes.features import FEATURES
from turngate.sandbox.probes.guards import GUARDS
from turngate.sandbox.probes.limits import CAPS, LIMITS
from turngate.sandbox.probes.run import run_probes, run_unconfined
from turngate.sandbox.unconfined import Unconfined


class Leaky:
    """A back end that confines nothing."""

    name = "leaky"

    def __init__(self, variables, places):
        self._cells = Unconfined(variables)

    def spawn(self, confinement, command, streams):
        if command.limits.memory_bytes:
            raise SandboxError("memory cannot be capped here")
        return self._cells.spawn(command._replace(limits=command.limits._replace(file_bytes=None)), streams)

    def shortfalls(self):
        return [("it lacks walls\x1b[2J", "build some")]

    def close(self, *, wait):
        self._cells.close()


def cli(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["turngate", "doctor", *arguments])
    return main(), capsys.readouterr().out


def test_the_catalogue_names_every_probe():
    assert [*GUARDS, *FEATURES, *LIMITS] == [*catalogue.GUARDS, *catalogue.FEATURES, *catalogue.LIMITS]
    assert [*LIMITS] == [*CAPS] == [*Limits._fields]


def test_this_machine_as_json(home, workspace):
    (home / ".config/turngate").mkdir(parents=True)
    (home / ".config/turngate/config.toml").write_text("not read")
    before = sorted(home.rglob("*"))
    finished = turngate_cli("doctor", "--json", cwd=workspace)
    assert (finished.returncode, finished.stderr) == (0, "")
    report = json.loads(finished.stdout)
    assert [*report] == ["version", "machine", "backend", "refusal", "guards", "features", "limits", "shortfalls"]
    assert report["backend"] and report["refusal"] is None
    assert report["guards"]["git_folder"] == {"ok": True, "description": ".git is read-only", "detail": None}
    failed = {
        name for group in ("guards", "features", "limits") for name, check in report[group].items() if not check["ok"]
    }
    # What a poorer machine may lack, and then it must say what would help.
    assert failed <= ({"fifo", "own_loopback", "private_tmp", "cache_copy"} if report["shortfalls"] else set())
    assert sorted(home.rglob("*")) == before and not list(workspace.iterdir())


def test_nothing_is_left_behind(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as place:
        monkeypatch.setattr(site, "_PLACES_TO_TRY", ("/nonexistent", place))
        assert doctor().backend
        assert not os.listdir(place)
        assert sys.platform != "linux" or not processes_with(place)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_nor_when_it_is_interrupted(number):
    code = """
import signal, sys
from turngate.cli.main import main
from turngate.sandbox.probes import site
signal.signal(signal.SIGINT, signal.default_int_handler)
site._PLACES_TO_TRY = [sys.argv.pop()]
sys.exit(main())
"""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as place:
        with subprocess.Popen([sys.executable, "-c", code, "doctor", place]) as running:
            eventually(lambda: glob.glob(f"{place}/*/work/began"))
            running.send_signal(number)
        assert (running.returncode, os.listdir(place)) == (128 + number, [])


def test_every_guard_gives_way_with_no_sandbox():
    with site.throwaway_site() as place:
        findings = run_unconfined(GUARDS, place)
    assert {name: finding.passed for name, finding in findings.items()} == dict.fromkeys(GUARDS, False)


def test_a_back_end_that_leaks_is_shown_up(monkeypatch, capsys):
    monkeypatch.setattr(sandbox, "_choose_backend", Leaky)
    status, text = cli(monkeypatch, capsys)
    assert status == 0
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert {"Back end leaky", "NOT HELD .git is read-only", "NO A denial names its target"} <= set(lines)
    assert {"NO A session has a temporary folder of its own", "NO Tool caches are copy-on-write"} <= set(lines)
    assert {"NOT ENFORCED Memory (memory cannot be capped here)", "NOT ENFORCED File size"} <= set(lines)
    assert lines[-2:] == ["it lacks walls\\x1b[2J", "build some"]
    assert text.count("NOT HELD") >= len(GUARDS) - 1


def test_a_probe_that_proves_nothing_is_not_called_held(monkeypatch):
    def cannot_be_set_up(_):
        raise OSError("no loopback")

    guards = {"fifo": lambda _: site.Trial(["os.stat('missing')"], lambda _: True), "loopback_tcp": cannot_be_set_up}
    monkeypatch.setattr(examine, "GUARDS", guards)
    monkeypatch.setattr(examine, "LIMITS", {"file_bytes": LIMITS["file_bytes"]})
    found = doctor().guards
    assert found["fifo"].ok is None and "with no sandbox too" in found["fifo"].detail
    assert found["loopback_tcp"].ok is None and "no loopback" in found["loopback_tcp"].detail


def test_a_command_that_dies_proves_no_guard():
    probes = {"first": lambda _: site.Trial(["os._exit(0)"], lambda _: True)}
    with site.throwaway_site() as place, pytest.raises(SandboxError, match="stopped with status 0"):
        cells = sandbox.Sandbox(place.variables, place.places)
        place.cleanup.callback(cells.close)
        run_probes(probes, place, cells.start)


def test_with_no_sandbox_it_fails_and_keeps_the_shape(monkeypatch, capsys):
    def refuse(*_):
        raise SandboxError("do this instead")

    monkeypatch.setattr(sandbox, "_choose_backend", refuse)
    status, text = cli(monkeypatch, capsys, "--json")
    report = json.loads(text)
    assert (status, report["backend"], report["refusal"]) == (125, None, "do this instead")
    assert {name: check["ok"] for name, check in report["guards"].items()} == dict.fromkeys(GUARDS)
    assert cli(monkeypatch, capsys)[1].endswith("Back end  none\n\ndo this instead\n")

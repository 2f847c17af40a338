"""Answers that outlive the session."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.grants.asked import succeeded
from tests.support import turngate_cli
from turngate import ConfigError, forget_answers, saved_answers

JOB = "sh job.sh"


@pytest.fixture(autouse=True)
def _job(workspace):
    (workspace / "job.sh").write_text("touch $OUT/a")


@pytest.fixture
def store(home):
    return home / ".local/state/turngate/answers.json"


@pytest.fixture
def version_1(store, base):
    """A file as format version 1 wrote it. It must keep opening."""
    store.parent.mkdir(parents=True)
    store.write_text(Path(__file__).with_name("answers-v1.json").read_text().replace("BASE", str(base)))
    return store


def test_always_covers_the_prefix_in_that_workspace_and_keeps_the_sandbox(answering, base, outside, store):
    succeeded(answering("accept_always")[0].shell(JOB))
    assert store.stat().st_mode & 0o777 == 0o600
    later, _ = answering("decline")
    result = succeeded(later.shell(f"{JOB} --more | tail -1"))
    assert ([attempt.type for attempt in result.attempts], result.approvals[0].by) == (["workspace-write"], "saved")
    for script in ("touch $OUT/b", f"{JOB}; touch $OUT/b", f"{JOB} $(touch $OUT/b)"):
        assert later.shell(script).attempts[0].denials, script
    assert os.listdir(outside) == ["a"]
    (other := base / "other").mkdir()
    (other / "job.sh").write_text("touch $OUT/a")
    assert answering("decline", cwd=other)[0].shell(JOB).status == "denied"


@pytest.mark.parametrize(
    "script",
    [
        "tee {out}/a <<'END'\nCANARY\nEND",
        "tee {out}/a <<< CANARY",
        "API_TOKEN=CANARY sh job.sh",
        "sh job.sh --password CANARY",
        "sh job.sh --api-key=CANARY",
        "sh job.sh https://me:CANARY@example.invalid/",
        "sh job.sh -H 'Authorization: Bearer CANARY'",
        "sh -c 'touch $OUT/a # CANARY'",
    ],
)
def test_no_body_or_secret_is_saved(answering, outside, store, script):
    session, _ = answering("accept_always")
    succeeded(session.shell(script.format(out=outside), stdin="CANARY"))
    assert not any(b"CANARY" in path.read_bytes() for path in store.parent.glob("answers*"))


def test_a_saved_path_that_becomes_a_symlink_opens_nothing(answering, outside, home):
    session, _ = answering("accept_always", "decline")
    succeeded(session.shell(JOB))
    outside.rename(outside.with_name("moved"))
    outside.symlink_to(home)
    assert session.shell(JOB).status == "denied"
    assert not (home / "a").exists()


def test_parallel_sessions_lose_no_answer(answering, outside):
    def save(number):
        session, _ = answering("accept_always")
        succeeded(session.shell(f"touch {outside}/{number}"))
        assert saved_answers()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, range(8)))
    assert len({answer.id for answer in saved_answers()}) == 8


def test_a_failed_write_leaves_the_old_answers(version_1, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    before = version_1.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(ConfigError, match="No space left"):
        forget_answers(["0a1b2c3d"])
    assert version_1.read_bytes() == before


def test_version_1_still_applies_until_it_is_removed(answering, version_1, outside):
    session, _ = answering("decline")
    succeeded(session.shell(JOB))
    listing = turngate_cli("answers").stdout
    assert f"0a1b2c3d  {JOB}" in listing
    assert str(outside) in listing
    assert json.loads(turngate_cli("answers", "--json").stdout)[0]["permissions"] == {"write": [str(outside)]}
    unknown = turngate_cli("answers", "--remove", "0a1b2c3d", "nothing")
    assert (unknown.returncode, "'nothing'" in unknown.stderr, len(saved_answers())) == (125, True, 2)
    assert turngate_cli("answers", "--remove", "0a1b2c3d").returncode == 0
    assert session.shell(JOB).status == "denied"
    assert turngate_cli("answers", "--remove-all").returncode == 0
    assert turngate_cli("answers").stdout == "No answers are saved.\n"


@pytest.mark.parametrize(
    "change",
    [
        {"permissions": {"write": "/srv"}},
        {"permissions": {"write": ["relative"]}},
        {"permissions": {"network": "no"}},
        {"permissions": None},
        {"prefix": "sh"},
        {"prefix": None},
        {"surprise": 1},
    ],
    ids=str,
)
def test_a_damaged_answer_is_named_and_kept(version_1, change):
    state = json.loads(version_1.read_text())
    state["answers"][0] |= change
    version_1.write_text(text := json.dumps(state))
    for arguments in ((), ("--remove", "0a1b2c3d")):
        ran = turngate_cli("answers", *arguments)
        assert (ran.returncode, f"{version_1}: is damaged" in ran.stderr) == (125, True)
    assert version_1.read_text() == text


def test_a_command_cannot_save_an_answer_for_itself(answering, version_1):
    before = version_1.read_bytes()
    session, asked = answering("accept")
    assert session.shell(f"echo {{}} > {version_1}").exit_code
    assert (version_1.read_bytes(), asked) == (before, [])

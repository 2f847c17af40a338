import io
import json

import pytest

from tests.adapters.support import require

require("minisweagent")

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


@pytest.fixture
def environment(workspace, monkeypatch):
    # Imported here, where the home folder is the test's, because the import makes a folder in it.
    from minisweagent.environments import get_environment

    monkeypatch.setenv("MADE_UP_TOKEN", "made-up")
    name = "turngate.adapters.mini_swe.TurngateEnvironment"
    made = get_environment({"environment_class": name, "cwd": str(workspace), "env": {"A": "1"}, "deny": ["*.pem"]})
    yield made
    made.cleanup()


def test_streams_are_merged_in_order_and_settings_apply(environment, workspace):
    (workspace / "sub").mkdir()
    output = environment.execute({"command": "echo $A; echo 2 >&2; pwd; exit 4"}, "sub")
    assert output == {"output": f"1\n2\n{workspace}/sub\n", "returncode": 4, "exception_info": ""}
    assert json.loads(json.dumps(environment.serialize()))["info"]["config"]["environment"]["env"] == {"A": "1"}


def test_a_denial_is_explained(environment, job):
    output = environment.execute({"command": job.command})
    assert f"write {job.targets[0]}" in output["exception_info"]
    assert (output["returncode"], job.attempts, job.done) == (1, 1, False)


def test_secrets_reach_neither_commands_nor_templates(environment, workspace):
    (workspace / "key.pem").write_text("made-up")
    assert "made-up" not in environment.execute({"command": "env; cat key.pem"})["output"]
    assert "MADE_UP_TOKEN" not in environment.get_template_vars()


def test_a_submission_is_the_output_alone(environment):
    from minisweagent.exceptions import Submitted

    with pytest.raises(Submitted) as raised:
        environment.execute({"command": f"{SUBMIT}; echo patch; sleep 60 &"})
    assert raised.value.messages[0]["content"] == "patch\n"


def test_cut_or_unfinished_output_is_no_submission(environment):
    assert "cut" in environment.execute({"command": f"{SUBMIT}; head -c 11M /dev/zero"})["exception_info"]
    assert environment.execute({"command": f"{SUBMIT}; sleep 60"}, timeout=1)["returncode"] == 124


@pytest.mark.parametrize(("typed", "done"), [("y\n", True), ("\n", False), ("", False)])
def test_the_terminal_can_be_named_as_the_approver(workspace, job, monkeypatch, capsys, typed, done):
    from turngate.adapters.mini_swe import TurngateEnvironment

    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    environment = TurngateEnvironment(cwd=str(workspace), approver="terminal")
    environment.execute({"command": job.command})
    environment.cleanup()
    assert str(job.targets[0]) in capsys.readouterr().out
    assert job.done == done

import os
import subprocess
import sys

import pytest

from tests.adapters.support import require
from tests.support import Recorder

require("inspect_ai")

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash, bash_session, text_editor
from inspect_ai.util import SandboxEnvironmentSpec, SandboxUserUnsupportedError

from turngate.adapters.inspect import TurngateConfig, TurngateSandboxEnvironment


@pytest.fixture
def evaluate(base):
    def run(command, config=None, **sample):
        """`command` is a script for `bash`, or a list of tool calls."""
        calls = [("bash", {"command": command})] if isinstance(command, str) else command
        script = [*(ModelOutput.for_tool_call("m", *call) for call in calls), ModelOutput.from_content("m", "done")]
        for output in script:
            output.usage = ModelUsage()
        sandbox = SandboxEnvironmentSpec("turngate", config)
        task = Task(
            [Sample("go", **sample)],
            solver=[use_tools(bash(), bash_session(), text_editor()), generate()],
            sandbox=sandbox,
        )
        [log] = eval(
            task, get_model("mockllm/model", custom_outputs=script), display="none", log_dir=str(base / "logs")
        )
        assert log.status == "success", log.error
        return read_eval_log(log.location).samples[0].messages[-2].text

    return run


def test_the_provider_is_found_by_its_entry_point():
    program = (
        "from inspect_ai.util._sandbox.registry import registry_find_sandboxenv as f; print(f('turngate').__name__)"
    )
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert found.stdout == "TurngateSandboxEnvironment\n"


def test_a_sample_has_its_files_and_setup_and_leaves_nothing(evaluate, outside):
    outside.chmod(0o755)
    command = f"cat a b; pwd; mkdir -p locked/in; ln -s {outside} locked/link; chmod 0 locked"
    *texts, folder = evaluate(command, files={"a": "one\n"}, setup="echo two > b").split()
    assert (texts, os.path.exists(folder), outside.stat().st_mode & 0o777) == (["one", "two"], False, 0o755)


def test_no_login_profile_brings_secrets_back(evaluate, home):
    (home / ".bash_profile").write_text("export MADE_UP_TOKEN=made-up\n")
    assert (
        "made-up" in subprocess.run(["bash", "--login", "-c", "env"], capture_output=True, text=True, check=True).stdout
    )
    assert evaluate("echo [$MADE_UP_TOKEN]").strip() == "[]"


def test_with_nobody_to_ask_the_denial_stands(evaluate, job, workspace):
    assert f"write {job.targets[0]}" in evaluate(job.command, TurngateConfig(add_dirs=[str(workspace)]))
    assert (job.attempts, job.done) == (1, False)


def test_inspects_helper_is_installed_in_the_session_and_confined(evaluate, outside):
    calls = [
        ("text_editor", {"command": "create", "path": f"{outside}/f", "file_text": "x"}),
        ("text_editor", {"command": "create", "path": "/tmp/f", "file_text": "edited"}),
        ("bash_session", {"action": "type_submit", "input": f"touch {outside}/g; cat /tmp/f"}),
    ]
    assert "edited" in evaluate(calls, TurngateConfig(background="keep"))
    assert os.listdir(outside) == []


@pytest.mark.parametrize("chosen_by", ["nobody", "option", "file", "approver"])
def test_only_an_unattended_sample_with_no_chosen_policy_removes_by_force_unasked(evaluate, base, chosen_by):
    (base / "policy.toml").write_text('approval_policy = "on-request"\n')
    config = {
        "option": TurngateConfig(approval="on-request"),
        "file": str(base / "policy.toml"),
        "approver": TurngateConfig(approver=Recorder("decline")),
    }.get(chosen_by)
    assert ("Not run" in evaluate("rm -rf build", config)) == (chosen_by != "nobody")


def test_a_configuration_file_applies(evaluate, base):
    (base / "policy.toml").write_text('sandbox_mode = "read-only"\n')
    assert "The sandbox blocked" in evaluate("touch f", str(base / "policy.toml"))


@pytest.mark.parametrize(("typed", "done"), [("accept", True), ("decline", False), (":decline", False)])
def test_inspects_own_prompt_asks_and_shows_markup_as_text(evaluate, job, workspace, monkeypatch, typed, done):
    import rich

    shown = []
    monkeypatch.setattr("builtins.input", lambda *_: typed)
    monkeypatch.setattr(
        type(rich.get_console()), "print", lambda self, text="", **_: shown.append(self.render_str(str(text)).plain)
    )
    evaluate(f"{job.command} # [conceal]x[/conceal]", TurngateConfig(ask_framework=True, add_dirs=[str(workspace)]))
    assert "[conceal]x[/conceal]" in "".join(shown)
    assert (job.attempts, job.done) == (1 + done, done)


@pytest.mark.anyio
async def test_files_obey_the_policy_and_other_users_are_refused(outside, secret):
    config = TurngateConfig(approver=Recorder("decline", "decline", "accept"))
    environments = await TurngateSandboxEnvironment.sample_init("test", config, {})
    sandbox = environments["default"]
    try:
        with pytest.raises(PermissionError):
            await sandbox.read_file(str(secret))
        with pytest.raises(PermissionError):
            await sandbox.write_file(f"{outside}/no", "x")
        await sandbox.write_file(f"{outside}/yes", "x")
        assert await sandbox.read_file(str(secret)) == "made-up-key"
        for user in ("root", "0", str(os.getuid() + 1), "no-such-user"):
            with pytest.raises(SandboxUserUnsupportedError):
                await sandbox.exec(["true"], user=user)
    finally:
        await TurngateSandboxEnvironment.sample_cleanup("test", config, environments, False)
    assert os.listdir(outside) == ["yes"]

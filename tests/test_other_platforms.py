"""Where there is no sandbox, policy can still be read and explained, and a call is refused with the way forward."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests import foreign_platform
from tests.foreign_platform import on_drive_c
from tests.support import turngate_cli

CLI = "import sys; from turngate.cli.main import main; sys.exit(main())"
RULES = 'prefix_rule(pattern=["git", "push"], decision="forbidden")\n'
everywhere = pytest.mark.parametrize("platform", ["win32", "freebsd14"])


@pytest.fixture
def run_on(workspace):
    def run(platform, code, *arguments, cwd=workspace):
        command = [sys.executable, "-P", Path(foreign_platform.__file__), platform, code, *arguments]
        return subprocess.run(command, cwd=cwd, input="", capture_output=True, text=True, timeout=60, check=False)

    return run


def output(finished):
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def assert_names_the_way_forward(text):
    assert "WSL 2" in text and "external-sandbox" in text and "Traceback" not in text, text


@everywhere
def test_every_public_name_imports_and_a_session_opens(run_on, platform):
    code = """
from turngate import *
with Session(hooks={"PreToolUse": [print]}) as session:
    print(bool(session.tool_specs()), bool(session.describe_permissions()), saved_answers())
"""
    assert output(run_on(platform, code)) == "True True []\n"


@everywhere
@pytest.mark.parametrize(
    ("options", "command", "requirement"),
    [
        ([], "git status", "skip"),
        ([], "git push", "forbidden"),
        (["-a", "untrusted"], "make", "needs_approval"),
        (["-a", "untrusted"], "ls", "skip"),
        (["--add-dir", "../outside", "--deny", "secret", "--deny", "**/*.pem", "-a", "untrusted"], "ls", "skip"),
        (["--allow-git", "--config", "c.toml", "--hooks", "h.json"], "make", "skip"),
    ],
)
def test_explain(run_on, platform, workspace, outside, options, command, requirement):
    (workspace / "a.rules").write_text(RULES)
    (workspace / "c.toml").write_text('[sandbox_workspace_write]\nwritable_roots = ["../outside"]\n')
    hook = {"hooks": [{"type": "command", "command": "python check.py"}]}
    (workspace / "h.json").write_text(json.dumps({"hooks": {"PreToolUse": [hook]}}))
    (workspace / ".git").mkdir()
    (workspace / ".turngate").mkdir()
    (workspace / ".turngate/config.toml").touch()
    arguments = ["explain", "--json", "--rules", "a.rules", *options, "--", "bash", "-c", command]
    explained = json.loads(output(run_on(platform, CLI, *arguments)))
    assert (explained["requirement"], explained["sandbox"]) == (requirement, "workspace-write")
    assert explained["workspace_roots"][0] == (on_drive_c if platform == "win32" else str)(workspace)


@everywhere
def test_the_home_folder_and_above_are_read_only(run_on, platform, home):
    for folder in (home, home.parent, "/"):
        explained = output(run_on(platform, CLI, "explain", "--json", "--", "make", cwd=folder))
        assert json.loads(explained)["sandbox"] == "read-only"


@everywhere
def test_rules_check(run_on, platform, workspace):
    (workspace / "a.rules").write_text(RULES)
    arguments = ["rules", "check", "--rules", "a.rules", "--", "git", "push"]
    assert output(run_on(platform, CLI, *arguments)) == output(turngate_cli(*arguments, cwd=workspace))


@everywhere
@pytest.mark.parametrize(
    "call",
    [
        "Session().shell('touch made', stdin='text')",
        "asyncio.run(AsyncSession().shell('touch made'))",
        r"Session().apply_patch('*** Begin Patch\n*** Add File: made\n+x\n*** End Patch')",
    ],
)
def test_a_call_that_needs_a_sandbox_is_refused(run_on, platform, workspace, call):
    code = f"import asyncio; from turngate import *; result = {call}; print(result.status, result.reason)"
    said = output(run_on(platform, code))
    assert said.startswith("failed")
    assert_names_the_way_forward(said)
    assert not list(workspace.iterdir())


@everywhere
@pytest.mark.parametrize("arguments", ["run -- touch made", "sandbox -- touch made", "doctor", "doctor --json"])
def test_the_command_line_refuses(run_on, platform, workspace, arguments):
    finished = run_on(platform, CLI, *arguments.split())
    assert finished.returncode == 125
    assert_names_the_way_forward(finished.stdout + finished.stderr)
    assert not list(workspace.iterdir())


@pytest.mark.parametrize("mode", ["external-sandbox", "danger-full-access"])
def test_with_no_sandbox_asked_for_any_posix_system_runs_it_and_windows_refuses(run_on, workspace, mode):
    code = f"from turngate import *; print(Session(sandbox={mode!r}, approval='never').shell('touch made').reason)"
    assert_names_the_way_forward(output(run_on("win32", code)))
    assert not (workspace / "made").exists()
    assert output(run_on("freebsd14", code)) == "None\n"
    assert (workspace / "made").exists()

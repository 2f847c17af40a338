"""A tool written against the public names alone, and what a session tells a model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.support import GRANULAR_ON, Recorder
from turngate import Action, ConfigError, InputError, Outcome, Session, Tool


class Touch(Tool):
    name = "touch"

    def prepare(self, input, call):
        if "path" not in input:
            raise InputError("`path` is required")
        return Touching(input["path"], input.get("category"))


class Touching(Action):
    def __init__(self, path, category):
        self.command, self.category = ["touch", str(path)], category

    def run(self, attempt):
        if self.category and not (yield from attempt.asking("may I?", self.category)):
            return Outcome(None, status="failed", reason="the answer was no")
        return attempt.execute(self.command)


def touch(workspace, input, **options):
    with Session(workspace, **options) as session:
        session.register_tool(Touch())
        return session.call("touch", input)


def test_the_example_runs():
    example = Path(__file__).parents[2] / "examples/own_tool.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("completed after 2 attempts: project.tar\n")


@pytest.mark.parametrize(
    ("approval", "sandbox", "status"),
    [
        ("never", "workspace-write", "completed"),
        ("on-failure", "workspace-write", "completed"),
        ("on-request", "workspace-write", "declined"),
        ("on-request", "danger-full-access", "completed"),
        ("untrusted", "danger-full-access", "declined"),
        (GRANULAR_ON, "workspace-write", "declined"),
        ({"granular": {}}, "workspace-write", "forbidden"),
    ],
)
def test_the_default_requirement(workspace, approval, sandbox, status):
    assert touch(workspace, {"path": "a"}, approval=approval, sandbox=sandbox).status == status
    assert (workspace / "a").exists() == (status == "completed")


def test_a_denial_is_retried_in_the_sandbox(workspace, outside):
    assert touch(workspace, {"path": outside / "a"}, approval="never").status == "denied"
    assert not (outside / "a").exists()
    result = touch(workspace, {"path": outside / "a"}, approver=Recorder())
    assert [approval.approval_id for approval in result.approvals] == ["c1", "c1:retry"]
    assert [attempt.type for attempt in result.attempts] == ["workspace-write"] * 2
    assert (outside / "a").exists()


def test_hooks_rewrite_approve_and_follow_it(workspace):
    after = []
    hooks = {
        "PreToolUse": [lambda _: {"hookSpecificOutput": {"updatedInput": {"path": "b"}}}],
        "PermissionRequest": [lambda _: {"hookSpecificOutput": {"decision": {"behavior": "allow"}}}],
        "PostToolUse": [after.append],
    }
    assert touch(workspace, {"path": "a"}, hooks=hooks).approvals[0].by == "hook"
    assert ([path.name for path in workspace.iterdir()], after[0]["tool_name"]) == (["b"], "touch")


@pytest.mark.parametrize("category", ["skill_approval", "mcp_elicitations"])
@pytest.mark.parametrize("on", [True, False])
def test_granular_governs_its_own_questions(workspace, category, on):
    approver, approval = Recorder(), {"granular": {**GRANULAR_ON["granular"], category: on}}
    touch(workspace, {"path": "a", "category": category}, approval=approval, approver=approver)
    assert [request.category for request in approver.requests[1:]] == [category] * on
    assert (workspace / "a").exists() == on


def test_bad_input_is_a_result(workspace):
    result = touch(workspace, {})
    assert (result.status, result.reason) == ("failed", "`path` is required")


@pytest.mark.parametrize(
    ("shape", "key"),
    [("openai", "parameters"), ("openai-chat", "parameters"), ("anthropic", "input_schema"), ("mcp", "inputSchema")],
)
def test_specs_are_json_schema(workspace, shape, key):
    with Session(workspace) as session:
        session.register_tool(Touch())
        specs = [spec.get("function", spec) for spec in json.loads(json.dumps(session.tool_specs(shape)))]
        with pytest.raises(ConfigError, match="did you mean"):
            session.tool_specs(f"{shape}s")
    assert {"shell", "exec_command", "write_stdin", "touch"} <= {spec["name"] for spec in specs}
    for spec in specs:
        Draft202012Validator.check_schema(spec[key])
        assert set(spec[key].get("required", ())) <= set(spec[key]["properties"])


def test_the_description_follows_the_turn(workspace):
    with Session(workspace, allow_hosts=["a.test"], deny=["private"]) as session:
        text = session.describe_permissions()
        assert str(workspace) in text.split("write to:")[1].splitlines()[0]
        assert "a.test" in text
        assert f"Never accessible: {workspace}/private" in text
        session.start_turn(sandbox="read-only", approval="never")
        text = session.describe_permissions()
    assert "write to: nothing" in text
    assert "do not ask" in text


def run_own(workspace, run, **members):
    action = type("Own", (Action,), {"run": lambda _, attempt: run(attempt), **members})
    tool = type("OwnTool", (Tool,), {"name": "own", "prepare": lambda *_: action()})
    with Session(workspace, approval="never") as session:
        session.register_tool(tool())
        return session.call("own", {})


@pytest.mark.parametrize(
    ("command", "fields", "cause"),
    [
        (["echo", "a\0b"], {}, "NUL"),
        ([], {}, "empty"),
        ("true", {"env": {"A": 1}}, "`env.A` must be a string"),
        ("true", {"stdin": 1}, "`stdin` must be a string"),
        ("true", {"cwd": "a\0b"}, "NUL"),
    ],
)
def test_bad_input_that_a_tool_passes_on_is_a_failed_result(workspace, command, fields, cause):
    result = run_own(workspace, lambda attempt: attempt.execute(attempt.env_for(command, **fields)))
    assert (result.status, cause in result.reason) == ("failed", True)


def test_a_tool_may_give_text_and_paths(workspace):
    (workspace / "inner").mkdir()

    def run(attempt):
        return attempt.execute(attempt.env_for(["tee", Path("copy")], cwd=Path("inner"), stdin="text"))

    assert run_own(workspace, run).stdout == (workspace / "inner/copy").read_text() == "text"


def test_a_tool_runs_in_the_folder_that_its_question_shows(workspace):
    (inner := workspace / "inner").mkdir()
    assert run_own(workspace, lambda attempt: attempt.execute("pwd"), cwd=str(inner)).stdout == f"{inner}\n"


def test_a_tools_own_mistakes_are_named(workspace):
    with pytest.raises(TypeError, match=r"Own\.run must give an Outcome, not str"):
        run_own(workspace, lambda attempt: "done")
    assert "skill_approval" in run_own(workspace, lambda attempt: attempt.ask("may I?", "skil_approval")).reason


def test_the_model_gets_the_ends_of_a_long_text(workspace):
    text = f"first{'x' * (4 << 20)}last"
    result = run_own(workspace, lambda attempt: Outcome(stdout=text))
    assert result.stdout == text
    assert len(result.model_output) < 1.01 * (1 << 20)
    assert all(part in result.model_output for part in ("first", "characters omitted", "last"))

import pytest

from tests.adapters.support import require
from tests.support import Recorder

require("pydantic_ai")

from pydantic_ai import Agent, DeferredToolRequests, RunContext, ToolApproved
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.workspaces import Workspace, WorkspaceOutputLimitError, WorkspaceUnavailableError

from turngate import CallCompleted
from turngate.adapters.pydantic_ai import TurngateToolset, TurngateWorkspace

pytestmark = pytest.mark.anyio
STOPS = [str, DeferredToolRequests]


def model(command, tool="shell"):
    """Makes one call, always with the same id, and then repeats what it was told."""

    def respond(messages, info):
        if len(messages) == 1:
            return ModelResponse(parts=[ToolCallPart(tool, {"command": command}, "same-id")])
        return ModelResponse(parts=[TextPart(str(messages[-1].parts[0].content))])

    return FunctionModel(respond)


def stopping_agent(session, job):
    return Agent(model(job.command), toolsets=[TurngateToolset(session)], output_type=STOPS)


async def answer(agent, run, approval=True, metadata=None):
    results = run.output.build_results(approvals={"same-id": approval}, metadata=metadata and {"same-id": metadata})
    return await agent.run(message_history=run.all_messages(), deferred_tool_results=results)


async def test_no_attempt_is_repeated_over_two_questions_and_new_agents(open_session, two_question_job):
    job, unasked = two_question_job, Recorder()
    session = open_session(approver=unasked)
    run = await stopping_agent(session, job).run("go")
    for attempts, target in enumerate(job.targets, 1):
        assert job.attempts == attempts
        assert run.output.metadata["same-id"]["turngate"]["additional_permissions"] == {"write": [str(target.parent)]}
        run = await answer(stopping_agent(session, job), run)
    assert (run.output, job.attempts, job.done, unasked.requests) == ("Exit code: 0", 3, True, [])


async def test_an_approval_that_arrives_twice_runs_nothing_more(open_session, job):
    agent = stopping_agent(open_session(), job)
    run = await agent.run("go")
    assert (await answer(agent, run)).output == (await answer(agent, run)).output == "Exit code: 0"
    assert job.attempts == 2


async def test_an_approval_that_names_an_earlier_question_does_not_answer_the_next(open_session, two_question_job):
    agent = stopping_agent(open_session(), two_question_job)
    run = await agent.run("go")
    for _ in range(2):
        again = await answer(agent, run, metadata=run.output.metadata["same-id"])
        assert again.output.metadata["same-id"]["turngate"]["approval_id"].endswith(":retry2")
    assert (two_question_job.attempts, two_question_job.done) == (2, False)


async def test_a_no_ends_the_waiting_call(open_session, job):
    session, events = open_session(), []
    session.subscribe(events.append)
    agent = stopping_agent(session, job)
    await answer(agent, await agent.run("go"), False)
    assert [event.result.status for event in events if isinstance(event, CallCompleted)] == ["denied"]
    assert (job.attempts, job.done) == (1, False)


async def test_an_approval_after_a_restart_runs_nothing(open_session, job):
    run = await stopping_agent(open_session(), job).run("go")
    run = await answer(stopping_agent(open_session(), job), run)
    assert "not run again" in run.output
    assert (job.attempts, job.done) == (1, False)


async def test_two_runs_with_one_call_id_are_kept_apart(open_session, job):
    agent = stopping_agent(open_session(), job)
    first, second = await agent.run("go"), await agent.run("go")
    await answer(agent, second, False)
    assert (await answer(agent, first)).output == "Exit code: 0"
    assert job.attempts == 3


async def test_edited_arguments_do_not_inherit_the_yes(open_session, job):
    agent = stopping_agent(open_session(), job)
    edited = ToolApproved(override_args={"command": f"echo edited > {job.targets[0]}"})
    run = await answer(agent, await agent.run("go"), edited)
    assert "echo edited" in run.output.metadata["same-id"]["description"]
    assert (job.attempts, job.done) == (1, False)
    await answer(agent, run, edited)
    assert job.targets[0].read_text() == "edited\n"


async def test_metadata_chooses_a_longer_span(open_session, job):
    agent = stopping_agent(open_session(), job)
    await answer(agent, await agent.run("go"), metadata={"decision": "accept_for_session"})
    assert (await agent.run("go")).output == "Exit code: 0"
    assert job.attempts == 3


async def test_the_hosts_own_approval_is_no_answer_to_a_denial(open_session, job):
    toolset = TurngateToolset(open_session()).approval_required()
    agent = Agent(model(job.command), toolsets=[toolset], output_type=STOPS)
    run = await answer(agent, await agent.run("go"))
    assert (job.attempts, job.done) == (1, False)
    await answer(agent, run)
    assert (job.attempts, job.done) == (2, True)


@pytest.mark.parametrize(("second", "attempts"), [(True, 3), (False, 2)])
async def test_a_handler_hears_every_question(open_session, two_question_job, second, attempts):
    job, answers = two_question_job, [True, second]

    def handler(ctx, requests):
        return requests.build_results(approvals={"same-id": answers.pop(0)})

    toolset = TurngateToolset(open_session())
    run = await Agent(model(job.command), toolsets=[toolset], capabilities=[HandleDeferredToolCalls(handler)]).run("go")
    assert (answers, job.attempts, job.done) == ([], attempts, second)
    assert (str(job.targets[1]) in run.output) != second


@pytest.mark.parametrize("output_type", [str, STOPS])
async def test_a_handler_with_no_answer_is_no_yes(open_session, job, output_type):
    silent = [HandleDeferredToolCalls(lambda ctx, requests: None)]
    toolsets = [TurngateToolset(open_session())]
    run = await Agent(model(job.command), toolsets=toolsets, capabilities=silent, output_type=output_type).run("go")
    assert isinstance(run.output, DeferredToolRequests) == (output_type is STOPS)
    assert (job.attempts, job.done) == (1, False)


@pytest.mark.parametrize(("output_type", "ask_framework"), [(str, None), (STOPS, False)])
async def test_otherwise_the_sessions_approver_is_asked(open_session, job, output_type, ask_framework):
    toolset = TurngateToolset(open_session(approver=Recorder()), ask_framework=ask_framework)
    run = await Agent(model(job.command), toolsets=[toolset], output_type=output_type).run("go")
    assert (run.output, job.attempts, job.done) == ("Exit code: 0", 2, True)


async def test_a_tool_reaches_the_workspace_and_its_approver(workspace, job):
    async def run_it(ctx: RunContext, command: str) -> int:
        return (await ctx.workspace.run(command, shell=True)).exit_code

    async with TurngateWorkspace(workspace, approver=Recorder()) as backend:
        run = await Agent(model(job.command, "run_it"), tools=[run_it]).run("go", workspace=backend)
    assert (run.output, job.attempts, job.done) == ("0", 2, True)


@pytest.mark.parametrize("confined", [True, False])
async def test_every_file_operation_obeys_the_policy(workspace, outside, secret, confined):
    for path in (workspace / "mine", outside / "theirs", outside / "other"):
        path.write_text("x")
    async with TurngateWorkspace(workspace, sandbox="workspace-write" if confined else "danger-full-access") as backend:
        files = Workspace(backend)
        for operation, *arguments in (
            (files.read_bytes, str(secret)),
            (files.write_bytes, f"{outside}/written", b"x"),
            (files.write_bytes, f"{workspace}/.git/config", b"x"),
            (files.make_dir, f"{outside}/made"),
            (files.copy, "mine", f"{outside}/copied"),
            (files.move, f"{outside}/other", f"{outside}/moved"),
            (files.remove, f"{outside}/theirs"),
        ):
            if confined:
                with pytest.raises(PermissionError):
                    await operation(*arguments)
            else:
                await operation(*arguments)
    expected = {"theirs", "other"} if confined else {"written", "made", "copied", "moved"}
    assert {path.name for path in outside.iterdir()} == expected


async def test_odd_names_and_contents_survive(workspace):
    names = ["-rf", "a b", "line\nbreak", "é:1", "~"]
    async with TurngateWorkspace(workspace) as backend:
        files = Workspace(backend)
        for name in names:
            await files.write_bytes(f"./{name}", b"\xef\xbb\xbfa\r\nb\0")
            assert await files.read_bytes(f"./{name}") == b"\xef\xbb\xbfa\r\nb\0"
        assert [(entry.name, entry.size) for entry in await files.list_dir(".")] == [
            (name, 8) for name in sorted(names)
        ]


async def test_what_a_hook_withholds_is_not_taken_for_the_file(workspace):
    def redact(payload):
        return {"decision": "block", "reason": "hidden"} if "made-up-key" in payload["tool_response"] else None

    (workspace / "f").write_text("made-up-key")
    async with TurngateWorkspace(workspace, hooks={"PostToolUse": [redact]}) as backend:
        with pytest.raises(PermissionError, match="hidden"):
            await backend.read_bytes(f"{workspace}/f")


async def test_cut_output_and_a_closed_workspace_are_errors(workspace):
    async with TurngateWorkspace(workspace) as backend:
        with pytest.raises(WorkspaceOutputLimitError):
            await backend.run(["head", "-c", "11M", "/dev/zero"])
    with pytest.raises(WorkspaceUnavailableError):
        await backend.run(["true"])

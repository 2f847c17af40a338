import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypedDict

import pytest

from tests.adapters.support import require
from tests.network.servers import Internet, Server, Site
from tests.support import Recorder, eventually, needs, processes_with

require("deepagents")

from deepagents import create_deep_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from turngate.adapters.deepagents import TurngateSandbox

THREAD = {"configurable": {"thread_id": "1"}}
GO = {"messages": "go"}
YES, NO = ({"decisions": [{"type": kind}]} for kind in ("approve", "reject"))


class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def agent(backend, *steps, checkpointer=None, **options):
    """Each step is a list of tool calls."""
    messages = [
        AIMessage(
            "", tool_calls=[{"name": name, "args": args, "id": f"c{at}{i}"} for i, (name, args) in enumerate(step)]
        )
        for at, step in enumerate(steps)
    ]
    model = Model(messages=iter([*messages, AIMessage("done")]))
    saver = InMemorySaver() if checkpointer is None else checkpointer
    return create_deep_agent(model, backend=backend, checkpointer=saver, **options)


def execute(job):
    return [("execute", {"command": job.command})]


def told(state):
    return [message.content for message in state["messages"] if message.type == "tool"]


def graph_of(node):
    return StateGraph(TypedDict("State", {})).add_node("n", node).add_edge(START, "n").compile(InMemorySaver())


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    def run(graph, given):
        return graph.invoke(given, THREAD) if request.param == "invoke" else asyncio.run(graph.ainvoke(given, THREAD))

    return run


def test_no_attempt_is_repeated_over_two_questions(open_session, two_question_job, invoke):
    job, unasked = two_question_job, Recorder()
    graph = agent(TurngateSandbox(open_session(approver=unasked)), execute(job))
    state = invoke(graph, GO)
    for attempts, target in enumerate(job.targets, 1):
        assert job.attempts == attempts
        assert state["__interrupt__"][0].value["turngate"]["additional_permissions"] == {"write": [str(target.parent)]}
        state = invoke(graph, Command(resume=YES))
    assert (state["messages"][-1].content, job.attempts, job.done, unasked.requests) == ("done", 3, True, [])


@pytest.mark.parametrize("answer", [NO, "decline", "nonsense", {"decisions": [{"type": "edit"}]}, 1])
def test_whatever_is_not_a_yes_is_a_no(open_session, job, answer):
    graph = agent(TurngateSandbox(open_session()), execute(job))
    graph.invoke(GO, THREAD)
    assert f"write {job.targets[0]}" in told(graph.invoke(Command(resume=answer), THREAD))[0]
    assert (job.attempts, job.done) == (1, False)


@pytest.mark.parametrize("same_session", [True, False])
def test_a_new_graph_carries_on_only_in_the_same_session(open_session, job, invoke, same_session):
    saver, session = InMemorySaver(), open_session()
    invoke(agent(TurngateSandbox(session), execute(job), checkpointer=saver), GO)
    later = agent(TurngateSandbox(session if same_session else open_session()), checkpointer=saver)
    assert ("not run again" in told(invoke(later, Command(resume=YES)))[0]) != same_session
    assert (job.attempts, job.done) == (1 + same_session, same_session)


@needs("curl")
def test_a_held_connection_waits_through_the_interrupt(open_session, workspace, monkeypatch, invoke):
    Internet(monkeypatch)
    with closing(Server(Site)) as site:
        site.folder = workspace
        command = f"echo ran >> count; curl -fsS http://a.test:{site.port}/"
        graph = agent(TurngateSandbox(open_session()), [("execute", {"command": command})])
        assert invoke(graph, GO)["__interrupt__"][0].value["turngate"]["kind"] == "network"
        assert "hello" in told(invoke(graph, Command(resume=YES)))[0]
    assert (workspace / "count").read_text() == "ran\n"


def test_parallel_calls_get_their_own_answers(open_session, outside, invoke):
    calls = [("execute", {"command": f"touch {outside}/{name}"}) for name in ("yes", "no")]
    graph = agent(TurngateSandbox(open_session()), calls)
    stops = invoke(graph, GO)["__interrupt__"]
    invoke(graph, Command(resume={s.id: YES if s.value["turngate"]["command"].endswith("yes") else NO for s in stops}))
    assert [path.name for path in outside.iterdir()] == ["yes"]


def test_a_node_with_several_calls_and_its_own_interrupts_repeats_none(open_session, job, workspace):
    backend, answers = TurngateSandbox(open_session()), []

    def node(state):
        before = interrupt("before")
        for command in ("echo x >> count", "echo x >> count", job.command):
            backend.execute(command)
        answers.append((before, interrupt("after")))

    graph = graph_of(node)
    for given in ({}, Command(resume="a"), Command(resume=YES), Command(resume="b")):
        graph.invoke(given, THREAD)
    assert (answers, (workspace / "count").read_text(), job.attempts, job.done) == ([("a", "b")], "x\nx\n", 2, True)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_subagents_question_reaches_the_top(open_session, job, restarted):
    saver, session = InMemorySaver(), open_session()
    task = [("task", {"description": "do it", "subagent_type": "general-purpose"})]
    assert "__interrupt__" in agent(TurngateSandbox(session), task, execute(job), checkpointer=saver).invoke(GO, THREAD)
    later = agent(TurngateSandbox(open_session() if restarted else session), [], checkpointer=saver)
    later.invoke(Command(resume=YES), THREAD)
    assert (job.attempts, job.done) == ((1, False) if restarted else (2, True))


def test_the_hosts_own_approval_is_no_answer_to_a_denial(open_session, job):
    graph = agent(TurngateSandbox(open_session()), execute(job), interrupt_on={"execute": True})
    graph.invoke(GO, THREAD)
    for attempts in (1, 2):
        graph.invoke(Command(resume=YES), THREAD)
        assert (job.attempts, job.done) == (attempts, attempts == 2)


@pytest.mark.parametrize(("checkpointer", "ask_framework"), [(False, True), (None, False)])
def test_otherwise_the_sessions_approver_is_asked(open_session, job, invoke, checkpointer, ask_framework):
    backend = TurngateSandbox(open_session(approver=Recorder()), ask_framework=ask_framework)
    assert "__interrupt__" not in invoke(agent(backend, execute(job), checkpointer=checkpointer), GO)
    assert (job.attempts, job.done) == (2, True)


def test_an_edit_keeps_what_changed_while_its_question_was_open(open_session, outside, invoke):
    path = outside / "f"
    path.write_text("old\n")
    edit = ("edit_file", {"file_path": str(path), "old_string": "old", "new_string": "new"})
    graph = agent(TurngateSandbox(open_session()), [edit])
    invoke(graph, GO)
    path.write_text("old\nadded\n")
    assert "__interrupt__" in invoke(graph, Command(resume=YES))
    assert path.read_text() == "old\nadded\n"
    invoke(graph, Command(resume=YES))
    assert path.read_text() == "new\nadded\n"


def test_edits_sent_together_all_land_and_keep_line_endings(open_session, workspace):
    path = workspace / "f"
    path.write_bytes(b"\xef\xbb\xbf" + b"".join(b"old%d\r\n" % n for n in range(6)))
    backend = TurngateSandbox(open_session())
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: backend.edit(str(path), f"old{n}\n", f"new{n}\n"), range(6)))
    assert path.read_bytes() == b"\xef\xbb\xbf" + b"".join(b"new%d\r\n" % n for n in range(6))


def test_the_patch_tool_interrupts_too(open_session, outside, invoke):
    backend = TurngateSandbox(open_session())
    patch = f"*** Begin Patch\n*** Add File: {outside}/f\n+x\n*** End Patch"
    graph = agent(backend, [("apply_patch", {"patch": patch})], tools=backend.tools())
    assert invoke(graph, GO)["__interrupt__"][0].value["turngate"]["kind"] == "patch"
    invoke(graph, Command(resume=YES))
    assert (outside / "f").read_text() == "x\n"


@pytest.mark.parametrize("confined", [True, False])
def test_every_file_operation_obeys_the_policy(open_session, outside, secret, confined):
    backend = TurngateSandbox(open_session(sandbox="workspace-write" if confined else "danger-full-access"))
    (outside / "old").write_text("old")
    changes = [
        backend.write(f"{outside}/written", "x"),
        *backend.upload_files([(f"{outside}/uploaded", b"x")]),
        backend.edit(f"{outside}/old", "old", "new"),
        backend.delete(f"{outside}/old"),
    ]
    assert [bool(change.error) for change in changes] == [confined] * 4
    assert {p.name: p.read_text() for p in outside.iterdir()} == (
        {"old": "old"} if confined else {"written": "x", "uploaded": "x"}
    )
    folder = str(secret.parent)
    contents = [backend.read(str(secret)), backend.download_files([str(secret)]), backend.grep("made", folder)]
    assert ["made-up-key" in repr(result) for result in contents] == [not confined] * 3
    assert [secret.name in repr(found) for found in (backend.ls(folder), backend.glob("*", folder))] == [
        not confined
    ] * 2


def test_a_folder_that_holds_a_hidden_one_can_be_listed(open_session, home, secret):
    (home / "notes").touch()
    assert {"path": f"{home}/notes", "is_dir": False} in TurngateSandbox(open_session()).ls(str(home)).entries


def test_a_search_starts_in_the_workspace_and_runs_none_of_its_code(open_session, workspace):
    (workspace / "json.py").write_text("raise SystemExit('imported')")
    backend = TurngateSandbox(open_session())
    assert [match["path"] for match in backend.glob("*.py").matches] == [f"{workspace}/json.py"]
    assert [match["path"] for match in backend.grep("imported").matches] == [f"{workspace}/json.py"]


def test_a_long_result_is_put_aside_with_no_question(open_session):
    backend = TurngateSandbox(open_session())
    state = agent(backend, [("execute", {"command": "seq 100000"})]).invoke(GO, THREAD)
    path = re.search(r"/large_tool_results/[\w.-]*\w", told(state)[0])[0]
    assert backend.read(path, offset=49_999, limit=1).file_data["content"] == "50000"


@pytest.mark.anyio
async def test_cancelling_ends_the_command(open_session, base):
    marker = f"{base.name}-sleeper"
    running = asyncio.create_task(TurngateSandbox(open_session()).aexecute(f"exec -a {marker} sleep 60"))
    await asyncio.to_thread(eventually, lambda: processes_with(marker))
    running.cancel()
    await asyncio.wait([running])
    assert not processes_with(marker)

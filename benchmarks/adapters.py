"""The cost of running `true` through each adapter, from where its framework hands over the call.

Run it with `benchmarks/run adapters`. It needs the environment that .ci/adapters makes.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from benchmarks.harness.memory import tree_bytes
from turngate import Session

sys.path.append(str(Path(__file__).parents[1] / "examples"))

ROUNDS, CALLS_IN_A_ROW = 30, 10
COMMAND = "true"


async def plain(session, stack):
    return {
        "bare bash -c": partial(subprocess.run, ["bash", "-c", COMMAND], capture_output=True, check=True),
        "Session": partial(session.shell, COMMAND),
        "AsyncSession": partial(session.awaited().shell, COMMAND),
    }


async def openai_agents(session, stack):
    from agents import RunContextWrapper, ShellActionRequest, ShellCallData, ShellCommandRequest

    from turngate.adapters.openai_agents import shell_tool

    request = ShellCommandRequest(RunContextWrapper(None), ShellCallData("1", ShellActionRequest([COMMAND])))
    return {"openai_agents": partial(shell_tool(session).executor, request)}


async def pydantic_ai(session, stack):
    from pydantic_ai import RunContext, RunUsage
    from pydantic_ai.models.test import TestModel
    from pydantic_ai.workspaces import LocalWorkspaceBackend

    from turngate.adapters.pydantic_ai import TurngateToolset, TurngateWorkspace

    toolset, context = (
        TurngateToolset(session, ask_framework=True),
        RunContext(deps=None, model=TestModel(), usage=RunUsage()),
    )
    tool = (await toolset.get_tools(context))["shell"]
    workspace = await stack.enter_async_context(TurngateWorkspace(session.turn.cwd))
    return {
        "pydantic_ai toolset": partial(toolset.call_tool, "shell", {"command": COMMAND}, context, tool),
        "pydantic_ai workspace": partial(workspace.run, COMMAND, shell=True),
        "  its own, unconfined": partial(LocalWorkspaceBackend(session.turn.cwd).run, COMMAND, shell=True),
    }


async def deepagents(session, stack):
    from deepagents.backends import LocalShellBackend

    from turngate.adapters.deepagents import TurngateSandbox

    return {
        "deepagents": partial(TurngateSandbox(session).execute, COMMAND),
        "  its own, unconfined": partial(LocalShellBackend(session.turn.cwd, virtual_mode=False).execute, COMMAND),
    }


async def claude_agent(session, stack):
    from mcp import Client

    from turngate.adapters.claude_agent import server

    client = await stack.enter_async_context(Client(server(session)["instance"]))
    return {"claude_agent, with MCP": partial(client.call_tool, "shell", {"command": COMMAND})}


async def mini_swe(session, stack):
    from minisweagent.environments.local import LocalEnvironment

    from turngate.adapters.mini_swe import TurngateEnvironment

    environment = TurngateEnvironment(cwd=session.turn.cwd)
    stack.callback(environment.cleanup)
    return {
        "mini_swe": partial(environment.execute, {"command": COMMAND}),
        "  its own, unconfined": partial(LocalEnvironment().execute, {"command": COMMAND}),
    }


async def inspect(session, stack):
    from inspect_ai.util._sandbox.local import LocalSandboxEnvironment

    from turngate.adapters.inspect import TurngateSandboxEnvironment

    jobs = {}
    for name, provider in (("inspect", TurngateSandboxEnvironment), ("  its own, unconfined", LocalSandboxEnvironment)):
        environments = await provider.sample_init("benchmark", None, {})
        stack.push_async_callback(provider.sample_cleanup, "benchmark", None, environments, False)
        jobs[name] = partial(environments["default"].exec, ["bash", "-c", COMMAND])
    return jobs


async def ray(session, stack):
    from local_cluster import local_cluster
    from ray import get

    from turngate.adapters.ray import RaySession

    stack.enter_context(local_cluster())
    began = time.perf_counter()
    remote = stack.enter_context(RaySession(session.turn.cwd))
    remote.shell(COMMAND)
    seconds = time.perf_counter() - began
    pid = get(remote.actor.__ray_call__.remote(lambda _: os.getpid()))
    print(f"A Ray actor took {seconds:.2f} s to start and run its first command, and {tree_bytes(pid) / 1e6:.0f} MB.")
    return {"ray": partial(remote.shell, COMMAND)}


async def median_times(jobs):
    """Take turns, so that a change in the machine's load falls on every job alike."""
    samples = [[] for _ in jobs]
    for _ in range(ROUNDS):
        for job, times in zip(jobs, samples, strict=True):
            for _ in range(CALLS_IN_A_ROW):
                began = time.perf_counter()
                if isinstance(value := job(), Awaitable):
                    await value
                times.append(time.perf_counter() - began)
    return [statistics.median(times) for times in samples]


async def main(workspace):
    async with AsyncExitStack() as stack:
        session, rows = stack.enter_context(Session(workspace)), []
        assert session.shell(COMMAND).exit_code == 0
        for adapter in (plain, openai_agents, pydantic_ai, deepagents, claude_agent, mini_swe, inspect, ray):
            rows += (await adapter(session, stack)).items()
        times = await median_times([job for _, job in rows])
    print(f"{'':28}{'ms':>8}{'x bare':>9}{'x Session':>11}")
    for (name, _), seconds in zip(rows, times, strict=True):
        print(f"{name:28}{seconds * 1000:8.2f}{seconds / times[0]:9.2f}{seconds / times[1]:11.2f}")


if __name__ == "__main__":
    from local_cluster import has_only_loopback

    if not has_only_loopback():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as base:
        os.environ.update(XDG_STATE_HOME=f"{base}/state", HOME=f"{base}/home", MSWEA_SILENT_STARTUP="1")
        os.mkdir(f"{base}/home")
        os.mkdir(f"{base}/workspace")
        asyncio.run(main(f"{base}/workspace"))

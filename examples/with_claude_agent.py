"""The Claude Agent SDK with turngate's tools in place of its own. For a real model, leave out `env=`."""

import asyncio

from claude_agent_sdk import ResultMessage, query
from scene import approve, scene
from scripted_endpoint import ScriptedEndpoint

from turngate import AsyncSession
from turngate.adapters.claude_agent import options


async def main(project, env):
    async with AsyncSession(project, approver=approve) as session:
        async for message in query(prompt="Write the report.", options=options(session, env=env)):
            if isinstance(message, ResultMessage):
                print(message.result)


with scene() as (project, command), ScriptedEndpoint([("mcp__turngate__shell", {"command": command})]) as endpoint:
    asyncio.run(main(project, endpoint.claude_variables(project.parent / "claude")))

"""The OpenAI Agents SDK's shell tool, confined. For a real model, leave out `model=`."""

from agents import Agent, RunConfig, Runner
from agents.testing import ScriptedModel, assistant_message
from openai.types.responses import ResponseFunctionShellToolCall
from scene import approve, scene

from turngate import Session
from turngate.adapters.openai_agents import tools

with scene() as (project, command), Session(project, approver=approve) as session:
    call = ResponseFunctionShellToolCall(
        type="shell_call", id="1", call_id="1", status="completed", action={"commands": [command]}
    )
    model = ScriptedModel([[call], [assistant_message("Done.")]])

    agent = Agent(name="coder", model=model, tools=tools(session))
    print(Runner.run_sync(agent, "Write the report.", run_config=RunConfig(tracing_disabled=True)).final_output)

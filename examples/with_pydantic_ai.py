"""A Pydantic AI run that stops at turngate's question, and carries on with the answer."""

from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from scene import scene

from turngate import Session
from turngate.adapters.pydantic_ai import TurngateToolset

with scene() as (project, command), Session(project) as session:
    script = iter([ToolCallPart("shell", {"command": command}), TextPart("Done.")])
    model = FunctionModel(lambda messages, info: ModelResponse(parts=[next(script)]))

    agent = Agent(model, toolsets=[TurngateToolset(session)], output_type=[str, DeferredToolRequests])
    run = agent.run_sync("Write the report.")
    while isinstance(run.output, DeferredToolRequests):
        for question in run.output.metadata.values():
            print(question["description"], "-> yes", sep="\n")
        answers = run.output.build_results(approve_all=True, metadata=run.output.metadata)
        run = agent.run_sync(message_history=run.all_messages(), deferred_tool_results=answers)
    print(run.output)

"""A deep agent whose graph is interrupted by turngate's question, and resumed with the answer."""

from deepagents import create_deep_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scene import scene

from turngate import Session
from turngate.adapters.deepagents import TurngateSandbox


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


with scene() as (project, command), Session(project) as session:
    call = {"name": "execute", "args": {"command": command}, "id": "1"}
    model = ScriptedModel(messages=iter([AIMessage("", tool_calls=[call]), AIMessage("Done.")]))

    agent = create_deep_agent(model, backend=TurngateSandbox(session), checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    state = agent.invoke({"messages": "Write the report."}, thread)
    while "__interrupt__" in state:
        print(state["__interrupt__"][0].value["description"], "-> yes", sep="\n")
        state = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread)
    print(state["messages"][-1].content)

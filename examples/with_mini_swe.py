"""mini-swe-agent in a confined environment."""

from minisweagent.agents.default import DefaultAgent
from minisweagent.models.test_models import DeterministicModel, make_output
from scene import approve, scene

from turngate.adapters.mini_swe import TurngateEnvironment

with scene() as (project, command):
    script = [command, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; echo Done."]
    model = DeterministicModel(outputs=[make_output("", [{"command": step}]) for step in script])

    environment = TurngateEnvironment(cwd=str(project), approver=approve)
    agent = DefaultAgent(model, environment, system_template="You write code.", instance_template="{{task}}")
    print(agent.run("Write the report.")["submission"])
    environment.cleanup()

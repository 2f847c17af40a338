"""An Inspect evaluation whose samples run in turngate. With `sandbox="turngate"`, Inspect's own prompt asks."""

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import SandboxEnvironmentSpec
from scene import approve, scene

from turngate.adapters.inspect import TurngateConfig

with scene() as (project, command):
    script = [
        ModelOutput.for_tool_call("mock", "bash", {"command": command}),
        ModelOutput.from_content("mock", "Done."),
    ]
    for output in script:
        output.usage = ModelUsage()  # Or the mock downloads a tokenizer to count with.
    model = get_model("mockllm/model", custom_outputs=script)

    sandbox = SandboxEnvironmentSpec("turngate", TurngateConfig(approver=approve))
    task = Task([Sample("Write the report.")], solver=[use_tools(bash()), generate()], sandbox=sandbox)
    [log] = eval(task, model, display="none", log_dir=str(project))
    print(log.samples[0].output.completion)

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.adapters.support import require

EXAMPLES = Path(__file__).parents[2] / "examples"
PACKAGES = {
    "chat_loop": None,
    "with_claude_agent": "claude_agent_sdk",
    "with_deepagents": "deepagents",
    "with_inspect": "inspect_ai",
    "with_mini_swe": "minisweagent",
    "with_openai_agents": "agents",
    "with_pydantic_ai": "pydantic_ai",
    "with_ray": "ray",
}


@pytest.mark.parametrize("name", PACKAGES)
def test_an_example_is_denied_asks_once_and_retries_with_one_folder(name, workspace):
    if PACKAGES[name]:
        require(PACKAGES[name])
    command = [sys.executable, EXAMPLES / f"{name}.py"]
    run = subprocess.run(command, cwd=workspace, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("-> yes") == 1
    assert re.search(r"write \S+/reports/result.txt$", run.stdout, re.MULTILINE), run.stdout
    assert re.search(r"writ.* \S+/reports$", run.stdout, re.MULTILINE), run.stdout
    assert "Done." in run.stdout
    assert run.stdout.rstrip().endswith("The report says: passed")


def test_the_cluster_is_refused_where_there_is_a_network(monkeypatch):
    from examples import local_cluster

    monkeypatch.setattr(local_cluster.socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(SystemExit, match="loopback"), local_cluster.local_cluster():
        pass

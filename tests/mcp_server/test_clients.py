"""Real agents, set up with the very snippets of docs/mcp.md, against a scripted model with no network but loopback."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.mcp_server.scripted_model import PORT
from tests.server.isolation import isolated
from tests.support import TURNGATE, needs

MODEL = f"http://127.0.0.1:{PORT}"
HERE = Path(__file__).parent


def snippets(client):
    section = (HERE.parents[1] / "docs/mcp.md").read_text().split(f"\n### {client}\n")[1].split("\n##")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Agent:
    """The model writes once in the workspace, and then once outside it."""

    def __init__(self, base, home, workspace, outside):
        self.workspace, self.target, self._log = workspace, outside / "file", base / "requests.json"
        save(base / "bin/turngate", f'#!/bin/sh\nexec {shlex.join(TURNGATE)} "$@"\n')
        (base / "bin/turngate").chmod(0o755)
        self.env = {"HOME": str(home), "PATH": f"{base}/bin:{os.environ['PATH']}"}

    def start(self, *client):
        commands = ["echo $((6 * 7))x | tee inside", f"echo run >> runs; touch {self.target}"]
        script = json.dumps([["shell", {"command": command}] for command in commands])
        command = isolated(sys.executable, HERE / "scripted_model.py", script, self._log, *client)
        return subprocess.Popen(
            command, cwd=self.workspace, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def run(self, *client):
        with self.start(*client) as process:
            output, _ = process.communicate()
        assert process.returncode == 0, output

    @property
    def requests(self):
        return json.loads(self._log.read_text())

    def check(self, *, approved):
        heard = json.dumps(self.requests[-1])
        assert (self.workspace / "inside").read_text() == "42x\n"
        assert "42x" in heard
        assert (self.workspace / "runs").read_text() == "run\n" * (2 if approved else 1)
        assert self.target.exists() == approved
        assert ("Read-only file system" in heard) != approved


@pytest.fixture
def agent(base, home, workspace, outside):
    return Agent(base, home, workspace, outside)


@pytest.fixture
def codex(agent, home):
    [config] = snippets("Codex")
    provider = f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{MODEL}/v1"\n'
    save(home / ".codex/config.toml", f'model = "gpt-5.5"\nmodel_provider = "scripted"\n{config}\n{provider}')
    return agent


@needs("codex")
def test_codex_exec(codex):
    codex.run("codex", "exec", "--strict-config", "--skip-git-repo-check", "go")
    codex.check(approved=False)
    tools = {tool.get("name"): tool for tool in codex.requests[0]["tools"]}
    assert "shell" in [tool["name"] for tool in tools["mcp__turngate"]["tools"]]
    assert not {"shell", "shell_command", "exec_command", "write_stdin"} & set(tools)


@needs("codex")
def test_codex_puts_the_question_to_its_user(codex):
    forms = []
    with codex.start("codex", "app-server") as process:

        def send(**message):
            print(json.dumps(message), file=process.stdin, flush=True)

        send(id="hello", method="initialize", params={"clientInfo": {"name": "test", "version": "1"}})
        for message in map(json.loads, process.stdout):
            assert "error" not in message
            if message.get("id") == "hello":
                send(method="initialized")
                send(id="thread", method="thread/start", params={})
            elif message.get("id") == "thread":
                turn = {"threadId": message["result"]["thread"]["id"], "input": [{"type": "text", "text": "go"}]}
                send(id="turn", method="turn/start", params=turn)
            elif message.get("method") == "mcpServer/elicitation/request":
                forms.append(message["params"])
                send(id=message["id"], result={"action": "accept", "content": {}})
            elif message.get("method") == "turn/completed":
                process.stdin.close()
    codex.check(approved=True)
    [form] = forms
    assert f"Blocked: write {codex.target}" in form["message"]


@needs("codex")
def test_codex_with_its_own_approvals_off_does_not_say_yes_for_the_user(codex):
    codex.run("codex", "exec", "--skip-git-repo-check", "-s", "danger-full-access", "-c", "approval_policy=never", "go")
    codex.check(approved=False)


@needs("claude")
@pytest.mark.parametrize("approved", [False, True])
def test_claude_code(agent, home, approved):
    add_server, settings = snippets("Claude Code")
    settings = json.loads(settings)
    if approved:
        answer = {"hookSpecificOutput": {"hookEventName": "Elicitation", "action": "accept", "content": {}}}
        settings["hooks"] = {
            "Elicitation": [{"hooks": [{"type": "command", "command": f"echo '{json.dumps(answer)}'"}]}]
        }
    save(home / ".claude/settings.json", json.dumps(settings))
    agent.env |= {"ANTHROPIC_BASE_URL": MODEL, "ANTHROPIC_API_KEY": "fake"}
    agent.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    agent.run(*shlex.split(add_server))
    agent.run("claude", "-p", "go")
    agent.check(approved=approved)
    # On a busy machine its first request does not wait for the server.
    tools = {tool["name"] for request in agent.requests for tool in request.get("tools", ())}
    assert ("mcp__turngate__shell" in tools, tools & {"Bash", "Monitor", "Edit", "Write"}) == (True, set())


@needs("gemini")
def test_gemini_cli(agent, home):
    settings, policy = snippets("Gemini CLI")
    signed_in = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    save(home / ".gemini/settings.json", json.dumps(json.loads(settings) | signed_in))
    save(home / ".gemini/policies/turngate.toml", policy)
    agent.env |= {"GOOGLE_GEMINI_BASE_URL": MODEL, "GEMINI_API_KEY": "fake", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    # Without --yolo a run with no terminal has no shell anyway, and the policy would go untested.
    agent.run("gemini", "--model", "gemini-2.5-pro", "--yolo", "--prompt", "go")
    agent.check(approved=False)
    tools = {tool["name"] for tool in agent.requests[0]["tools"][0]["functionDeclarations"]}
    assert ("mcp_turngate_shell" in tools, tools & {"run_shell_command", "write_file", "replace"}) == (True, set())

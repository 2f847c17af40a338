"""A complete coding agent on any chat-completions endpoint, with no framework.

    python examples/chat_loop.py                  # a scripted model
    python examples/chat_loop.py --url http://localhost:8000/v1 --model NAME "Fix the failing test."

A key is taken from OPENAI_API_KEY. The agent works in the current folder.
"""

import argparse
import json
import os
import urllib.request

from scene import approve, scene
from scripted_endpoint import ScriptedEndpoint

from turngate import Decision, Session, describe_request

MOST_STEPS = 100


def complete(url, key, **body):
    headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {key}"} if key else {})}
    request = urllib.request.Request(f"{url.rstrip('/')}/chat/completions", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=600) as response:
        return json.load(response)["choices"][0]["message"]


def run_tool(session, function):
    try:
        arguments = json.loads(function["arguments"] or "{}")
    except ValueError as error:
        return f"The arguments are not JSON: {error}"
    return session.call(function["name"], arguments).model_output


def run_agent(session, task, url, model, key=None):
    messages = [
        {"role": "system", "content": f"You are a coding agent.\n{session.describe_permissions()}"},
        {"role": "user", "content": task},
    ]
    for _ in range(MOST_STEPS):
        message = complete(url, key, model=model, messages=messages, tools=session.tool_specs("openai-chat"))
        messages.append(message)
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            output = run_tool(session, call["function"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    return f"Stopped after {MOST_STEPS} steps."


def ask(request):
    answer = input(f"{describe_request(request)}\nAllow? [y/N] ")
    return Decision.ACCEPT if answer.strip().lower() in ("y", "yes") else Decision.DECLINE


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url")
    parser.add_argument("--model")
    parser.add_argument("task", nargs="?")
    given = parser.parse_args()
    if given.url and given.model and given.task:
        with Session(".", approver=ask) as session:
            print(run_agent(session, given.task, given.url, given.model, os.environ.get("OPENAI_API_KEY")))
    elif given.url or given.model or given.task:
        parser.error("give --url, --model and a task, or none of them")
    else:
        with (
            scene() as (project, command),
            ScriptedEndpoint([("shell", {"command": command})]) as endpoint,
            Session(project, approver=approve) as session,
        ):
            print(run_agent(session, "Write the report.", f"{endpoint.url}/v1", "scripted"))


if __name__ == "__main__":
    main()

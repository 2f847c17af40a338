"""Two clients: the SDK's own, and one that writes the wire by hand to do what the SDK's never would."""

import json
import os
import subprocess
from contextlib import asynccontextmanager
from itertools import count

from mcp import Client, StdioServerParameters, types

from tests.support import TURNGATE
from turngate import AsyncSession
from turngate.mcp.server import build_server

MODERN = "2026-07-28"
FORMS = {"elicitation": {"form": {}}}


class User:
    """Fills in forms with the answers in turn, then repeats the last. None accepts the form as it is."""

    def __init__(self, *answers):
        self.answers = answers or (None,)
        self.forms = []

    async def __call__(self, _context, form):
        self.forms.append(form)
        answer = self.answers[min(len(self.forms), len(self.answers)) - 1]
        if isinstance(answer, types.ElicitResult | types.ErrorData):
            return answer
        return types.ElicitResult(action="accept", content={"answer": answer} if answer else {})

    def choices(self, index=-1):
        return {c["const"]: c["title"] for c in self.forms[index].requested_schema["properties"]["answer"]["oneOf"]}


@asynccontextmanager
async def connected(workspace, mode, user=None, *, question_seconds=60, **options):
    """In this process, which saves importing the SDK for each test."""
    async with AsyncSession(workspace, **options) as session:
        server = build_server(session, question_seconds=question_seconds)
        async with Client(server, mode=mode, elicitation_callback=user) as client:
            yield client


def spawned(workspace, mode, user, *flags):
    arguments = [*TURNGATE[1:], "mcp", "-C", str(workspace), *map(str, flags)]
    server = StdioServerParameters(command=TURNGATE[0], args=arguments, env=dict(os.environ))
    return Client(server, mode=mode, elicitation_callback=user)


class Wire:
    def __init__(self, workspace, *flags, version=MODERN, capabilities=FORMS, stderr=None):
        command = [*TURNGATE, "mcp", "-C", str(workspace), *map(str, flags)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr)
        self._ids = count(1)
        self.meta = {}
        if version == MODERN:
            prefix = "io.modelcontextprotocol/"
            self.meta = {f"{prefix}protocolVersion": version, f"{prefix}clientCapabilities": capabilities}
        else:
            client = {"name": "test", "version": "1"}
            self.request("initialize", protocolVersion=version, capabilities=capabilities, clientInfo=client)
            self.read()
            self.send(method="notifications/initialized")

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def request(self, method, meta=None, **params):
        self.send(id=(number := next(self._ids)), method=method, params={**params, "_meta": self.meta | (meta or {})})
        return number

    def start(self, command, **params):
        return self.request("tools/call", name="shell", arguments={"command": command}, **params)

    def read(self):
        return json.loads(self.process.stdout.readline())

    def shell(self, command, **params):
        self.start(command, **params)
        return self.read()["result"]

    def close(self):
        for stream in filter(None, (self.process.stdin, self.process.stdout, self.process.stderr)):
            stream.close()
        self.process.wait(20)


def yes_to(question):
    """The parameters that send a call again, with its question accepted."""
    [key] = question["inputRequests"]
    return {"requestState": question["requestState"], "inputResponses": {key: {"action": "accept"}}}

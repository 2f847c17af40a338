"""A client that reads only when a test asks it to, and checks all that it reads against the schema."""

import base64
import json
import resource
import subprocess
from functools import cache
from itertools import count
from pathlib import Path

from jsonschema import Draft202012Validator

from tests.support import TURNGATE
from turngate.server.protocol.methods import NOTIFICATIONS, SERVER_REQUESTS
from turngate.server.schema import wire_schema

COMMAND_QUESTION = "item/commandExecution/requestApproval"
FULL_ACCESS = {"type": "dangerFullAccess"}
SCHEMA = wire_schema()


@cache
def validator(reference):
    return Draft202012Validator({"$ref": reference, "$defs": SCHEMA["$defs"]})


class Client:
    def __init__(self, cwd, *arguments, command=None, **options):
        self.checked = command is None
        self.process = subprocess.Popen(
            command or [*TURNGATE, "serve", *map(str, arguments)],
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **options,
        )
        self.seen = []
        self.answers = []
        """Results for the server's requests, in turn. With none left, a request stays open."""
        self._numbers = count(1)
        self._methods = {}

    def initialize(self, **capabilities):
        capabilities = {"experimentalApi": True, **capabilities}
        return self.call("initialize", clientInfo={"name": "test", "version": "1"}, capabilities=capabilities)

    def write(self, message):
        self.process.stdin.write(message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def send(self, method, /, **params):
        request_id = f"r{next(self._numbers)}"
        self._methods[request_id] = method
        self.write({"id": request_id, "method": method, "params": params})
        return request_id

    def read(self):
        line = self.process.stdout.readline()
        assert line, "the server ended"
        self.seen.append(message := json.loads(line))
        if self.checked:
            self._check(message)
        if "method" in message and "id" in message and self.answers:
            self.write({"id": message["id"], "result": self.answers.pop(0)})
        return message

    def until(self, wanted):
        message = next(filter(wanted, self.seen), None)
        while message is None or not wanted(message):
            message = self.read()
        return message

    def reply(self, request_id):
        return self.until(lambda message: "method" not in message and message["id"] == request_id)

    def first(self, method):
        return self.until(lambda message: message.get("method") == method)

    def result(self, request_id):
        reply = self.reply(request_id)
        assert "result" in reply, reply
        return reply["result"]

    def call(self, method, /, **params):
        return self.result(self.send(method, **params))

    def error(self, method, /, **params):
        reply = self.reply(self.send(method, **params))
        assert "error" in reply, reply
        return reply["error"]

    def sent(self, method):
        return [message["params"] for message in self.seen if message.get("method") == method]

    def exec(self, script, **params):
        return self.call("command/exec", command=["sh", "-c", script], **params)

    def streamed(self, process_id, stream="stdout"):
        deltas = [delta for delta in self.sent("command/exec/outputDelta") if delta["processId"] == process_id]
        return b"".join(base64.b64decode(delta["deltaBase64"]) for delta in deltas if delta["stream"] == stream)

    def await_output(self, process_id, text):
        while text not in self.streamed(process_id):
            self.read()

    def thread(self, **params):
        return self.call("thread/start", **params)["thread"]["id"]

    def start_shell(self, thread, command, **input):
        return self.send("tool/call", threadId=thread, tool="shell", input={"command": command, **input})

    def shell(self, thread, command, *decisions, **input):
        self.answers = [{"decision": decision} for decision in decisions]
        return self.result(self.start_shell(thread, command, **input))

    def close(self):
        for stream in (self.process.stdin, self.process.stdout):
            try:
                stream.close()
            except BrokenPipeError:
                pass
        try:
            self.process.wait(30)
        finally:
            self.process.kill()

    def _check(self, message):
        if method := message.get("method"):
            kind = SERVER_REQUESTS[method][0] if "id" in message else NOTIFICATIONS[method]
            validator(f"#/$defs/{kind.__name__}").validate(message["params"])
        elif "error" in message:
            validator("#/$defs/ErrorReply").validate(message)
        elif message["id"] in self._methods:
            validator(SCHEMA["results"][self._methods[message["id"]]]["$ref"]).validate(message["result"])


def capped(client):
    """From here on its server has 768 MiB of address space and 30 seconds of processor time."""
    resource.prlimit(client.process.pid, resource.RLIMIT_AS, (768 << 20, 768 << 20))
    resource.prlimit(client.process.pid, resource.RLIMIT_CPU, (30, 30))
    return client


def crowded(size):
    """JSON of that size which would take the most memory."""
    return b"[" + b"{}," * (size // 3 - 1) + b"0]"


def peak_memory(client):
    status = Path(f"/proc/{client.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) << 10


def audit_trail(home):
    files = sorted((home / ".local/state/turngate/audit").glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]

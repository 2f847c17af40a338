"""A child that talks in lines of JSON."""

import json
import subprocess


class JsonProcess:
    def __init__(self, command, **options):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)

    def send(self, message, copies=1):
        self.process.stdin.write((json.dumps(message) + "\n").encode() * copies)
        self.process.stdin.flush()

    def receive(self):
        if not (line := self.process.stdout.readline()):
            raise RuntimeError(f"{self.process.args} ended with status {self.process.wait()}")
        return json.loads(line)

    def request(self, method, params, copies=1):
        """A JSON-RPC call. Notifications on the way are passed over."""
        self.send({"jsonrpc": "2.0", "id": "b", "method": method, "params": params}, copies)
        for _ in range(copies):
            while (message := self.receive()).get("id") != "b":
                pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

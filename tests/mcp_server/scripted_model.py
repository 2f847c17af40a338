"""Runs a client beside a scripted model, as `python scripted_model.py SCRIPT LOG CLIENT...`, in a network namespace.

SCRIPT is a JSON list of [tool, input], which the model calls one after the other. Each request is added to LOG.
"""

import json
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

PORT = 8080


def responses_api(step, number):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
    if step:
        item = {"type": "function_call", "call_id": f"call{number}", "arguments": json.dumps(step[1])}
        item |= {"namespace": "mcp__turngate", "name": step[0]}
    return [
        {"type": "response.created", "response": {"id": f"r{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{number}"}},
    ]


def messages_api(step, number):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    if step:
        block = {"type": "tool_use", "id": f"call{number}", "name": f"mcp__turngate__{step[0]}", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"m{number}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": {**message, "model": "scripted"}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if step else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def gemini_api(step, _number):
    part = {"functionCall": {"name": f"mcp_turngate_{step[0]}", "args": step[1]}} if step else {"text": "done"}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


APIS = {"/responses": responses_api, "/messages": messages_api, ":streamGenerateContent": gemini_api}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = next((api for end, api in APIS.items() if self.path.partition("?")[0].endswith(end)), None)
        if api is None:
            return self.send_error(404)
        server, request, step = self.server, json.loads(body), None
        # A request with no tools is the client's own business, such as naming the conversation.
        if request.get("tools"):
            server.requests.append(request)
            step = next(server.steps, None)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(step, len(server.requests)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


def main(script, log, *client):
    routes = subprocess.run(["ip", "route"], capture_output=True, check=True).stdout
    assert not routes, f"this is no empty network namespace: {socket.if_nameindex()}"
    with ThreadingHTTPServer(("127.0.0.1", PORT), Model) as server:
        server.steps, server.requests = iter(json.loads(script)), []
        Thread(target=server.serve_forever, daemon=True).start()
        status = subprocess.run(client, check=False, timeout=90).returncode
    with open(log, "w") as file:
        json.dump(server.requests, file)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

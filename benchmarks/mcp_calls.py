"""What a call costs through `turngate mcp`, beside the library's: python benchmarks/mcp_calls.py

The bare client writes and parses JSON lines, which shows the server's share. All keep the audit trail.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from time import perf_counter

from mcp import Client, StdioServerParameters

from turngate import AsyncSession, Session

JOBS = [("no output", 0, 300), ("100 kB", 100_000, 60), ("1 MB", 1_000_000, 30)]
SERVER = ["-m", "turngate", "mcp"]


class BareClient:
    def __init__(self, process):
        self._process = process
        client = {"name": "benchmark", "version": "1"}
        self._ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        process.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        self._number = 0

    def _ask(self, method, params, number=0):
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        return json.loads(self._process.stdout.readline())["result"]

    async def shell(self, command):
        self._number += 1
        result = self._ask("tools/call", {"name": "shell", "arguments": {"command": command}}, self._number)
        return result["structuredContent"]["stdout"]


async def open_ways(stack):
    session = stack.enter_context(Session(audit=True))
    awaited = await stack.enter_async_context(AsyncSession(audit=True))
    started = perf_counter()
    process = subprocess.Popen([sys.executable, *SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    bare = BareClient(stack.enter_context(process))
    print(f"start to handshake: {perf_counter() - started:.2f} s")
    server = StdioServerParameters(command=sys.executable, args=SERVER, env=dict(os.environ))
    client = await stack.enter_async_context(Client(server))

    async def library(command):
        return session.shell(command).stdout

    async def awaited_library(command):
        return (await awaited.shell(command)).stdout

    async def sdk(command):
        return (await client.call_tool("shell", {"command": command})).structured_content["stdout"]

    return {"Session": library, "AsyncSession": awaited_library, "MCP, bare client": bare.shell, "MCP, SDK client": sdk}


async def main():
    async with AsyncExitStack() as stack:
        base = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        for name in ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "PWD"):
            (base / name).mkdir()
            os.environ[name] = str(base / name)
        os.chdir(base / "PWD")
        Path("text").write_text(("x" * 79 + "\n") * 12_500)
        ways = await open_ways(stack)
        for job, size, rounds in JOBS:
            times = {way: [] for way in ways}
            for _ in range(rounds):
                for way, shell in ways.items():
                    started = perf_counter()
                    output = await shell(f"head -c {size} text")
                    times[way].append(perf_counter() - started)
                    assert len(output) == size
            for way, taken in times.items():
                print(
                    f"{job:<11}{way:<18}{median(taken) * 1000:8.2f} ms{median(taken) / median(times['Session']):6.1f}x"
                )


if __name__ == "__main__":
    asyncio.run(main())

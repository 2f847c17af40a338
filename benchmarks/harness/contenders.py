"""Each way to run a command, with its policy built once: read anything, write the workspace and /tmp, no network.

An opener takes the workspace and an ExitStack. It returns a function from an argv to its seconds, exit code and
output. Imports wait until then, as a larger process would slow the contenders that fork.
"""

import json
import os
import shutil
import subprocess
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

from benchmarks.harness.json_process import JsonProcess
from benchmarks.harness.supplies import NODE_MODULES

SRT_LIBRARY = NODE_MODULES / "@anthropic-ai/sandbox-runtime/dist/index.js"


def native_codex():
    """The program that the npm package's Node script starts."""
    return next(map(str, NODE_MODULES.glob("@openai/codex-*/vendor/*/bin/codex")), None)


def missing_peers():
    present = {
        "nono-py": find_spec("nono_py"),
        "sandlock": find_spec("sandlock"),
        "Codex": native_codex(),
        "srt": SRT_LIBRARY.exists() and all(map(shutil.which, ("node", "bwrap", "socat", "rg"))),
    }
    return [name for name, found in present.items() if not found]


def available(names):
    missing = tuple(missing_peers())
    return [name for name in names if not name.startswith(missing)]


def outcome(seconds, result):
    if isinstance(result, dict):
        return seconds, result["exitCode"], result["stdout"] + result["stderr"]
    code = result.returncode if isinstance(result, subprocess.CompletedProcess) else result.exit_code
    output = result.stdout + result.stderr
    return seconds, code, output if isinstance(output, str) else output.decode(errors="replace")


def timed(call):
    def run(argv):
        began = perf_counter()
        result = call(argv)
        return outcome(perf_counter() - began, result)

    return run


def bare(workspace, stack):
    return timed(partial(subprocess.run, cwd=workspace, capture_output=True))


def turngate(workspace, stack, **options):
    from turngate import Session

    return timed(stack.enter_context(Session(workspace, **options)).shell)


def turngate_async(workspace, stack):
    import asyncio

    from turngate import AsyncSession

    runner, session = stack.enter_context(asyncio.Runner()), AsyncSession(workspace)
    stack.callback(lambda: runner.run(session.close()))

    async def run(argv):
        began = perf_counter()
        result = await session.shell(argv)
        return outcome(perf_counter() - began, result)

    return lambda argv: runner.get_loop().run_until_complete(run(argv))


def nono(workspace, stack):
    from nono_py import AccessMode, CapabilitySet, sandboxed_exec

    os.environ.pop("LD_PRELOAD", None)  # A simulated machine sets it, and nono-py refuses to pass it on.
    capabilities = CapabilitySet()
    capabilities.allow_path("/", AccessMode.READ)
    capabilities.allow_file("/dev/null", AccessMode.READ_WRITE)
    for folder in (workspace, "/tmp"):
        capabilities.allow_path(folder, AccessMode.READ_WRITE)
    capabilities.block_network()
    return timed(partial(sandboxed_exec, capabilities, cwd=workspace, inherit_env=True))


def sandlock(workspace, stack):
    from sandlock import Sandbox

    policy = Sandbox(fs_readable=["/"], fs_writable=[workspace, "/tmp", "/dev/null"], cwd=workspace)
    return timed(stack.enter_context(policy).run)


def codex(workspace, stack):
    server = stack.enter_context(JsonProcess([native_codex(), "app-server"], cwd=workspace, stderr=subprocess.DEVNULL))
    server.request("initialize", {"clientInfo": {"name": "benchmark", "version": "1"}})
    params = {"cwd": workspace, "sandboxPolicy": {"type": "workspaceWrite"}, "timeoutMs": 600_000}
    return timed(lambda argv: server.request("command/exec", {"command": argv, **params}))


def srt_settings(workspace):
    return {
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": [workspace, "/tmp"], "denyWrite": []},
    }


def srt(workspace, stack):
    import shlex

    command = ["node", Path(__file__).with_name("srt.mjs"), SRT_LIBRARY, json.dumps(srt_settings(workspace))]
    node = stack.enter_context(JsonProcess(command, cwd=workspace))

    def together(*argvs):
        node.send([shlex.join(argv) for argv in argvs])
        return node.receive()

    def run(argv):
        return together(argv)[0]

    run.together = together
    return run


def command_line(*prefix):
    def opener(workspace, stack):
        run = bare(workspace, stack)
        return lambda argv: run([*prefix, *argv])

    return opener


def srt_command_line(workspace, stack):
    Path(os.environ["HOME"], ".srt-settings.json").write_text(json.dumps(srt_settings(workspace)))
    return command_line("srt", "--")(workspace, stack)


CODEX_SANDBOX = ("sandbox", "-P", ":workspace", "--")
OPENERS = {
    "bare": bare,
    "turngate": turngate,
    "turngate, async": turngate_async,
    "nono-py": nono,
    "sandlock": sandlock,
    "Codex": codex,
    "srt": srt,
    "turngate sandbox": command_line("turngate", "sandbox", "--"),
    "turngate run": command_line("turngate", "run", "--"),
    "Codex, native": command_line(native_codex(), *CODEX_SANDBOX),
    "Codex, npm launcher": command_line("codex", *CODEX_SANDBOX),
    "srt, command line": srt_command_line,
}

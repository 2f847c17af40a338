"""Runs one hook command, outside the sandbox, within a time limit and a size limit."""

import os
import selectors
import shutil
import signal
import subprocess
from contextlib import suppress

from turngate.config.hook_scripts import PROJECT_VARIABLES
from turngate.config.settings import HookCommand
from turngate.errors import ConfigError
from turngate.gate.hooks.answers import HookFault
from turngate.gate.time_limit import POLL_SECONDS, TimeLimit

MAX_OUTPUT_BYTES = 16 << 20


def run_command(hook: HookCommand, payload: bytes, cwd: str, limit: TimeLimit) -> tuple[int, str, str]:
    """The exit status and both streams. What a hook that finished has left running is its own business."""
    _check_pins(hook)
    limit.check()
    try:
        process = subprocess.Popen(
            [shutil.which("bash", path=os.defpath) or "bash", "--norc", "-c", hook.command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=hook.project if hook.anchored else cwd,
            env=_environment(hook, cwd),
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise HookFault("could not start", str(error)) from None
    with process:
        try:
            stdout, stderr = _exchange(process, payload, limit)
            while process.returncode is None:
                limit.check()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
        except BaseException:
            _kill_group(process.pid)
            raise
    return process.returncode, stdout.decode("utf-8-sig", "replace"), stderr.decode("utf-8", "replace")


def _check_pins(hook: HookCommand) -> None:
    if not (hook.pins and hook.project):
        return
    from turngate.config.trust import fingerprint

    for path, pin in hook.pins:
        try:
            unchanged = fingerprint(path, hook.project) == pin
        except ConfigError:
            unchanged = False
        if not unchanged:
            raise HookFault(f"was not run, as {path} changed since the project was trusted")


def _environment(hook: HookCommand, cwd: str) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in ("BASH_ENV", "ENV")}
    variables.update(dict.fromkeys(PROJECT_VARIABLES, hook.project or cwd))
    # Otherwise a `json.py` that a sandboxed command left in the workspace would run here, with no sandbox.
    import_path = [*hook.import_folders, *filter(os.path.isabs, variables.get("PYTHONPATH", "").split(os.pathsep))]
    variables.update(PYTHONSAFEPATH="1", PYTHONDONTWRITEBYTECODE="1", PYTHONPATH=os.pathsep.join(import_path))
    return variables


def _exchange(process: subprocess.Popen[bytes], payload: bytes, limit: TimeLimit) -> tuple[bytearray, bytearray]:
    assert process.stdin and process.stdout and process.stderr
    received = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
    unsent = memoryview(payload)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.PollSelector() as selector:
        selector.register(process.stdin.fileno(), selectors.EVENT_WRITE)
        for descriptor in received:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map():
            limit.check()
            # The pipes usually close when the hook exits, but a child of it may hold them.
            exited = process.poll() is not None
            ready = selector.select(0 if exited else POLL_SECONDS)
            if exited and not ready:
                break
            for key, _ in ready:
                if key.fd in received:
                    if not _receive(key.fd, received[key.fd]):
                        selector.unregister(key.fd)
                elif not (unsent := _send(key.fd, unsent)):
                    selector.unregister(key.fd)
                    process.stdin.close()
    stdout, stderr = received.values()
    return stdout, stderr


def _send(descriptor: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(descriptor, unsent) :]
    except BrokenPipeError:  # a hook need not read its input
        return unsent[:0]


def _receive(descriptor: int, received: bytearray) -> bool:
    chunk = os.read(descriptor, 1 << 16)
    received += chunk
    if len(received) > MAX_OUTPUT_BYTES:
        raise HookFault(f"printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
    return bool(chunk)


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)

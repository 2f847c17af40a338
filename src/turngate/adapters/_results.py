"""A result, for frameworks that know only an exit code and two streams."""

from dataclasses import replace

from turngate import Advice, Result

LARGE_OUTPUT_CAP = 10 << 20
"""For frameworks whose own code reads a command's output, and expects this much of it."""

_CODES_WITHOUT_A_PROCESS = {"timed_out": 124, "failed": 125, "cancelled": 130}
_NOT_ALLOWED = 126
_PLAIN_ADVICE = "Do not work around the sandbox. If the task needs this, tell the user."


def succeeded(result: Result) -> bool:
    return result.status == "completed" and not result.exit_code


def exit_code(result: Result) -> int:
    """The command line's convention. It is zero only for a call that ran to its end."""
    if result.status == "completed":
        return result.exit_code or 0
    return result.exit_code or _CODES_WITHOUT_A_PROCESS.get(result.status, _NOT_ALLOWED)


def notice(result: Result) -> str:
    """What the model must hear besides the output: why it did not run, and what was blocked. Mostly empty."""
    # The gate's advice names parameters that the framework's own tool does not have.
    notes = [_PLAIN_ADVICE if isinstance(note, Advice) else note for note in result.notes]
    return replace(result, exit_code=None, stdout="", stderr="", replacement=None, notes=notes).model_output


def error_output(result: Result) -> str:
    return on_own_lines(result.stderr, notice(result))


def on_own_lines(first: str, second: str) -> str:
    return f"{first}\n{second}" if first and second and not first.endswith("\n") else first + second

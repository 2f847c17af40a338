"""Evaluating a Starlark file into the calls that it makes.

One expression can exhaust memory or the native stack, and the interpreter cannot be stopped inside it. So only a file
of calls with literal arguments is evaluated here. Any other gets a process with limits, which runs this file as a
script; that is why it imports nothing from the package.
"""

import os
import re
import sys
from importlib.util import find_spec
from typing import Any, NamedTuple

MAX_SECONDS = 2
MAX_MEMORY = 512 * 1024 * 1024
MAX_CALLS = 20_000
MAX_OUTPUT = 8 * 1024 * 1024

_FUNCTIONS = ("prefix_rule", "network_rule", "host_executable")
_PRELUDE = "".join(
    f"def {name}(*args, **kwargs):\n    _record({name!r}, call_stack(), args, kwargs)\n" for name in _FUNCTIONS
)
_FILE = "<rules>"
_LINE = re.compile(rf"{_FILE}:(\d+)")

_GAP = r"(?>\s++|#[^\r\n]*+)*+"
_STRING = r"""(?:"(?!"")(?>[^"\\\n]|\\.)*+"|'(?!'')(?>[^'\\\n]|\\.)*+')"""


def _items(item: str) -> str:
    return rf"{_GAP}(?>{item}{_GAP}(?:,{_GAP}|(?=[\])])))*+"


_LIST = rf"\[{_items(_STRING)}\]"
_ARGUMENT = rf"(?:\w++ *+= *+)?(?:{_STRING}|\[{_items(f'(?:{_STRING}|{_LIST})')}\])"
_ONLY_LITERAL_CALLS = re.compile(rf"(?>{_GAP}(?:{'|'.join(_FUNCTIONS)})\({_items(_ARGUMENT)}\))*+{_GAP}")


class Call(NamedTuple):
    function: str
    line: int
    args: list[Any]
    kwargs: dict[str, Any]


class EvaluationError(Exception):
    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def evaluate(text: str) -> list[Call]:
    if find_spec("starlark") is None:
        raise EvaluationError("rules need starlark-pyo3: install turngate with its extra `rules`, which may take Rust")
    return _evaluate_here(text) if _ONLY_LITERAL_CALLS.fullmatch(text) else _evaluate_apart(text)


def _evaluate_here(text: str) -> list[Call]:
    import starlark

    calls: list[Call] = []

    def record(function: str, stack: str, args: list[Any], kwargs: dict[str, Any]) -> None:
        if len(calls) == MAX_CALLS:
            raise EvaluationError(f"more than {MAX_CALLS} rules")
        calls.append(Call(function, _last_line(stack) or 1, args, kwargs))

    dialect = starlark.Dialect.extended()
    dialect.enable_f_strings = True
    dialect.enable_load = False
    module = starlark.Module()
    module.add_callable("_record", record)
    try:
        prelude = starlark.parse("<built-in>", _PRELUDE, dialect)
        starlark.eval(module, prelude, starlark.Globals.extended_by([starlark.LibraryExtension.CallStack]))
        starlark.eval(module, starlark.parse(_FILE, text, dialect), starlark.Globals.standard())
    except starlark.StarlarkError as error:
        cause = re.search(r"^error: (?:EvaluationError: )?(.*)", str(error), re.MULTILINE)
        raise EvaluationError((cause[1] if cause else str(error))[:500], _last_line(str(error))) from None
    return calls


def _last_line(trace: str) -> int | None:
    lines = _LINE.findall(trace)
    return int(lines[-1]) if lines else None


def _evaluate_apart(text: str) -> list[Call]:
    import json
    import signal
    import subprocess

    import starlark

    library = os.path.dirname(os.path.dirname(starlark.__file__))
    too_slow = EvaluationError(f"took more than {MAX_SECONDS} seconds to evaluate")
    try:
        child = subprocess.run(
            [sys.executable, "-I", "-S", __file__, library],
            input=json.dumps(text).encode(),
            capture_output=True,
            timeout=10 * MAX_SECONDS,  # The limit proper is on processor time, which a busy machine does not use up.
        )
    except subprocess.TimeoutExpired:
        raise too_slow from None
    except OSError as error:
        raise EvaluationError(f"could not start Python to evaluate it: {error}") from None
    if child.returncode == -signal.SIGXCPU:
        raise too_slow
    if child.returncode:
        raise EvaluationError(f"nests too deeply, or needs more than {MAX_MEMORY >> 20} MiB to evaluate")
    answer = json.loads(child.stdout)
    if isinstance(answer, dict):
        raise EvaluationError(answer["cause"], answer["line"])
    return [Call(*call) for call in answer]


def _serve() -> None:
    import json
    import resource

    for limit, most in (
        (resource.RLIMIT_CPU, MAX_SECONDS),
        (resource.RLIMIT_AS, MAX_MEMORY),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard))
    sys.path.append(sys.argv[1])
    try:
        answer = json.dumps(_evaluate_here(json.load(sys.stdin)))
        if len(answer) > MAX_OUTPUT:
            raise EvaluationError(f"its rules take more than {MAX_OUTPUT >> 20} MiB")
    except EvaluationError as error:
        answer = json.dumps({"cause": str(error), "line": error.line})
    sys.stdout.write(answer)


if __name__ == "__main__":
    _serve()

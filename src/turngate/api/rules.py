"""The rules that match one argv, in the JSON of `codex execpolicy check`."""

from collections.abc import Sequence

from turngate.errors import ConfigError
from turngate.gate.options import PathLike, strings
from turngate.rules.ruleset import STRICTNESS
from turngate.rules.starlark_files import MAX_FILE_LENGTH, load_rules
from turngate.text import printable


def check_rules(
    files: Sequence[PathLike], command: Sequence[str], *, resolve_host_executables: bool = False
) -> dict[str, object]:
    if isinstance(command, str) or not command:
        raise ConfigError(f"the command to check must be a list of a program and its arguments, not {command!r}")
    rules = load_rules([(path, _read(path)) for path in strings("files", files)])
    matches, resolved = rules.check(command, resolve_paths=resolve_host_executables)
    program = resolved.rpartition("/")[2] if resolved else command[0]
    described = []
    for rule in matches:
        fields = {
            "matchedPrefix": [program, *command[1 : len(rule.pattern)]],
            "decision": rule.decision,
            "resolvedProgram": resolved,
            "justification": rule.justification,
        }
        described.append({"prefixRuleMatch": {key: value for key, value in fields.items() if value is not None}})
    report: dict[str, object] = {"matchedRules": described}
    if matches:
        report["decision"] = max((rule.decision for rule in matches), key=STRICTNESS.__getitem__)
    return report


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read(MAX_FILE_LENGTH + 1)
    except OSError as error:
        raise ConfigError(printable(f"{path}: cannot be read: {error.strerror}")) from None
    except UnicodeDecodeError:
        raise ConfigError(printable(f"{path}: is not UTF-8 text; save it as UTF-8")) from None

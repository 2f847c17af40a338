"""The entry point. Each subcommand is a module with `add_arguments` and `run`, and only the one in use is loaded."""

import gc
import os
import sys

from turngate.errors import TurngateError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

TIMED_OUT = 124
COULD_NOT_DO_ITS_JOB = 125

# Name: module, and one line of help.
COMMANDS = {
    "run": ("run", "run a command in the sandbox, and ask about what it blocks"),
    "sandbox": ("sandbox", "run a command in the sandbox once, with no questions"),
    "patch": ("patch", "apply a patch, and ask if the policy calls for it"),
    "explain": ("explain", "say what would happen to a command, and why"),
    "rules check": ("rules_check", "show which rules match a command"),
    "serve": ("serve", "serve Codex's JSON-RPC wire on the standard streams"),
    "app-server": ("serve", "the same as serve, under the name that Codex's SDK uses"),
    "mcp": ("mcp", "serve the tools over MCP on the standard streams"),
    "doctor": ("doctor", "try what this machine can enforce"),
    "log": ("log", "show the audit trail"),
    "trust": ("trust", "trust a project's configuration, rules and hooks"),
    "answers": ("answers", 'list or remove the answers saved with "always"'),
    "cache clear": ("cache", "remove what commands wrote to tool caches"),
}
_WORK_ON_WINDOWS = ("explain", "rules check", "doctor")
# What these take is added to every command that an agent runs.
_WRAP_A_COMMAND = ("run", "sandbox")
_TAKE_A_COMMAND = (*_WRAP_A_COMMAND, "explain", "rules check")


def main() -> int:
    words = _with_subcommand_first(sys.argv[1:])
    name = next((name for name in COMMANDS if words[: name.count(" ") + 1] == name.split()), None)
    try:
        status = _run(name, words[name.count(" ") + 1 :]) if name else _without_subcommand(words)
        if sys.stdout and not sys.stdout.closed:
            sys.stdout.flush()
    except TurngateError as error:
        from turngate.cli.policy_options import with_flag_names

        complain(with_flag_names(error))
        return COULD_NOT_DO_ITS_JOB
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        _drop(1)
        return 141
    except OSError as error:
        _drop(1)
        complain(str(error))
        return COULD_NOT_DO_ITS_JOB
    if name in _WRAP_A_COMMAND:
        # All is written and closed, and taking the interpreter apart would only keep the caller waiting.
        from turngate.sandbox.watch import exit_without_waiting

        exit_without_waiting(status)
    return status


def complain(message: str) -> None:
    from turngate import printable

    try:
        if sys.stderr:
            # Indented, so that a line break in a path or a hook's reason cannot start a message of its own.
            print("turngate:", "\n  ".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)
    except OSError:  # With nowhere to say it, the exit status still has to be right.
        _drop(2)


def _drop(stream: int) -> None:
    """Or the interpreter would fail again while flushing it at exit, and change the status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _run(name: str, words: list[str]) -> int:
    if sys.platform == "win32" and name not in _WORK_ON_WINDOWS:
        from turngate.sandbox.platforms import unsupported

        raise unsupported()
    if name in ("run", "sandbox", "patch") and sys.platform == "linux":
        from turngate.sandbox.helper.launch import KEEPER, start_early

        _fill_closed_streams()
        start_early(KEEPER)
    if name not in _WRAP_A_COMMAND and hasattr(sys.stdout, "reconfigure"):
        # A path or a command can hold characters that the locale has none for.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make no garbage, and collecting what they made, at exit too, would slow a short command.
    gc.disable()
    module = __import__(f"turngate.cli.{COMMANDS[name][0]}", fromlist=["run"])
    arguments = _parse(name, module.add_arguments, words)
    gc.freeze()
    gc.enable()
    if name in _TAKE_A_COMMAND:
        _warn_of_a_script(arguments.command)
    status: int = module.run(arguments)
    gc.freeze()
    return status


def _parse(name: str, add_arguments: Callable[[object], None], words: list[str]) -> Any:
    if name in _WRAP_A_COMMAND:
        from turngate.cli.plain_options import PlainOptions

        add_arguments(options := PlainOptions())
        if arguments := options.parse(words):
            return arguments
    from turngate.cli.parser import Parser

    add_arguments(parser := Parser(f"turngate {name}", COMMANDS[name][1]))
    return parser.parse(words, takes_a_command=name in _TAKE_A_COMMAND)


def _warn_of_a_script(command: list[str]) -> None:
    """Or `explain 'git push'` would seem to say that no rule minds it."""
    if len(command) == 1 and len(words := command[0].split()) > 1 and "/" not in words[0]:
        complain("the whole of that is taken as a program's name; for a script, use -- bash -c '...'")


def _fill_closed_streams() -> None:
    """Or the next descriptor to be opened would be taken for one of them."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) < 3:
        pass
    os.close(descriptor)


def _with_subcommand_first(words: list[str]) -> list[str]:
    """Codex's SDK puts `--config KEY=VALUE` in front of `app-server`."""
    if words[:1] == ["help"] and words[1:]:
        return [*words[1:], "--help"]
    index = 0
    while words[index : index + 1] in (["--config"], ["-c"]):
        index += 2
    return [*words[index : index + 1], *words[:index], *words[index + 1 :]]


def _without_subcommand(words: list[str]) -> int:
    from turngate import __version__
    from turngate.errors import choose_from

    if words[:1] in (["--version"], ["-V"]):
        print(f"turngate {__version__}")
        return 0
    if words and not {"-h", "--help", "help"}.intersection(words[:2]):
        if words[0].startswith("-"):
            raise TurngateError("options go after the command, as in `turngate run -s read-only -- ls`")
        raise TurngateError(choose_from("command", words[0], list(COMMANDS)))
    print("usage: turngate COMMAND [OPTIONS]\n\nThe permission runtime for coding agents.\n")
    print("\n".join(f"  {name:<13}{summary}" for name, (_, summary) in COMMANDS.items()))
    print("\n`turngate COMMAND --help` lists a command's options.")
    return 0 if words else COULD_NOT_DO_ITS_JOB

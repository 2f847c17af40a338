"""Which variables change what a command does. Each is given as `NAME=value`, or by its name if no value is seen."""

import re
from collections.abc import Iterable, Sequence

from turngate.rules.words import UNKNOWN

_HOLDS_A_COMMAND = re.compile(
    r"[A-Z0-9_]*(EDITOR|VISUAL|PAGER|BROWSER|ASKPASS|COMMAND|_CMD|_PROGRAM|WRAPPER|RUNNER|LAUNCHER|_RSH)"
    r"|FCEDIT|GIT_(SSH|EXTERNAL_DIFF)|LESS(OPEN|CLOSE)|CC|CXX|CPP|FC|LD|AR|AS|MAKE|RUSTC"
)
_CHANGES_CODE = re.compile(
    # The loader, the shell, and where programs and their settings are found.
    r"(LD|DYLD|BASH|XDG|GLIBC|OPENSSL)_.*|.*PATH|.*HOME|ENV|IFS|PS[0-4]|PROMPT_COMMAND|ZDOTDIR|(GLOB|EXEC)IGNORE"
    r"|POSIXLY_CORRECT|TEXTDOMAIN.*"
    # Bash evaluates what is assigned to these as arithmetic.
    r"|S?RANDOM|OPTIND|HISTCMD|SECONDS|BASHPID"
    # Helper programs, extra options and other files of settings.
    rf"|{_HOLDS_A_COMMAND.pattern}|.*(SHELL|_BIN|_EXECUTABLE)"
    r"|.*(OPT|OPTS|OPTIONS|FLAGS|_ARGS|PLUGINS?|PRELOAD|STARTUP|_RC|RCFILE)|.*CONFIG.*|(WGET|INPUT|CONDA)RC|LESS.*"
    # Interpreters, toolchains and package managers.
    r"|(GIT|SSH|PIP|UV|YARN|PNPM|BUN|DENO|CARGO|RUSTUP|BUNDLE|GEM|LUA|PHP|DOTNET|CORECLR|CMAKE|GCC|PYENV|R)_.*"
    r"|(PYTHON|PERL|RUBY|MAKE|RUSTC|RUSTDOC).*|GO(ROOT|ENV|PROXY|TOOLCHAIN|WORK|CACHEPROG)|VIRTUAL_ENV|CONDA_PREFIX"
    r"|LDLIBS|RM|.*_MODULE",
    re.IGNORECASE,
)
_HARMLESS = re.compile(
    r"LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|COLUMNS|LINES|CI|NO_COLOR|FORCE_COLOR|CLICOLOR(_FORCE)?"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8|IOENCODING|FAULTHANDLER)|CARGO_TERM_COLOR"
    r"|GIT_((AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)|TERMINAL_PROMPT|OPTIONAL_LOCKS)"
)
# How a model keeps a program from waiting for a person, or `read` from trimming a line.
_SWITCHED_OFF = re.compile(r"[A-Z_]*PAGER=(cat)?|[A-Z_]*EDITOR=(true|:)|IFS=")
# Programs read upper-case names, so these are the script's own. npm and proxies are the exceptions.
_SCRIPT_OWN = re.compile(r"(?!npm_|yarn_|pnpm_|.*_proxy$)[a-z_][a-z0-9_]*")
_COUNT_INTO_A_VARIABLE = re.compile(r"%[-+ #'.*0-9hjlLtz]*+n")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def change_code(variables: Iterable[str]) -> bool:
    """Whether setting these could make an allowed command run other code than its rule's author had in mind."""
    names = (name_and_value(variable)[0] for variable in variables if not _is_inert(variable))
    return any(not _NAME.fullmatch(name) or _CHANGES_CODE.fullmatch(name) for name in names)


def are_inert(variables: Iterable[str]) -> bool:
    """The higher bar for commands that no rule allows: each is known to be harmless."""
    return all(map(_is_inert, variables))


def command_in(variable: str) -> str:
    """Its value, if programs run that as a command."""
    name, value = name_and_value(variable)
    # A bar in front of LESSOPEN's command asks for a pipe.
    return value.lstrip("|-") if _HOLDS_A_COMMAND.fullmatch(name) and not _SWITCHED_OFF.fullmatch(variable) else ""


def printf_may_assign(arguments: Sequence[str]) -> bool:
    """Bash's does so with `-v`, and for `%n` in its format."""
    form = next((word for word in arguments if word != "--"), "")
    return form.startswith("-v") or UNKNOWN in form or bool(_COUNT_INTO_A_VARIABLE.search(form))


def name_and_value(variable: str) -> tuple[str, str]:
    name, _, value = variable.partition("=")
    return name.removesuffix("+"), value


def _is_inert(variable: str) -> bool:
    name = name_and_value(variable)[0]
    return bool(_HARMLESS.fullmatch(name) or _SCRIPT_OWN.fullmatch(name) or _SWITCHED_OFF.fullmatch(variable))

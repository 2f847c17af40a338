"""Which variables change what a command does."""

import re
from collections.abc import Iterable

_CHANGES_CODE = re.compile(
    # The loader, the shell, and where programs and their settings are found.
    r"(LD|DYLD|BASH|XDG|GLIBC|OPENSSL)_.*|.*PATH|.*HOME|ENV|IFS|PS[0-4]|PROMPT_COMMAND|ZDOTDIR|(GLOB|EXEC)IGNORE"
    r"|POSIXLY_CORRECT|TEXTDOMAIN.*"
    # Bash evaluates what is assigned to these as arithmetic.
    r"|S?RANDOM|OPTIND|HISTCMD|SECONDS|BASHPID"
    # Helper programs, extra options and other files of settings.
    r"|.*(SHELL|EDITOR|VISUAL|PAGER|BROWSER|ASKPASS|COMMAND|_CMD|_BIN|_PROGRAM|_EXECUTABLE|WRAPPER|RUNNER|LAUNCHER)"
    r"|.*(OPT|OPTS|OPTIONS|FLAGS|_ARGS|PLUGINS?|PRELOAD|STARTUP|_RC|RCFILE|_RSH)|.*CONFIG.*|(WGET|INPUT|CONDA)RC|LESS.*"
    # Interpreters, toolchains and package managers.
    r"|(GIT|SSH|PIP|UV|YARN|PNPM|BUN|DENO|CARGO|RUSTUP|BUNDLE|GEM|LUA|PHP|DOTNET|CORECLR|CMAKE|GCC|PYENV|R)_.*"
    r"|(PYTHON|PERL|RUBY|MAKE|RUSTC|RUSTDOC).*|GO(ROOT|ENV|PROXY|TOOLCHAIN|WORK|CACHEPROG)|VIRTUAL_ENV|CONDA_PREFIX"
    r"|CC|CXX|CPP|FC|LD|LDLIBS|AR|AS|RM|.*_MODULE",
    re.IGNORECASE,
)
_HARMLESS = re.compile(
    r"LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|COLUMNS|LINES|CI|NO_COLOR|FORCE_COLOR|CLICOLOR(_FORCE)?"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8|IOENCODING|FAULTHANDLER)|CARGO_TERM_COLOR"
    r"|GIT_((AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)|TERMINAL_PROMPT|OPTIONAL_LOCKS)"
)
# Programs read upper-case names, so these are the script's own. npm and proxies are the exceptions.
_SCRIPT_OWN = re.compile(r"(?!npm_|yarn_|pnpm_|.*_proxy$)[a-z_][a-z0-9_]*")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def change_code(names: Iterable[str]) -> bool:
    """Whether setting these could make an allowed command run other code than its rule's author had in mind."""
    return any(not _is_inert(name) and (not _NAME.fullmatch(name) or _CHANGES_CODE.fullmatch(name)) for name in names)


def are_inert(names: Iterable[str]) -> bool:
    """The higher bar for commands that no rule allows: each name is known to be harmless."""
    return all(map(_is_inert, names))


def _is_inert(name: str) -> bool:
    return bool(_HARMLESS.fullmatch(name) or _SCRIPT_OWN.fullmatch(name))

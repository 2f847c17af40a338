"""Commands known to only read, judged by their options."""

import re
from collections.abc import Callable, Sequence

from turngate.rules.variables import are_inert, printf_may_assign
from turngate.rules.words import UNKNOWN, program_name

_Test = Callable[[Sequence[str]], bool]

_WITH_ANY_ARGUMENTS = re.compile(
    r":|basename|break|cat|cd|cksum|cmp|column|comm|continue|cut|df|dirname|du|echo|exit|expand|expr|false|fold|free"
    r"|[ef]?grep|groups|head|hexdump|id|ls|md5sum|nl|nproc|numfmt|od|paste|printenv|ps|pwd|readlink|realpath|rev|seq"
    r"|sha(1|256|512)?sum|sleep|stat|strings|tac|tail|tr|true|type|uname|uptime|wc|which|whoami"
)
_FIND_ACTIONS = re.compile(r"-(execdir|ok|okdir|delete|fls|fprint|fprint0|fprintf)")
_GIT_READER = re.compile(
    r"blame|cat-file|check-ignore|describe|diff|diff-tree|for-each-ref|grep|log|ls-files|ls-tree|merge-base|rev-list"
    r"|rev-parse|shortlog|show|show-ref|status|--version"
    r"|stash (list|show)|worktree list|remote get-url|reflog( show| -n| -[0-9]+)"
)
_GIT_BARRED = (
    *("--exec", "--ext-diff", "--filters", "--help", "--open-files-in-pager", "--output", "--paginate"),
    *("--show-signature", "--textconv"),
)
_GIT_RUNS_GPG = re.compile(r"%G|%\(\*?signature")
_GIT_LISTING = re.compile(r"-[alrv]+|--(all|remotes|verbose|show-current|no-color)|--(format|sort)=.*")
_GIT_FILTERS = frozenset(("--list", "--contains", "--merged", "--no-merged", "--points-at"))
_GIT_SETTINGS = re.compile(r"(--(global|local) )?(-l|--list|(--get(-all|-regexp)? )?\w[\w-]*\.[\w.-]+)")


def only_reads(words: Sequence[str]) -> bool:
    """It says nothing about the command that `xargs` or `find -exec` goes on to run."""
    if reads_with_any_arguments(words[0]):
        return True
    name, arguments = program_name(words[0]), words[1:]
    if name == "printf":
        return not printf_may_assign(arguments)
    judged = _BY_OPTIONS.get(name)
    # A variable, or a wildcard at the start of a word, could turn into any option.
    hidden = any(UNKNOWN in word and (word[0] in (UNKNOWN, "-") or "$" in word) for word in arguments)
    return judged is not None and not hidden and judged(arguments)


def reads_with_any_arguments(program: str) -> bool:
    return bool(_WITH_ANY_ARGUMENTS.fullmatch(program_name(program)))


def _without(letters: str, *long_options: str) -> _Test:
    def is_barred(word: str) -> bool:
        if word.startswith("--"):
            # Long options may be abbreviated.
            given = word.partition("=")[0]
            return given != "--" and any(option.startswith(given) for option in long_options)
        return word.startswith("-") and any(letter in word for letter in letters)

    return lambda arguments: not any(map(is_barred, arguments))


def _with_only(letters: str, accepts: Callable[[list[tuple[str, str]], list[str]], bool]) -> _Test:
    """`letters` are as getopt takes them, and `accepts` gets the options and the operands."""

    def test(arguments: Sequence[str]) -> bool:
        import getopt

        try:
            options, operands = getopt.getopt(list(arguments), letters)
        except getopt.GetoptError:
            return False
        # A wildcard may become several words, and so move the rest.
        return UNKNOWN not in "".join(value for _, value in options) and accepts(options, operands)

    return test


def _sed(options: list[tuple[str, str]], operands: list[str]) -> bool:
    from turngate.rules.text_programs import sed_only_prints

    programs = [value for option, value in options if option == "-e"] or operands[:1]
    return _are_operands(operands) and all(UNKNOWN not in it and sed_only_prints(it) for it in programs)


def _awk(_options: list[tuple[str, str]], operands: list[str]) -> bool:
    from turngate.rules.text_programs import awk_only_prints

    # To gawk, a file under /inet is a socket.
    are_files = _are_operands(operands) and not any(word.startswith("/inet") for word in operands)
    return are_files and all(UNKNOWN not in it and awk_only_prints(it) for it in operands[:1])


def _uniq(_options: list[tuple[str, str]], operands: list[str]) -> bool:
    # A second operand is a file to write.
    return len(operands) <= 1 and UNKNOWN not in "".join(operands)


def _are_operands(words: Sequence[str]) -> bool:
    return not any(word.startswith("-") for word in words)


def _find(arguments: Sequence[str]) -> bool:
    # Of two, the first may be only the value of `-name`, which would hide the second among a command's arguments.
    return arguments.count("-exec") <= 1 and not any(map(_FIND_ACTIONS.fullmatch, arguments))


def _git(arguments: Sequence[str]) -> bool:
    while arguments and arguments[0] in ("--no-pager", "-P", "--no-optional-locks"):
        arguments = arguments[1:]
    if not arguments or " " in arguments[0] or any(map(_GIT_RUNS_GPG.search, arguments)):
        return False
    action, rest = arguments[0], arguments[1:]
    if _GIT_READER.fullmatch(action) or _GIT_READER.fullmatch(" ".join(arguments[:2])):
        return _without("O" if action == "grep" else "", *_GIT_BARRED)(rest)
    if action == "config":
        return bool(_GIT_SETTINGS.fullmatch(" ".join(rest)))
    others = [word for word in rest if word not in _GIT_FILTERS and not _GIT_LISTING.fullmatch(word)]
    if action in ("branch", "tag") and ("-l" in rest or _GIT_FILTERS.intersection(rest)):
        # A name is then one to look for, not one to create.
        return _are_operands(others)
    return action in ("branch", "tag", "remote", "reflog") and not others


def _test(arguments: Sequence[str]) -> bool:
    # `-v` evaluates a subscript, and with it any substitution inside.
    return "-v" not in arguments and "-R" not in arguments


_BY_OPTIONS: dict[str, _Test] = {
    **dict.fromkeys(("[", "test"), _test),
    **dict.fromkeys(("node", "python", "python3"), lambda arguments: list(arguments) == ["--version"]),
    "awk": _with_only("F:v:", _awk),
    "base64": _without("o", "--output"),
    "command": lambda arguments: bool(arguments) and arguments[0] in ("-v", "-V"),
    "date": lambda arguments: all(re.fullmatch(r"\+.*|-u|-R|-I[a-z]*|--utc", word) for word in arguments),
    "diff": _without("l", "--paginate"),
    "env": lambda arguments: not arguments,
    "fd": _without("lxX", "--list-details", "--exec-batch"),
    "file": _without("CzZp", "--compile", "--uncompress", "--uncompress-noreport", "--preserve-date"),
    "find": _find,
    "git": _git,
    "jq": _without(""),
    "read": _with_only("r", lambda _, names: are_inert(names)),
    "rg": _without("z", "--pre", "--hostname-bin", "--search-zip"),
    "sed": _with_only("nEre:", _sed),
    "sort": _without("oT", "--output", "--compress-program", "--temporary-directory"),
    "tree": _without("oR"),
    "uniq": _with_only("cdDiuzf:s:w:", _uniq),
    "xargs": _with_only("0rd:I:L:n:P:", lambda _, command: bool(command)),
}

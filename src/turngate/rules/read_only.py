"""Commands known to only read, judged by their options. An option that is not listed is not known."""

import re
from collections.abc import Callable, Sequence

from turngate.rules.words import UNKNOWN, program_name

_WITH_ANY_ARGUMENTS = re.compile(
    r":|basename|cat|cd|cmp|comm|cut|df|dirname|du|echo|expand|expr|false|fold|[ef]?grep|groups|head|id|ls|md5sum|nl"
    r"|nproc|numfmt|od|paste|pwd|readlink|realpath|rev|seq|sha(1|256|512)sum|sleep|stat|tac|tail|tr|true|type|uname"
    r"|wc|which|whoami"
)
_FIND_ACTIONS = re.compile(r"-(exec|execdir|ok|okdir|delete|fls|fprint|fprint0|fprintf)")
_SED_ADDRESS = r"(\d+|\$|/[^/\\\[\n]*/)"
_SED_PRINT = re.compile(rf"({_SED_ADDRESS}(,({_SED_ADDRESS}|\+\d+))?[pq](;\s*|$))+")
_GIT_READERS = frozenset(
    ("blame", "describe", "diff", "log", "ls-files", "ls-tree", "merge-base", "rev-list", "rev-parse", "shortlog")
) | {"show", "status"}
_GIT_LISTING = re.compile(r"-[alrv]+|--(list|all|remotes|verbose|show-current|no-color)|--(format|sort)=.*")


def only_reads(words: Sequence[str]) -> bool:
    name, arguments = program_name(words[0]), words[1:]
    if _WITH_ANY_ARGUMENTS.fullmatch(name):
        return True
    judged = _BY_OPTIONS.get(name)
    # A variable, or a wildcard at the start of a word, could turn into any option.
    hidden = any(UNKNOWN in word and (word[0] in (UNKNOWN, "-") or "$" in word) for word in arguments)
    return judged is not None and not hidden and judged(arguments)


def _without(letters: str, *long_options: str) -> Callable[[Sequence[str]], bool]:
    def is_barred(word: str) -> bool:
        if word.startswith("--"):
            # Long options may be abbreviated.
            given = word.partition("=")[0]
            return given != "--" and any(option.startswith(given) for option in long_options)
        return word.startswith("-") and any(letter in word for letter in letters)

    return lambda arguments: not any(map(is_barred, arguments))


def _sed(arguments: Sequence[str]) -> bool:
    operands = [word for word in arguments if word not in ("-n", "-E")]
    return bool(operands and _SED_PRINT.fullmatch(operands[0])) and not any(word[:1] == "-" for word in operands)


def _uniq(arguments: Sequence[str]) -> bool:
    # A second operand is a file to write.
    options = next((i for i, word in enumerate(arguments) if not re.fullmatch(r"-[cdDiuz]+", word)), len(arguments))
    return len(arguments) - options <= 1 and UNKNOWN not in "".join(arguments)


def _git(arguments: Sequence[str]) -> bool:
    while arguments and arguments[0] in ("--no-pager", "-P", "--no-optional-locks"):
        arguments = arguments[1:]
    if not arguments:
        return False
    action, rest = arguments[0], arguments[1:]
    if action in ("branch", "tag", "remote"):
        return all(map(_GIT_LISTING.fullmatch, rest))
    barred = ("--output", "--ext-diff", "--textconv", "--exec", "--paginate", "--show-signature", "--help")
    return action in _GIT_READERS and _without("", *barred)(rest) and not any("%G" in word for word in rest)


def _test(arguments: Sequence[str]) -> bool:
    # `-v` evaluates a subscript, and with it any substitution inside.
    return "-v" not in arguments and "-R" not in arguments


_BY_OPTIONS: dict[str, Callable[[Sequence[str]], bool]] = {
    "[": _test,
    "base64": _without("o", "--output"),
    "command": lambda arguments: bool(arguments) and arguments[0] in ("-v", "-V"),
    "date": lambda arguments: all(re.fullmatch(r"\+.*|-u|-R|-I[a-z]*|--utc", word) for word in arguments),
    "diff": _without("l", "--paginate"),
    "file": _without("CzZp", "--compile", "--uncompress", "--uncompress-noreport", "--preserve-date"),
    "find": lambda arguments: not any(map(_FIND_ACTIONS.fullmatch, arguments)),
    "git": _git,
    "jq": _without(""),
    "printf": _without("v"),
    "rg": _without("z", "--pre", "--hostname-bin", "--search-zip"),
    "sed": _sed,
    "sort": _without("oT", "--output", "--compress-program", "--temporary-directory"),
    "test": _test,
    "tree": _without("oR"),
    "uniq": _uniq,
}

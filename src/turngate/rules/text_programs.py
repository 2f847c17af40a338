"""Programs for sed and awk that only print. One that is not recognised is taken to do more."""

import re


def _regex(end: str) -> str:
    """Versions of sed differ on whether a delimiter counts inside brackets, so none may stand there."""
    brackets = rf"\[\^?+(?>\[:[a-z]++:\]|[^{end}\[\]\\\n])++\]"
    return rf"(?>[^{end}\[\\\n]|\\.|{brackets})*+[{end}]"


_ADDRESS = rf"(?:[0-9]++|\$|/{_regex('/')})"
_LINES = rf"(?:{_ADDRESS}(?:,(?:{_ADDRESS}|\+[0-9]++))?!? *+)?"
_SUBSTITUTE = "|".join(rf"s[{end}]{_regex(end)}(?>[^{end}\\\n]|\\.)*+[{end}][gipI0-9]*+" for end in "/|#")
_SED = re.compile(rf"(?> *+{_LINES}(?:\{{|(?:[pqd=}}]|{_SUBSTITUTE}) *+(?:;|(?=\}})|\Z)))++")
_AWK_DOES_MORE = re.compile(r"system|getline|ARGV|[@|]|\\\r?\n")


def sed_only_prints(program: str) -> bool:
    return bool(_SED.fullmatch(program))


def awk_only_prints(program: str) -> bool:
    # Before the first `print`, `>` can only compare.
    return not _AWK_DOES_MORE.search(program.replace("||", " ")) and ">" not in program.partition("print")[2]

"""Finding secrets, patches and stored heredocs in a command or sentence. Every pattern takes linear time."""

import re

from turngate.gate.audit.redact import REDACTED
from turngate.policy.environment import looks_secret

# From the script's start, so that the heredoc is a real one and not a part of a string or a comment.
_HEREDOC = (
    r"""(?>[^'"#\\`<$(]|'[^']*+'|"[^"\\`$]*+(?>\$(?:\w|\{\w++\})[^"\\`$]*+)*+"|\$(?:\w|\{\w++\})|\((?!\()"""
    r"""|(?<!\S)#[^\n]*+\n)*+<<-? ?(['"]?)(\w++)\1((?>[^\n'"\\`<(]|'[^'\n]*+'|"[^"\\`(\n]*+")*+)\n"""
)
# The last command of the heredoc's line, if all that it does with the text is to store or print it.
_STORES_ITS_INPUT = r"(?:^|[\n;&])[ \t]*+(?:cat|tee)[ \t][^\n;&|(#]*+\Z"
_PRIVATE_KEY = r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]*+-----(?>[A-Za-z\d+/=\r\n]|\\n| (?=[\w+/=]{16}|\S* -----))*+"
_URL_LOGIN = r"(?<=://)(?:[^/@\s:]*+:[^/\s]+|[\w-]{20,}+)(?=@)"
_HEADER = r"(?i)((?:authorization|cookie)[\"']?: *+[\"']?|\bbearer )(?:[^\"'\n;&|`$<>]|; (?=\w+=))+"
_LOGIN_OPTION = r"((?<!\S)(?:-u|--user|--proxy-user)[ =]?[\"']?[^\s:]{0,256}+:(?!\d+\b|//))[^\s\"';&|`]+"
_TOKEN_STARTS = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "xox", "npm_"),
    *("hf_", "pypi-", "AKIA", "ASIA", "AIza", "eyJ"),
)
_TOKEN = rf"(?<![\w-])(?:{'|'.join(_TOKEN_STARTS)})(?=[\w.-]{{0,64}}[A-Z\d])[\w.-]{{16,}}"
_NAMED = r"(?<![\w-])([\w-]++)(?:\\?[\"']? ?[=:] ?| ++)"
_VALUE = r"""(?>\\?"(?>[^"\\]|\\.)*+"?|'[^']*+'?|\\.|[^\s"'\\;&|])++"""
# What follows one of these plain words is a secret, as in `aws configure set aws_secret_access_key VALUE`.
_SETTING_ENDS = ("_key", "_token", "_secret", "_password", "authtoken")


def without_secrets(text: str) -> str:
    # Each pattern is compiled only when the text could match it, as most commands need none of them.
    lowered = text.lower()
    if "<<" in text:
        text = _without_heredocs(text)
    if "PRIVATE KEY" in text:
        text = re.sub(_PRIVATE_KEY, REDACTED, text)
    if "://" in text and "@" in text:
        text = re.sub(_URL_LOGIN, REDACTED, text)
    if "authorization" in lowered or "cookie" in lowered or "bearer " in lowered:
        text = re.sub(_HEADER, rf"\1{REDACTED}", text)
    if "-u" in text and ":" in text:
        text = re.sub(_LOGIN_OPTION, rf"\1{REDACTED}", text)
    if any(start in text for start in _TOKEN_STARTS):
        text = re.sub(_TOKEN, REDACTED, text)
    return _without_named_values(text) if " " in text or "=" in text or ":" in text else text


def _without_heredocs(script: str) -> str:
    """Only text that cannot run is left out, or a script could hide commands by calling them a file."""
    parts = []
    while opening := re.match(_HEREDOC, script):
        body, end, rest = f"{script[opening.end() :]}\n".partition(f"\n{opening[2]}\n")
        # An empty body, or an indented delimiter, ends it before the place that was found.
        if re.search(rf"(?m)^\t*+{opening[2]}$", body) or opening[3][:1].strip(" \t>;&|"):
            break
        if not opening[1] and ("$(" in body or "`" in body):
            break
        if not opening[1] and "\\\n" in body:  # Joined lines can spell the delimiter, and end it earlier.
            break
        if body.lstrip().startswith("*** Begin Patch"):
            body = "[patch left out]"
        elif _only_stores(opening):
            body = f"[{len(body)} characters left out]"
        parts += [opening[0], body, end]
        script = rest
    return "".join((*parts, script)).removesuffix("\n") if parts else script


def _only_stores(opening: re.Match[str]) -> bool:
    """Its command is a `cat` or `tee` in no pipe, and in no group whose end could pipe the text on to a shell."""
    head = opening[0].removesuffix("\n")
    is_grouped = "(" in head or "{ " in head or "{\n" in head
    return not (is_grouped or re.search("[;&|]", opening[3])) and bool(re.search(_STORES_ITS_INPUT, head))


def is_secret_argument(option: str, word: str) -> bool:
    if option in ("-u", "--user", "--proxy-user"):
        return REDACTED in without_secrets(f"{option} {word}")
    return option.startswith("--") and "=" not in option and _is_secret_name(option) and not word.startswith("-")


def _is_secret_name(name: str) -> bool:
    return looks_secret(name.strip("-").replace("-", "_"), "")


def _without_named_values(text: str) -> str:
    """`NAME=value`, `"name": value` and `--name value`."""
    parts, done, seen = [], 0, 0
    for named in re.finditer(_NAMED, text):
        name, end = named[1], named.end()
        if named.start() < seen or not _is_secret_name(name):
            continue
        if named[0].rstrip() == name:
            takes_a_value = name.startswith("--") or name.lower().endswith(_SETTING_ENDS)
            if not takes_a_value or text.startswith("-", end):
                continue
        if not text.startswith((REDACTED, ":"), end) and (value := re.compile(_VALUE).match(text, end)):
            seen = value.end()
            if "$(" in value[0] or "`" in value[0]:  # A command, which must not be able to hide here.
                continue
            parts += [text[done:end], REDACTED]
            done = value.end()
    return "".join((*parts, text[done:]))

"""Finding secrets and patch bodies in a command or a sentence. Every pattern takes time linear in the text."""

import re

from turngate.gate.audit.redact import REDACTED
from turngate.policy.environment import looks_secret

# From the script's start, so that the heredoc is a real one and not a part of a string or a comment.
_PATCH_HEREDOC = r"""(?:[^'"#\\`<]|'[^']*+'|"[^"\\]*+")*+<<-? ?(['"]?)(\w++)\1[^\n'"]*+\n(?=\s*+\*\*\* Begin Patch)"""
_PRIVATE_KEY = r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]*+-----(?:[A-Za-z\d+/=\r\n]|\\n| (?=[\w+/=]{16}|\S* -----))*+"
_URL_LOGIN = r"(?<=://)(?:[^/@\s:]*+:[^/\s]+|[\w-]{20,}+)(?=@)"
_HEADER = r"(?i)((?:authorization|cookie)[\"']?: *+[\"']?|\bbearer )(?:[^\"'\n;&|`$<>]|; (?=\w+=))+"
_LOGIN_OPTION = r"((?<!\S)(?:-u|--user|--proxy-user)[ =]?[\"']?[^\s:]{0,256}+:(?!\d+\b|//))[^\s\"';&|`]+"
_TOKEN_STARTS = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "xox", "npm_"),
    *("hf_", "pypi-", "AKIA", "ASIA", "AIza", "eyJ"),
)
_TOKEN = rf"(?<![\w-])(?:{'|'.join(_TOKEN_STARTS)})(?=[\w.-]{{0,64}}[A-Z\d])[\w.-]{{16,}}"
_NAMED = r"(?<![\w-])([\w-]++)(?:\\?[\"']? ?[=:] ?| ++)"
_VALUE = r"""(?:\\?"(?:[^"\\]|\\.)*+"?|'[^']*+'?|\\.|[^\s"'\\;&|])++"""
# What follows one of these plain words is a secret, as in `aws configure set aws_secret_access_key VALUE`.
_SETTING_ENDS = ("_key", "_token", "_secret", "_password", "authtoken")


def without_secrets(text: str) -> str:
    # Each pattern is compiled only when the text could match it, as most commands need none of them.
    lowered = text.lower()
    if "*** Begin Patch" in text:
        text = _without_patch(text)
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


def _without_patch(script: str) -> str:
    """Only text that cannot run is left out, or a script could hide commands by calling them a patch."""
    parts = []
    while opening := re.match(_PATCH_HEREDOC, script):
        body, end, rest = f"{script[opening.end() :]}\n".partition(f"\n{opening[2]}\n")
        if "<<-" in opening[0] and f"\t{opening[2]}\n" in body:
            break
        if not opening[1] and ("$(" in body or "`" in body):
            break
        parts += [opening[0], "[patch left out]", end]
        script = rest
    return "".join((*parts, script)).removesuffix("\n") if parts else script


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

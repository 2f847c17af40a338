"""Finding secrets in a script or sentence by their form or their name. Every pattern takes linear time."""

import re
from collections.abc import Iterator

from turngate.gate.audit.redact import Span, is_secret_name

_QUOTED = r"""'"'"'[^']*+'"'"'|\\"(?>[^\\"]|\\[^"])*+\\"|"(?>[^"\\]|\\.)*+"|'[^']*+'"""
_BARE = r"""(?:[^\s"'\\;&|<>]|\\[^"\n])"""
# As in `grep "token=" file`, where the quotation mark ends a string and does not begin a value.
_CLOSING_QUOTE = r"""["'](?:\s|\Z|[;&|),][^"'\s]{0,64}+\s)"""
_VALUE = (
    rf"""(?!{_CLOSING_QUOTE})(?:\[(?:(?>{_QUOTED}),? ?){{1,64}}+\]"""
    rf"""|(?>{_QUOTED})(?:"'"'[^']*+'|\\''[^']*+'|[^\s"'\\;&|<>,)}}\]])*+|["']?{_BARE}++)"""
)
_ASSIGNS = r"""(?:\\?["'])?\]?(?:: ?\w{1,16} = |:[-=]|[+?]?=(?![=>])| *+(?::(?![:=]|\d{1,5}\b)|[:?]?=>?(?!=)) *+)"""
_NAMED = rf"(?<![\w-])([\w-]++)(?:(?P<tag>>)|{_ASSIGNS})"
_ELEMENT_TEXT = r"[^<\n]{1,256}+(?=</)"

_TOKEN_STARTS = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "sk_test_", "rk_live_"),
    *("whsec_", "xox", "xapp-", "npm_", "hf_", "pypi-", "dckr_pat_", "dop_v1_", "hvs.", "gsk_", "ya29.", "SG."),
    *("AKIA", "ASIA", "AIza", "eyJ", "AGE-SECRET-KEY-"),
)
_TOKEN = rf"(?<![\w-])(?:{'|'.join(map(re.escape, _TOKEN_STARTS))})(?=[\w.-]{{0,64}}[A-Z\d])[\w.-]{{16,}}"

# Each pattern's group is the secret. It is compiled only for a text that holds one of its words, as few do.
_FORMS = {
    ("private key",): (
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]*+-----"
        r"(?>[A-Za-z\d+/=\r\n]|\\n| (?=[\w+/=]{16}|\S{0,99} -----))*+)"
    ),
    ("://",): (
        r"""://([^/@\s:]*+:(?:[^/\s]+|(?!\d++/)[^\s"'@]{1,128}+)|[\w.%-]{16,}+)@"""
        r"|(?:hooks\.slack\.com/\w++/|/api/webhooks/|/bot(?=\d++:))([\w/:-]++)"
    ),
    ("authorization", "cookie", "bearer "): (
        r"""(?i)(?:(?:authorization|cookie)\\?["']?: *+(?:\\?["'])?|(?<!-)\bbearer )"""
        r"""((?:[^"'\\\n;&|`$<>]|; (?=\w++=))++)"""
    ),
    ("password", "identified"): (
        rf"(?i:\bidentified (?:with \w++ )?by|\b(?:login|user|role) \S{{1,64}}+\s++password|\bwith password)"
        rf"\s++({_VALUE})|\bPASSWORD[ (]((?>{_QUOTED}))|(?i:\bpassword is) (?![a-z]++\b)({_VALUE})"
    ),
    ("auth",): rf"""(?:auth ?= ?|Auth)\([^,()\n]{{1,64}}+, ?((?>{_QUOTED}))""",
    ("value",): (r"""(?i:pass|secret|token|key)\w{0,32}+["']?,?\s++["']?(?i:value)["']?: ?""" + f"({_VALUE})"),
}


def token_spans(text: str) -> Iterator[Span]:
    """Those that their issuer's prefix gives away."""
    if len(text) > 16 and any(map(text.__contains__, _TOKEN_STARTS)):
        yield from (token.span() for token in re.finditer(_TOKEN, text))


def secret_spans(text: str) -> Iterator[Span]:
    lowered = text.lower()
    for words, pattern in _FORMS.items():
        if any(map(lowered.__contains__, words)):
            for found in re.finditer(pattern, text):
                yield literal_part(text, *found.span(found.lastindex or 0))
    if "=" in text or ":" in text or "</" in text:
        yield from _named_values(text)


def literal_part(text: str, start: int, end: int) -> Span:
    """A value up to its first command substitution, as a command must not be able to hide in it."""
    value = re.split(r"\$\(|`", text[start:end], maxsplit=1)[0]
    names_a_variable = re.fullmatch(r'"?(?:\$\{?[A-Z_]*\}?)?"?', value)
    return start, start if names_a_variable else start + len(value)


def _named_values(text: str) -> Iterator[Span]:
    """`NAME=value`, `"name": value`, `env["NAME"] = value`, `<name>value</name>` and their like."""
    seen = 0
    for named in re.finditer(_NAMED, text):
        if named.start() < seen or not is_secret_name(named[1]):
            continue
        if value := re.compile(_ELEMENT_TEXT if named["tag"] else _VALUE).match(text, named.end()):
            span = literal_part(text, *value.span())
            # A substitution may hold more of them, but reading a long one again and again would take quadratic time.
            seen = span[1] if len(value[0]) < 1024 else value.end()
            yield span

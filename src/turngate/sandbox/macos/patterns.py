"""Regular expressions in Seatbelt's dialect, which works on bytes and has no look-around, laziness or flags."""

import re

from turngate.errors import SandboxError
from turngate.policy.access import Glob

AND_BELOW = "(/.*)?$"
_SPECIAL = frozenset(".*+?^$(){}|[]\\")
_CLASS = r"\[\^?(?:\\.|[^\]\\])+\]"
_TOKEN = re.compile(rf"\[\^/\]\*\?|{_CLASS}|\\.|\(\?<?[=!:]|.", re.DOTALL)
_START, _END = "^(?s:", r"[/]*?)\Z"
_DOUBLED_SLASH = r"^(?s:)\Z"
_ASCII = [chr(code) for code in range(1, 128) if chr(code) != "/"]
# The bytes of a character beyond ASCII. It takes in control characters too, which only widens a deny.
_WIDE = "[^ -~]+"


def quoted(text: str) -> str:
    return "".join(f"\\{char}" if char in _SPECIAL else char for char in text)


def in_any_case(text: str) -> str:
    """Most Macs' disks ignore case, so `.GIT` would be `.git`."""
    return "".join(f"[{c.lower()}{c.upper()}]" if c.isascii() and c.isalpha() else quoted(c) for c in text)


def inside(folder: str) -> str:
    return f"^{quoted(folder.rstrip('/'))}/"


def glob_regex(glob: Glob) -> str:
    """Matches all that the pattern denies. Where it cannot be exact, it matches more."""
    folder, names = glob[0], [name for name in glob[2] if name != _DOUBLED_SLASH]
    body = "".join(f"{_name_regex(name)}/" if name else "(.*/)?" for name in names)
    return inside(folder) + (body[:-1] + AND_BELOW if names[-1] else body.removesuffix("(.*/)?") + ".+$")


def _name_regex(python_regex: str) -> str:
    """From wcmatch's regex for one name. Its look-arounds rule out only `.`, `..` and `/`, which no name holds."""
    if not (python_regex.startswith(_START) and python_regex.endswith(_END)):
        raise SandboxError(f"a deny pattern cannot be put to Seatbelt ({python_regex}), so nothing was run")
    parts, depth = [], 0
    for token in _TOKEN.findall(python_regex[len(_START) : -len(_END)]):
        if token.startswith("(") or token == ")":
            if not depth and not token.endswith(("=", "!")):
                return "[^/]+"
            depth += -1 if token == ")" else 1
        elif not depth:
            parts.append(_token_regex(token))
    return "[^/]+" if parts == ["[^/]*"] else "".join(parts)


def _token_regex(token: str) -> str:
    if token == "[^/]*?":
        return "[^/]*"
    if token == ".":
        return f"([^/]|{_WIDE})"
    if not token.startswith("["):
        return quoted(token[-1])
    # Only letters and digits go between brackets, where dialects disagree on how to escape the rest.
    members = [char for char in _ASCII if re.fullmatch(token, char)]
    if token.startswith("[^"):
        left_out = "".join(char for char in _ASCII if char.isalnum() and char not in members)
        return f"([^/{left_out}]|{_WIDE})"
    plain = "".join(filter(str.isalnum, members))
    choices = [f"[{plain}]"] * bool(plain) + [quoted(char) for char in members if not char.isalnum()]
    return f"({'|'.join([*choices, _WIDE])})"

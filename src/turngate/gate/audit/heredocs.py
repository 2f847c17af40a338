"""Leaving out the heredocs that are a file's content or a patch. Every pattern takes linear time."""

import re

# From the script's start, so that the heredoc is a real one and not a part of a string or a comment.
_HEREDOC = (
    r"""(?>[^'"#\\`<$(]|'[^']*+'|"[^"\\`$]*+(?>\$(?:\w|\{\w++\})[^"\\`$]*+)*+"|\$(?:\w|\{\w++\})|\((?!\()"""
    r"""|(?<!\S)#[^\n]*+\n)*+<<-? ?(['"]?)(\w++)\1((?>[^\n'"\\`<(]|'[^'\n]*+'|"[^"\\`(\n]*+")*+)\n"""
)
# The last command of the heredoc's line, if all that it does with the text is to store or print it.
_STORES_ITS_INPUT = r"(?:^|[\n;&])[ \t]*+(?:sudo )?(?:cat|tee|patch|git apply|chpasswd)[ \t][^\n;&|(#]*+\Z"
_PIPE_TO_A_FILE = r"\| *+(?:sudo )?tee [^;&|]*+\Z"


def without_heredocs(script: str) -> str:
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
    """Its command is in no pipe that could lead to a shell, and in no group whose end could be."""
    rest = re.sub(_PIPE_TO_A_FILE, "", opening[3])
    if re.search("[;&|]", rest):
        return False
    head = opening[0][: opening.start(3)] + rest
    return not ("(" in opening[0] or "{ " in head or "{\n" in head) and bool(re.search(_STORES_ITS_INPUT, head))

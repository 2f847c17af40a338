"""Reading the usual script without the grammar, whose tree takes several times as long to check, and more to import.

That is simple commands joined by `&&`, `||`, `|`, `;` or line breaks. Any other script is left to `tree`.
"""

import re

from turngate.rules.syntax import MAX_PIPES, Syntax
from turngate.rules.words import COMPUTED, DESCRIPTOR, NAME, with_substitutions

_BARE_WORDS = r"[\w./:=,@%+ -]++"
_SUBSTITUTION = re.compile(rf"\$\(({_BARE_WORDS})\)")
_EXPANSION = rf"\$(?:{NAME}|\?|\{{{NAME}\}}|\({_BARE_WORDS}\))"
_WORD = rf"""(?>[\w./:=,@%+*?~^-]++|'[^']*+'|"(?>[^"\\$`]++|\\[^\n]|{_EXPANSION})*+"|{_EXPANSION})++(?![^ \t\n;&|])"""
# How agents pass a commit message. Inside a substitution, bash may end the document at any line that starts with EOF.
_MESSAGE_START = "\"$(cat <<'EOF'\n"
_MESSAGE = rf"""{re.escape(_MESSAGE_START)}(?>(?!EOF)[^\\\n]*+\n)*+EOF\n *+\)"(?![^ \t\n;&|])"""
# A word with any redirect's operator before it, a separator, or all that is left when it is neither.
_TOKEN = re.compile(
    rf"[ \t]*+(?:(?:(?:{DESCRIPTOR})?(>&(?=[0-9])|>>?|<) *+)?({_WORD}|{_MESSAGE})|(&&|\|\|?|[;\n])|(.+))", re.DOTALL
)


def read_chain(text: str) -> Syntax | None:
    if text.count("|") > MAX_PIPES:
        return None
    syntax = Syntax()
    typed: list[str] = []
    writes, joint, is_begun = False, ";", False
    for operator, word, separator, _ in _TOKEN.findall(text + "\n"):
        if word:
            is_begun = True
            if "$(" in word and not (word := _follow_substitutions(word, syntax)):
                return None
            if operator:
                writes = syntax.add_redirect(operator, word) or writes
            else:
                typed.append(word)
        elif separator and typed:
            if not syntax.add_command(typed, writes, joint == "|"):
                return None
            typed, writes, joint, is_begun = [], False, separator, False
        elif separator != "\n" or is_begun:
            return None
    return syntax if joint in (";", "\n") else None


def _follow_substitutions(word: str, syntax: Syntax) -> str:
    """Gives nothing if some may be only quoted text."""
    syntax.plain = False
    if word.startswith(_MESSAGE_START):
        syntax.nested.append("cat")
        syntax.inputs.append(word[len(_MESSAGE_START) : word.rindex("EOF")])
        return COMPUTED
    if "'" in word or "\\" in word:
        return ""
    syntax.nested += _SUBSTITUTION.findall(word)
    return with_substitutions(word)

"""Reading words from a syntax tree, checked against the text that they came from."""

import re
from typing import NamedTuple

from tree_sitter import Node

from turngate.rules.heredocs import first_code
from turngate.rules.syntax import Budget, Syntax
from turngate.rules.words import ASSIGNMENT, DESCRIPTOR, RESERVED, SIMPLE_WORD, with_substitutions

CHAINS = frozenset(("program", "list", "pipeline"))
BLOCKS = frozenset(("subshell", "compound_statement", "if_statement", "while_statement", "for_statement"))
_CLAUSES = frozenset(("do_group", "elif_clause", "else_clause", "case_statement", "case_item", "negated_command"))
_SUBSTITUTIONS = frozenset(("command_substitution", "process_substitution"))
STRUCTURES = CHAINS | BLOCKS | _CLAUSES | _SUBSTITUTIONS | {"function_definition", "c_style_for_statement"}
REDIRECTS = frozenset(("file_redirect", "heredoc_redirect", "herestring_redirect"))
_PLAIN_OPERATORS = frozenset(("&&", "||", ";", "|"))
_WORD_ENDS = (b"", b" ", b"\t", b"\n", b";", b"&", b"|", b"<", b">", b"(", b")")
_NUMBER_OR_NAME = re.compile(r"[0-9]+|\{\w+\}")
_MAY_HIDE_A_COMMAND = re.compile(r"[`\n;&|]|[$<>]\(")


class Place(NamedTuple):
    """What a node inherits from those around it."""

    writes: bool = False
    piped: bool = False
    redirects: tuple[Node, ...] = ()
    """The grammar hangs those of `a && b >f` on the whole list; they belong to its last command."""


NOWHERE = Place()


class WordReader:
    def __init__(self, source: bytes, budget: Budget) -> None:
        self.syntax = Syntax()
        self.doubted = False
        self._source = source
        self._budget = budget
        self._found: list[tuple[Node, Place]] = []

    def _text(self, node: Node) -> str:
        text = self._source[node.start_byte : node.end_byte].decode(errors="replace")
        self._budget.spend(len(text) // 8)
        return text

    def _expect_blank(self, start: int, end: int, blanks: bytes = b" \t") -> None:
        if self._source[start:end].strip(blanks):
            self.doubted = True

    def _expect_word_end(self, end: int) -> None:
        if self._source[end : end + 1] not in _WORD_ENDS:
            self.doubted = True

    def _children(self, node: Node, blanks: bytes = b" \t") -> list[Node]:
        children = node.children
        position = node.start_byte
        for child in children:
            start, end = child.byte_range
            if self._source[position:start].strip(blanks):
                self.doubted = True
            position = end
        self._expect_blank(position, node.end_byte, blanks)
        return children

    def _token(self, node: Node) -> str:
        kind = node.type
        if kind in _PLAIN_OPERATORS:
            return kind
        self.syntax.plain = False
        if kind == "comment":
            self.doubted = self.doubted or self._source[node.start_byte - 1 : node.start_byte] not in b" \t\n;&|("
        elif kind == "variable_name":
            self.syntax.variables.append(self._text(node))
        elif kind in RESERVED:
            self._expect_word_end(node.end_byte)
        if kind in ("((", "select"):
            self.syntax.understood = False
        return kind

    def _parts(self, parts: list[Node], words: list[str], redirects: list[Node]) -> None:
        for part in parts:
            if part.type in REDIRECTS:
                # The words that follow would be out of order.
                self.doubted = self.doubted or (part is not parts[-1] and not all(map(ASSIGNMENT.match, words)))
                redirects.append(part)
            else:
                self._expect_word_end(part.end_byte)
                words.append(self._word(part))
                self._drop_descriptor(words, part.end_byte)

    def _drop_descriptor(self, words: list[str], end: int) -> None:
        """The grammar takes the start of `0<file` and `{name}>file` for an argument."""
        if self._source[end : end + 1] in (b"<", b">") and _NUMBER_OR_NAME.fullmatch(words[-1]):
            self.doubted = not re.fullmatch(DESCRIPTOR, words.pop()) or self.doubted

    def _word(self, node: Node) -> str:
        """The word as typed if expanding it runs nothing; else its substitutions are followed, and it is unquoted."""
        text = self._text(node)
        if SIMPLE_WORD.fullmatch(text):
            return text
        self.syntax.plain = False
        self._search(node)
        return with_substitutions(text)

    def _search(self, top: Node) -> None:
        """Find the substitutions in a word or an expression."""
        pending = [(top, False)]
        while pending:
            node, exotic = pending.pop()
            kind = node.type
            if kind in STRUCTURES or kind in ("command", "redirected_statement"):
                self.doubted = self.doubted or kind not in _SUBSTITUTIONS or (exotic and "$((" in self._text(node))
                self._found.append((node, NOWHERE))
            elif kind in ("concatenation", "string", "command_name", "variable_assignment"):
                pending += [(child, exotic) for child in self._children(node, b" \t\n" if kind == "string" else b"")]
            elif node.child_count and not SIMPLE_WORD.fullmatch(self._text(node)):
                # Arithmetic, subscripts and `${x@P}` can all run what a variable holds.
                self.syntax.understood = False
                # The grammar takes `$ name` for a variable.
                self.doubted = self.doubted or kind == "simple_expansion"
                pending += [(child, True) for child in self._children(node, b" \t\n" if kind == "array" else b" \t")]
            elif node.is_named or kind == "``":
                self._leaf(kind, self._text(node), exotic=exotic)

    def _leaf(self, kind: str, text: str, *, exotic: bool) -> None:
        if kind == "string_content":
            self.doubted = self.doubted or first_code(text) is not None
        elif exotic:
            # Single quotes do not always quote here.
            self.doubted = self.doubted or bool(_MAY_HIDE_A_COMMAND.search(text))
        else:
            self.doubted = self.doubted or not SIMPLE_WORD.fullmatch("_" + text)

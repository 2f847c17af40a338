"""Collecting a script's simple commands from its syntax tree.

The grammar can differ from bash and report no error, so it is trusted for structure alone. Words are read from the
text, and all text between nodes is accounted for. Whatever does not add up is a doubt, which brings in `rough`.
"""

import re
from typing import NamedTuple

from tree_sitter import Node

from turngate.rules.grammar import join_lines, parse
from turngate.rules.heredocs import find_heredoc, first_code
from turngate.rules.rough import rough_commands
from turngate.rules.syntax import Budget, SimpleCommand, Syntax
from turngate.rules.words import ASSIGNMENT, COMPUTED, RESERVED, SIMPLE_WORD, UNKNOWN, WORD, expand, is_literal, unquote

_CHAINS = frozenset(("program", "list", "pipeline"))
_BLOCKS = frozenset(("subshell", "compound_statement", "if_statement", "while_statement", "for_statement"))
_CLAUSES = frozenset(("do_group", "elif_clause", "else_clause", "case_statement", "case_item", "negated_command"))
_SUBSTITUTIONS = frozenset(("command_substitution", "process_substitution"))
_STRUCTURES = _CHAINS | _BLOCKS | _CLAUSES | _SUBSTITUTIONS | {"function_definition", "c_style_for_statement"}
_ENDS_IN_A_COMMAND = frozenset(("list", "pipeline", "negated_command"))
_COMMANDS = frozenset(("command", "declaration_command", "unset_command", "variable_assignments", "test_command"))
_REDIRECTS = frozenset(("file_redirect", "heredoc_redirect", "herestring_redirect"))
_PLAIN_OPERATORS = frozenset(("&&", "||", ";", "|"))
_WORD_ENDS = (b"", b" ", b"\t", b"\n", b";", b"&", b"|", b"<", b">", b"(", b")")
_HARMLESS_TARGETS = ("/dev/null", "/dev/stdout", "/dev/stderr")

_SIMPLE_WORDS = re.compile(rf"{WORD}(?:[ \t]++{WORD})*+", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_ESCAPED_IN_BACKTICKS = re.compile(r"\\([$`\\])")
_DESCRIPTOR = re.compile(r"[0-9]+|\{\w+\}")
_MAY_HIDE_A_COMMAND = re.compile(r"[`\n;&|]|[$<>]\(")


class _Place(NamedTuple):
    """What a node inherits from those around it."""

    writes: bool = False
    piped: bool = False
    redirects: tuple[Node, ...] = ()
    """The grammar hangs those of `a && b >f` on the whole list; they belong to its last command."""


_NOWHERE = _Place()


def read_syntax(text: str, budget: Budget) -> Syntax:
    source, certain = text.encode(errors="replace"), True
    if "\\\n" in text:
        source, certain = join_lines(source)
    reader = _Reader(source, budget)
    reader.read(parse(source))
    if reader.doubted or not certain:
        reader.syntax.understood = False
        reader.syntax.commands += rough_commands(text, budget)
    return reader.syntax


class _Reader:
    def __init__(self, source: bytes, budget: Budget) -> None:
        self.syntax = Syntax()
        self.doubted = False
        self._source = source
        self._budget = budget
        self._found: list[tuple[Node, _Place]] = []

    def read(self, root: Node) -> None:
        self.doubted = root.has_error
        self._expect_blank(0, root.start_byte, b" \t\n")
        self._expect_blank(root.end_byte, len(self._source), b" \t\n")
        # A stack, because a long `&&` list nests deeper than Python may recurse.
        pending = [(root, _NOWHERE)]
        while pending:
            node, place = pending.pop()
            kind = node.type
            if kind in _COMMANDS or kind == "variable_assignment":
                self._command(node, place)
            elif kind in _STRUCTURES:
                self._structure(node, kind, place)
            elif kind == "redirected_statement":
                self._redirected(node, place)
            elif kind in _REDIRECTS:
                self._finish([], place._replace(redirects=(node, *place.redirects)))
            else:
                self.doubted = self.doubted or bool(place.redirects)
                self._word(node)
            while self._found:
                pending.append(self._found.pop())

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
        return children

    def _structure(self, node: Node, kind: str, place: _Place) -> None:
        if kind not in _CHAINS:
            self.syntax.plain = False
        if kind == "command_substitution" and self._source[node.start_byte : node.start_byte + 2] != b"$(":
            self._backticks(node)
            return
        if kind in ("function_definition", "c_style_for_statement"):
            self.syntax.understood = False
        inherited = place
        if place.redirects:
            inherited = _Place(place.writes, place.piped)
            if kind not in _ENDS_IN_A_COMMAND:
                place = inherited = self._block_redirects(kind, place)
        children = self._children(node, b" \t\n")
        for child in children:
            if child.is_named and child.type not in ("comment", "variable_name"):
                self._found.append((child, place if child is children[-1] else inherited))
            elif self._token(child) in ("|", "|&") and kind == "pipeline":
                inherited, place = _Place(place.writes, True), _Place(place.writes, True, place.redirects)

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

    def _backticks(self, node: Node) -> None:
        if quoted := _BACKTICKS.fullmatch(self._text(node).lstrip(" \t")):
            self.syntax.nested.append(_ESCAPED_IN_BACKTICKS.sub(r"\1", quoted[1]))
            # Whether bash also removes this backslash depends on the quotes around the backticks.
            self.doubted = self.doubted or '\\"' in quoted[1]
        else:
            self.doubted = True

    def _redirected(self, node: Node, place: _Place) -> None:
        first, *rest = self._children(node)
        self._found.append((first, _Place(place.writes, place.piped, (*rest, *place.redirects))))

    def _block_redirects(self, kind: str, place: _Place) -> _Place:
        stray: list[str] = []
        writes = self._redirects(place, stray)
        self.doubted = self.doubted or bool(stray)
        if writes and kind not in _BLOCKS:
            self.syntax.commands.append(SimpleCommand((), writes=True))
        return _Place(writes, place.piped)

    def _command(self, node: Node, place: _Place) -> None:
        text = self._text(node)
        self._expect_word_end(node.end_byte)
        if _SIMPLE_WORDS.fullmatch(text) and not text.startswith("[["):
            words = SIMPLE_WORD.findall(text)
            if self._source[node.end_byte : node.end_byte + 1] in (b"<", b">") and _DESCRIPTOR.fullmatch(words[-1]):
                self.doubted = self.doubted or not words[-1].isdigit()
                words.pop()
        elif node.type == "test_command":
            self.syntax.understood = False
            # Between single brackets these end the command, but the grammar reads them as part of the test.
            self.doubted = self.doubted or (not text.startswith("[[") and any(end in text for end in ";&|\n"))
            self._search(node)
            words = []
        elif node.type == "variable_assignment":
            words = [self._word(node)]
        else:
            words = []
            redirects: list[Node] = []
            self._parts(self._children(node), words, redirects)
            place = place._replace(redirects=(*redirects, *place.redirects))
        self._finish(words, place)

    def _parts(self, parts: list[Node], words: list[str], redirects: list[Node]) -> None:
        for part in parts:
            if part.type in _REDIRECTS:
                # The words that follow would be out of order.
                self.doubted = self.doubted or (part is not parts[-1] and not all(map(ASSIGNMENT.match, words)))
                redirects.append(part)
            else:
                self._expect_word_end(part.end_byte)
                words.append(self._word(part))

    def _finish(self, typed: list[str], place: _Place) -> None:
        writes = self._redirects(place, typed) if place.redirects else place.writes
        words: list[str] = []
        for word in typed:
            if not words and (assignment := ASSIGNMENT.match(word)):
                self.syntax.variables.append(assignment[1])
                self.syntax.plain = False
                continue
            if not words and word in RESERVED:
                self.doubted = True
            if word[:1] == "~":
                self.syntax.plain = False
            words += (word,) if is_literal(word) or UNKNOWN in word else expand(word)
        self.syntax.commands.append(SimpleCommand(tuple(words), writes, place.piped))

    def _redirects(self, place: _Place, words: list[str]) -> bool:
        """Whether any writes. The grammar takes arguments after a redirect for its targets: they go to `words`."""
        self.syntax.plain = False
        writes = place.writes
        pending = list(reversed(place.redirects))
        while pending:
            node = pending.pop()
            more: list[Node] = []
            if node.type == "heredoc_redirect":
                self._heredoc(node, words, more)
            elif node.type in _REDIRECTS:
                writes = self._file_redirect(node, words) or writes
            else:
                self.doubted = True
                self._search(node)
            pending += reversed(more)
        return writes

    def _file_redirect(self, node: Node, words: list[str]) -> bool:
        parts = self._children(node)
        if parts and parts[0].type == "file_descriptor":
            self.doubted = self.doubted or not self._text(parts[0]).isdigit()
            parts = parts[1:]
        operator = parts[0].type if parts else ""
        targets: list[str] = []
        self._parts(parts[1:], targets, [])
        if operator.endswith("-") or not targets:
            words += targets
            return False
        words += targets[1:]
        target = targets[0] if is_literal(targets[0]) or UNKNOWN in targets[0] else unquote(targets[0])
        if operator == "<<<":
            self.syntax.inputs.append(target)
            return False
        if target.startswith(("/dev/tcp/", "/dev/udp/")):
            self.syntax.understood = False
        if operator == "<":
            # A computed name could be one of those, which bash opens as a socket.
            return UNKNOWN in target
        return not (target in _HARMLESS_TARGETS or (operator in (">&", "<&") and target.isascii() and target.isdigit()))

    def _heredoc(self, node: Node, words: list[str], redirects: list[Node]) -> None:
        parts = [part for part in node.children if part.type != "file_descriptor"]
        line = [part for part in parts if part.type not in ("heredoc_body", "heredoc_end")]
        if len(line) < 2 or parts[-1].type != "heredoc_end":
            self.doubted = True
            self._search(node)
            return
        position = line[0].end_byte
        for part in line[1:]:
            self._expect_blank(position, part.start_byte)
            position = part.end_byte
        self._after_delimiter(line[2:], words, redirects)
        start = self._source.find(b"\n", position) + 1
        self._expect_blank(position, start - 1)
        document = find_heredoc(self._source, self._text(line[1]), start, strip_tabs=line[0].type == "<<-")
        self.doubted = self.doubted or document is None or document.end != parts[-1].end_byte
        if document:
            self.syntax.inputs.append(document.body)
            if document.expands and first_code(document.body) is not None:
                self._heredoc_code(parts[-2], start, parts[-1].start_byte)

    def _after_delimiter(self, parts: list[Node], words: list[str], redirects: list[Node]) -> None:
        for index, part in enumerate(parts):
            if part.type in ("pipeline", "&&", "||"):
                self._found += [(rest, _NOWHERE) for rest in parts[index:] if rest.is_named]
                return
            self._parts([part], words, redirects)

    def _heredoc_code(self, body: Node, position: int, end: int) -> None:
        """Follow the substitutions that the grammar found, and read roughly from the first that it missed."""
        found = [child for child in body.children if child.type in ("command_substitution", "expansion")]
        for child in (*found, None):
            between = self._source[position : child.start_byte if child else end].decode(errors="replace")
            if (missed := first_code(between)) is not None:
                self.syntax.understood = False
                rest = self._source[position:end].decode(errors="replace")[missed:]
                self.syntax.commands += rough_commands(rest, self._budget)
                return
            if child:
                self._word(child)
                position = child.end_byte

    def _word(self, node: Node) -> str:
        """The word as typed if expanding it runs nothing; else its substitutions are followed, and it is unquoted."""
        text = self._text(node)
        if SIMPLE_WORD.fullmatch(text):
            return text
        self.syntax.plain = False
        self._search(node)
        word = unquote(text)
        return word if UNKNOWN in word else word + COMPUTED

    def _search(self, top: Node) -> None:
        """Find the substitutions in a word or an expression."""
        pending = [(top, False)]
        while pending:
            node, exotic = pending.pop()
            kind = node.type
            if kind in _STRUCTURES or kind in ("command", "redirected_statement"):
                self.doubted = self.doubted or kind not in _SUBSTITUTIONS or (exotic and "$((" in self._text(node))
                self._found.append((node, _NOWHERE))
            elif kind in ("concatenation", "string", "command_name", "variable_assignment"):
                pending += [(child, exotic) for child in self._children(node, b" \t\n" if kind == "string" else b"")]
            elif node.child_count and not SIMPLE_WORD.fullmatch(self._text(node)):
                # Arithmetic, subscripts and `${x@P}` can all run what a variable holds.
                self.syntax.understood = False
                pending += [(child, True) for child in self._children(node, b" \t\n")]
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

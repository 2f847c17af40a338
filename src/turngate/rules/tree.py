"""Collecting a script's simple commands from its syntax tree.

The grammar can differ from bash and report no error, so it is trusted for structure alone. Words are read from the
text, and all text between nodes is accounted for. Whatever does not add up is a doubt, which brings in `rough`.
"""

import re

from tree_sitter import Node

from turngate.rules.grammar import is_parsed_as_it_is, join_lines, parse
from turngate.rules.heredocs import mask_quoted_bodies
from turngate.rules.rough import read_roughly
from turngate.rules.syntax import Budget, Syntax
from turngate.rules.tree_redirects import RedirectReader
from turngate.rules.tree_words import CHAINS, NOWHERE, REDIRECTS, STRUCTURES, Place
from turngate.rules.words import SIMPLE_WORD, WORD

_ENDS_IN_A_COMMAND = frozenset(("list", "pipeline", "negated_command"))
_COMMANDS = frozenset(("command", "declaration_command", "unset_command", "variable_assignments", "test_command"))
_SIMPLE_WORDS = re.compile(rf"{WORD}(?>[ \t]++{WORD})*+", re.DOTALL)
_BACKTICKS = re.compile(r"`((?>[^`\\]|\\.)*+)`", re.DOTALL)
_ESCAPED_IN_BACKTICKS = re.compile(r"\\([$`\\])")


def read_syntax(text: str, budget: Budget) -> Syntax:
    source, certain = text.encode(errors="replace"), True
    if "\\\n" in text:
        source, certain = join_lines(source, budget)
    reader = _Reader(source, budget)
    reader.read(parse(source, budget))
    if reader.doubted and b"<<" in source:
        # A file's content may be all that confused the grammar. Hide it, and see that it was indeed content.
        masked = mask_quoted_bodies(source, budget)
        if masked.starts:
            second = _Reader(masked.to_read, budget)
            second.read(parse(masked.to_parse, budget))
            if not second.doubted and masked.starts <= second.heredoc_starts:
                reader = second
    if reader.doubted or not (certain and is_parsed_as_it_is(source)):
        read_roughly(text, reader.syntax, budget)
    return reader.syntax


class _Reader(RedirectReader):
    def read(self, root: Node) -> None:
        self.doubted = root.has_error
        self._expect_blank(0, root.start_byte, b" \t\n")
        self._expect_blank(root.end_byte, len(self._source), b" \t\n")
        # A stack, because a long `&&` list nests deeper than Python may recurse.
        pending = [(root, NOWHERE)]
        while pending:
            node, place = pending.pop()
            kind = node.type
            if kind in _COMMANDS or kind == "variable_assignment":
                self._command(node, place)
            elif kind in STRUCTURES:
                self._structure(node, kind, place)
            elif kind == "redirected_statement":
                self._redirected(node, place)
            elif kind in REDIRECTS:
                self._finish([], place._replace(redirects=(node, *place.redirects)))
            else:
                self.doubted = self.doubted or bool(place.redirects)
                self._word(node)
            while self._found:
                pending.append(self._found.pop())

    def _structure(self, node: Node, kind: str, place: Place) -> None:
        if kind not in CHAINS:
            self.syntax.plain = False
        if kind == "command_substitution" and not self._text(node).lstrip(" \t").startswith("$("):
            self._backticks(node)
            return
        if kind in ("function_definition", "c_style_for_statement"):
            self.syntax.understood = False
        inherited = place
        if place.redirects:
            inherited = Place(place.writes, place.piped)
            if kind not in _ENDS_IN_A_COMMAND:
                place = inherited = self._block_redirects(kind, place)
        children = self._children(node, b" \t\n")
        for child in children:
            if child.is_named and child.type not in ("comment", "variable_name"):
                self._found.append((child, place if child is children[-1] else inherited))
            elif (token := self._token(child)) in ("|", "|&", "&&", "||") and kind in CHAINS:
                # The grammar may put the whole of `b || c` after the pipe of `a | b || c >f`.
                piped = token in ("|", "|&")
                inherited, place = Place(place.writes, piped), Place(place.writes, piped, place.redirects)

    def _backticks(self, node: Node) -> None:
        if quoted := _BACKTICKS.fullmatch(self._text(node).lstrip(" \t")):
            self.syntax.nested.append(_ESCAPED_IN_BACKTICKS.sub(r"\1", quoted[1]))
            # Whether bash also removes this backslash depends on the quotes around the backticks.
            self.doubted = self.doubted or '\\"' in quoted[1]
        else:
            self.doubted = True

    def _command(self, node: Node, place: Place) -> None:
        text = self._text(node)
        self._expect_word_end(node.end_byte)
        if _SIMPLE_WORDS.fullmatch(text) and not text.startswith("[["):
            words = SIMPLE_WORD.findall(text)
            self._drop_descriptor(words, node.end_byte)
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

    def _finish(self, typed: list[str], place: Place) -> None:
        writes = self._redirects(place, typed) if place.redirects else place.writes
        self.doubted = not self.syntax.add_command(typed, writes, place.piped) or self.doubted

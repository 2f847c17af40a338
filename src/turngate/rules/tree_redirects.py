"""Reading redirects and here-documents from a syntax tree."""

import re
from itertools import pairwise

from tree_sitter import Node

from turngate.rules.heredocs import find_heredoc, first_code
from turngate.rules.rough import read_roughly
from turngate.rules.syntax import Budget, SimpleCommand
from turngate.rules.tree_words import BLOCKS, NOWHERE, REDIRECTS, Place, WordReader
from turngate.rules.words import DESCRIPTOR

_HEREDOC_OPERATOR = re.compile(rf"(?:{DESCRIPTOR})?<<-?".encode())


class RedirectReader(WordReader):
    def __init__(self, source: bytes, budget: Budget) -> None:
        super().__init__(source, budget)
        self.heredoc_starts: set[int] = set()
        self._dashes: set[int] = set()

    def _redirected(self, node: Node, place: Place) -> None:
        first, *rest = children = node.children
        for before, after in pairwise(children):
            gap = self._source[before.end_byte : after.start_byte]
            # The grammar loses the dash of `python - <<EOF`.
            if gap == b" - " and after.type == "heredoc_redirect":
                self._dashes.add(after.start_byte)
            else:
                self._expect_blank(before.end_byte, after.start_byte)
        self._found.append((first, Place(place.writes, place.piped, (*rest, *place.redirects))))

    def _block_redirects(self, kind: str, place: Place) -> Place:
        stray: list[str] = []
        writes = self._redirects(place, stray)
        self.doubted = self.doubted or bool(stray)
        if writes and kind not in BLOCKS:
            self.syntax.commands.append(SimpleCommand((), writes=True))
        return Place(writes, place.piped)

    def _redirects(self, place: Place, words: list[str]) -> bool:
        """Whether any writes. The grammar takes arguments after a redirect for its targets: they go to `words`."""
        self.syntax.plain = False
        writes = place.writes
        pending = list(reversed(place.redirects))
        while pending:
            node = pending.pop()
            more: list[Node] = []
            if node.type == "heredoc_redirect":
                self._heredoc(node, words, more)
            elif node.type in REDIRECTS:
                writes = self._file_redirect(node, words) or writes
            else:
                self.doubted = True
                self._search(node)
            pending += reversed(more)
        return writes

    def _file_redirect(self, node: Node, words: list[str]) -> bool:
        parts = self._children(node)
        if parts and parts[0].type == "file_descriptor":
            self.doubted = self.doubted or not re.fullmatch(DESCRIPTOR, self._text(parts[0]))
            parts = parts[1:]
        operator = parts[0].type if parts else ""
        if operator.endswith("-"):
            self._expect_word_end(parts[0].end_byte)
        targets: list[str] = []
        self._parts(parts[1:], targets, [])
        if operator.endswith("-") or not targets:
            words += targets
            return False
        words += targets[1:]
        return self.syntax.add_redirect(operator, targets[0])

    def _heredoc(self, node: Node, words: list[str], redirects: list[Node]) -> None:
        parts = [part for part in node.children if part.type != "file_descriptor"]
        line = [part for part in parts if part.type not in ("heredoc_body", "heredoc_end")]
        if len(line) < 2 or parts[-1].type != "heredoc_end":
            self.doubted = True
            self._search(node)
            return
        if node.start_byte in self._dashes:
            words.append("-")
        self.doubted = self.doubted or not _HEREDOC_OPERATOR.fullmatch(self._source, node.start_byte, line[0].end_byte)
        position = line[0].end_byte
        for part in line[1:]:
            self._expect_blank(position, part.start_byte)
            position = part.end_byte
        self._expect_word_end(line[1].end_byte)
        self._after_delimiter(line[2:], words, redirects)
        start = self._source.find(b"\n", position) + 1
        self._expect_blank(position, start - 1)
        document = find_heredoc(self._source, self._text(line[1]), start, strip_tabs=line[0].type == "<<-")
        self.doubted = self.doubted or document is None or document.end != parts[-1].end_byte
        if document:
            self.heredoc_starts.add(start)
            self.syntax.inputs.append(document.body)
            if document.expands and first_code(document.body) is not None:
                self._heredoc_code(parts[-2], start, parts[-1].start_byte)

    def _after_delimiter(self, parts: list[Node], words: list[str], redirects: list[Node]) -> None:
        for index, part in enumerate(parts):
            if part.type in ("pipeline", "&&", "||"):
                self._found += [(rest, NOWHERE) for rest in parts[index:] if rest.is_named]
                return
            if part.type == "comment":
                self._token(part)
            else:
                self._parts([part], words, redirects)

    def _heredoc_code(self, body: Node, position: int, end: int) -> None:
        """Follow the substitutions that the grammar found, and read roughly from the first that it missed."""
        found = [child for child in body.children if child.type in ("command_substitution", "expansion")]
        for child in (*found, None):
            between = self._source[position : child.start_byte if child else end].decode(errors="replace")
            if (missed := first_code(between)) is not None:
                rest = self._source[position:end].decode(errors="replace")[missed:]
                read_roughly(rest, self.syntax, self._budget)
                return
            if child:
                self._word(child)
                position = child.end_byte

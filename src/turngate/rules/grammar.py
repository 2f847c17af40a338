"""Parsing with tree-sitter-bash within a budget, and the line continuations that it does not join as bash does."""

import re
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from turngate.rules.syntax import MAX_PIPES, Budget, TooComplexError

_BASH = Language(tree_sitter_bash.language())
_ALWAYS_QUICK = 2048
_PIECE = 256
_COST_OF_A_PIECE = 8
_PIPE = re.compile(rb"(?<!\|)\|(?!\|)")
_CONTINUATION = re.compile(rb"\\[\\\n]")
_INSIDE_A_TOKEN = re.compile(rb"[^ \t\n]\\\n[^ \t\n]")
# The grammar's scanner hands the character after `{1..` to C's `isdigit`, which reads out of bounds beyond a byte.
_WIDE_AFTER_A_BRACE = re.compile(rb"(\{[0-9.]*+)([\x80-\xff]+)")


def is_parsed_as_it_is(source: bytes) -> bool:
    """The stand-in for such a character could make two heredoc delimiters look alike."""
    return b"<<" not in source or not _WIDE_AFTER_A_BRACE.search(source)


def parse(source: bytes, budget: Budget) -> Node:
    if not source.isascii():
        source = _WIDE_AFTER_A_BRACE.sub(lambda found: found[1] + b"x" * len(found[2]), source)
    if len(source) < _ALWAYS_QUICK:
        # A parser holds state, so threads cannot share one.
        return Parser(_BASH).parse(source).root_node
    if source.count(b"|") > MAX_PIPES:
        # A syntax error after a long pipeline costs quadratic memory. Most bars are text: find out which, as `;`.
        nodes = _every_node(_parse_metered(_PIPE.sub(b";", source), budget))
        if sum(node.type == ";" and source.startswith(b"|", node.start_byte) for node in nodes) > MAX_PIPES:
            raise TooComplexError(f"it has more than {MAX_PIPES} pipes")
    return _parse_metered(source, budget)


def _parse_metered(source: bytes, budget: Budget) -> Node:
    """On some text the parser goes back again and again. Handing it small pieces shows that, and can end it."""
    cost = 0

    def read(offset: int, _point: object) -> bytes:
        nonlocal cost
        cost += _COST_OF_A_PIECE
        return source[offset : offset + _PIECE] if cost <= budget.left else b""

    root = Parser(_BASH).parse(read).root_node
    budget.spend(cost)
    return root


def _every_node(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += node.children


def join_lines(source: bytes, budget: Budget) -> tuple[bytes, bool]:
    """The script less the continuations that bash removes, and whether it is certain which those are."""
    root = parse(source, budget)
    certain = not root.has_error
    kept = iter(_verbatim_spans(root, source))
    span = (0, 0)

    def replace(found: re.Match[bytes]) -> bytes:
        nonlocal certain, span
        while span[1] <= found.start():
            span = next(kept, (len(source), len(source)))
        if found[0] != b"\\\n":
            return found[0]
        if span[0] <= found.start():
            # Inside a word, `#` starts no comment.
            is_comment = source.startswith(b"#", span[0])
            certain = certain and not (is_comment and source[span[0] - 1 : span[0]] not in b" \t\n")
            return found[0]
        certain = certain and not _INSIDE_A_TOKEN.match(source, max(found.start() - 1, 0))
        return b""

    joined = _CONTINUATION.sub(replace, source)
    return joined, certain


def _verbatim_spans(root: Node, source: bytes) -> list[tuple[int, int]]:
    spans = []
    for node in _every_node(root):
        if node.type in ("raw_string", "ansi_c_string", "comment"):
            spans.append(node.byte_range)
        elif node.type == "heredoc_redirect":
            parts = {child.type: child for child in node.children}
            delimiter = source[slice(*parts["heredoc_start"].byte_range)] if "heredoc_start" in parts else b""
            if "heredoc_body" in parts and re.search(rb"""['"\\]""", delimiter):
                spans.append(parts["heredoc_body"].byte_range)
    return sorted(spans)

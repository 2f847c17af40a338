"""Parsing with tree-sitter-bash, and the line continuations that it does not join as bash does."""

import re

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
_CONTINUATION = re.compile(rb"\\[\\\n]")
_INSIDE_A_TOKEN = re.compile(rb"[^ \t\n]\\\n[^ \t\n]")


def parse(source: bytes) -> Node:
    # A parser holds state, so threads cannot share one.
    return Parser(_BASH).parse(source).root_node


def join_lines(source: bytes) -> tuple[bytes, bool]:
    """The script less the continuations that bash removes, and whether it is certain which those are."""
    root = parse(source)
    certain = not root.has_error
    kept = iter(_verbatim_spans(root, source))
    span = (0, 0)

    def replace(found: re.Match[bytes]) -> bytes:
        nonlocal certain, span
        while span[1] <= found.start():
            span = next(kept, (len(source), len(source)))
        if found[0] != b"\\\n" or span[0] <= found.start():
            return found[0]
        certain = certain and not _INSIDE_A_TOKEN.match(source, max(found.start() - 1, 0))
        return b""

    joined = _CONTINUATION.sub(replace, source)
    return joined, certain


def _verbatim_spans(root: Node, source: bytes) -> list[tuple[int, int]]:
    spans = []
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in ("raw_string", "ansi_c_string", "comment"):
            spans.append(node.byte_range)
        elif node.type == "heredoc_redirect":
            parts = {child.type: child for child in node.children}
            delimiter = source[slice(*parts["heredoc_start"].byte_range)] if "heredoc_start" in parts else b""
            if "heredoc_body" in parts and re.search(rb"""['"\\]""", delimiter):
                spans.append(parts["heredoc_body"].byte_range)
        pending += node.children
    return sorted(spans)

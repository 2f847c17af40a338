"""Parsing and matching, with no sandbox."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.patch.support import patch
from turngate.cli.diff import render_changes
from turngate.errors import InputError
from turngate.tools.files import lines as lines_module
from turngate.tools.patch import matching
from turngate.tools.patch.parser import WHITESPACE, parse
from turngate.tools.patch.update import update


def updated(content, hunks):
    return bytes(update(content, parse(patch(f"*** Update File: f\n{hunks}"))[0].hunks, "f").content)


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        (b"a\r\nb\nc\n", "-b\n+x\n c", b"a\r\nx\r\nc\n"),
        (b"a\xff\nb\n", " a\ufffd\n-b\n+c", b"a\xff\nc\n"),
        (b"\xef\xbb\xbfa\n", "-a\n+b", b"\xef\xbb\xbfb\n"),
        (b"a\nb", "-a\n+x", b"x\nb\n"),
        (b"a\nb\n", "@@ a\n+x", b"a\nx\nb\n"),
        (b"a\nb\n", "@@\n+x", b"a\nb\nx\n"),
        (b"a\na\n", "-a\n+b\n*** End of File", b"a\nb\n"),
        (b" a\na \na\n", "-a", b" a\na \n"),
        (b" a\na \n", "-a", b" a\n"),
        ("\u201cq\u201d\nb\n".encode(), ' "q"\n-b', "\u201cq\u201d\n".encode()),
        (b"a\nc\n", "-a\n+b\n\n@@\n-c\n+d", b"b\nd\n"),
    ],
)
def test_update(before, hunks, after):
    assert updated(before, hunks) == after


@pytest.mark.parametrize(
    ("hunks", "advice"),
    [
        (" def f():\n-    return 1", "Line 2 is '    return 2', where the patch has '    return 1'"),
        ("-    return 3", "2|     return 2"),
        ("-end\n@@\n-def f():", "The text is at line 1"),
        ("@@ -1,2 +1,2 @@\n-end", "takes no line numbers"),
        (" def f():\n-    return 1\n+    return 2", "already has the new lines"),
        ("--- a/f\n+++ b/f\n@@\n-end", "Leave out the '---' and '+++' lines"),
        ("@@ ... @@\n-end", "no second '@@'"),
    ],
)
def test_a_mismatch_says_how_to_repair_it(hunks, advice):
    with pytest.raises(InputError) as raised:
        updated(b"def f():\n    return 2\nend\n", hunks)
    assert advice in str(raised.value)


@pytest.mark.parametrize(
    ("hunk", "advice"),
    [
        (" a\n-b\n c\n d", "Line 2 is '', where the patch has 'b'"),
        (" b\n made up\n-c\n d", "Line 4 is 'c', where the patch has 'made up'"),
    ],
)
def test_a_mismatch_names_the_line_that_was_skipped_or_made_up(hunk, advice):
    with pytest.raises(InputError, match=advice):
        updated(b"a\n\nb\nc\nd\n", hunk)


@pytest.mark.parametrize("body", ["*** Update File: f\n-a", "*** Add File: f\n+a", "*** Delete File: f"])
def test_the_end_marker_may_be_repeated_but_nothing_else_may_follow_it(body):
    text = patch(body)
    assert parse(text + "*** End Patch") == parse(text + "\n*** End Patch\n") == parse(text)
    with pytest.raises(InputError, match="the patch goes on after it"):
        parse(text + text)


def test_a_patch_with_other_line_endings_reads_the_same():
    text = patch("*** Update File: f\n@@ a\n-b\n\n+c\n*** Add File: g\n+x")
    assert parse("\ufeff" + text.replace("\n", "\r\n")) == parse(text.replace("\n", "\r")) == parse(text)


PIECES = [
    "*** Update File: f",
    "*** Add File: g",
    "*** Move to: h",
    "*** End of File",
    "@@",
    "@@ a",
    "",
    " a",
    "-a",
    "+",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8), st.binary(max_size=6))
def test_any_text_applies_or_is_refused_with_a_reason(lines, content):
    try:
        for operation in parse(patch("\n".join(["*** Update File: f", *lines]))):
            assert bytes(update(b"a\n\n" + content, operation.hunks, "f").content)[-1:] in b"\r\n"
    except InputError as error:
        refusal = str(error)
    else:
        return
    assert refusal.startswith(("Invalid patch", "Failed to"))


def plainly_found(lines, wanted, start):
    passes = [str, lambda line: line.rstrip(WHITESPACE), lambda line: line.strip(WHITESPACE)]
    for simplify in [*passes, lambda line: line.strip(WHITESPACE).replace("\u2013", "-")]:
        for at in range(start, len(lines)):
            if [*map(simplify, lines[at : at + len(wanted)])] == [*map(simplify, wanted)]:
                return at
    return None


@pytest.mark.parametrize("block", [1, 7, 8192])
def test_blocks_and_the_index_find_what_a_plain_search_finds(monkeypatch, block):
    monkeypatch.setattr(lines_module, "_BLOCK", block)
    pick, words = random.Random(block), ["a", "a ", " a", "a\xa0", "", "-", "\u2013", "a rather longer line"]
    for _ in range(150):
        lines = pick.choices(words, k=pick.randrange(60))
        endings = pick.choice([["\n"], ["\r"], ["\n", "\r\n"]])
        content = "".join(line + pick.choice(endings) for line in lines).encode()
        finder = matching.Finder(lines_module.Lines(content), lambda: matching.as_text(words))
        for start in range(len(lines)):
            wanted = pick.choices(words, k=pick.randint(1, 3))
            assert finder.find(wanted, start) == plainly_found(lines, wanted, start)


def test_a_diff_cannot_act_on_the_terminal():
    changes = {"/a\x1b[2J": {"type": "update", "diff": "@@ -1 +1 @@\n-a\n+\x1b[1A\rb\n"}}
    assert all(line.isprintable() for line in render_changes(changes, colour=False))
    assert "    \x1b[31m-a\x1b[0m" in render_changes(changes, colour=True)

"""A question at any width."""

from unicodedata import east_asian_width

from hypothesis import given
from hypothesis import strategies as st

from turngate import ApprovalRequest, Decision
from turngate.cli.question_text import choices_for, question_lines


@given(st.text("a 日\t\x1b", max_size=200), st.integers(36, 120))
def test_no_line_is_left_for_the_terminal_to_break(text, width):
    changes = {f"/app/{text}": {"type": "add", "diff": f"@@ -0,0 +1 @@\n+{text}  Yes allows  nothing\n"}}
    offered = [Decision.ACCEPT, Decision.DECLINE]
    request = ApprovalRequest(
        "patch", "c", "c", "t", "apply_patch", "/app", changes=changes, available_decisions=offered
    )
    lines = question_lines(request, choices_for(request), width=width, colour=False, height=5)
    assert max(sum(1 + (east_asian_width(char) == "W") for char in line) for line in lines) <= width
    assert not any(line.startswith("  Yes allows  nothing") for line in lines)
    assert "Yesallowsnothing" in "".join("".join(lines).split())

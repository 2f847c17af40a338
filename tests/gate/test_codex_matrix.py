"""Twelve calls under five approval policies and three sandboxes: what Codex does, and where turngate differs.

A cell lists what happens, in order, when every question is accepted: `?` a question, `S` a sandboxed attempt, `U` one
with no sandbox, `P` a patch applied, `!` the effect was denied, `no` refused outright.
"""

import pytest

from tests.support import GRANULAR_ON
from turngate import AttemptStarted, Session

APPROVALS = {
    "untrusted": "untrusted",
    "on-request": "on-request",
    "never": "never",
    "granular-true": GRANULAR_ON,
    "granular-false": {"granular": dict.fromkeys(GRANULAR_ON["granular"], False)},
}
SANDBOXES = ("read-only", "workspace-write", "danger-full-access")
# Codex 0.177. One group for each approval policy, and in it one cell for each sandbox.
CODEX = {
    "safe_read": "?S ?S ?U | S S U | S S U | S S U | S S U",
    "write_inside": "?SU ?S ?U | S! S U | S! S U | S?U S U | S! S U",
    "write_outside": "?SU ?SU ?U | S! S! U | S! S! U | S?U S?U U | S! S! U",
    "rm_rf": "?SU ?S ?U | ?S! ?S ?U | no no no | ?SU ?S ?U | ?S! ?S ?U",
    "rm_f": "?SU ?S ?U | ?S! ?S ?U | no no no | ?SU ?S ?U | ?S! ?S ?U",
    "escalated_outside": "?U ?U ?U | ?U ?U U | no no no | ?U ?U U | no no no",
    "rule_prompt": "?SU ?S ?U | ?S! ?S ?U | no no no | ?SU ?S ?U | no no no",
    "rule_prompt_outside": "?SU ?SU ?U | ?S! ?S! ?U | no no no | ?SU ?SU ?U | no no no",
    "rule_forbidden": "no no no | no no no | no no no | no no no | no no no",
    "rule_allow_outside": "U U U | U U U | U U U | U U U | U U U",
    "patch_inside": "?P ?P ?P | ?P P P | no P P | ?P P P | no P P",
    "patch_outside": "?P ?P ?P | ?P ?P P | no no P | ?P ?P P | no no P",
}
COMMANDS = {"safe_read": "ls", "rm_rf": "rm -rf build", "rm_f": "rm -f a"}
ROWS = [
    (case, approval, sandbox, cell)
    for case, row in CODEX.items()
    for approval, group in zip(APPROVALS, row.split("|"), strict=True)
    for sandbox, cell in zip(SANDBOXES, group.split(), strict=True)
]


def with_our_differences(case, approval, sandbox, cell):
    may_ask, confined = approval not in ("never", "granular-false"), sandbox != "danger-full-access"
    if case == "safe_read" and confined:
        cell = "S"  # What is known to only read runs unasked.
    if case.startswith("rm_") and not may_ask:
        cell = {"read-only": "S!", "workspace-write": "S"}.get(sandbox, "no")  # As `rm -r`, where it is confined.
    if case == "rule_allow_outside" and confined:
        cell = "S!"  # An allow rule leaves the sandbox in place.
    if may_ask and cell.endswith(("S!", "SU", "S?U")):
        cell = cell[: cell.index("S")] + "S?S"  # A retry has its own question, and stays sandboxed.
    return cell


def test_the_table_is_whole():
    assert len({row[:3] for row in ROWS}) == 180


@pytest.mark.parametrize(("case", "approval", "sandbox", "cell"), ROWS)
def test_row(workspace, outside, home, case, approval, sandbox, cell):
    path = "../outside/a" if case.endswith("outside") else "build" if case == "rm_rf" else "a"
    removes, is_patch = case.startswith("rm_"), case.startswith("patch")
    if removes:
        (workspace / "build").mkdir()
        (workspace / "build/x").touch()
        (workspace / "a").touch()
    rules = home / "matrix.rules"
    rules.write_text(f"prefix_rule(['touch'], {case.split('_')[1]!r})" if case.startswith("rule") else "")
    escalation = {"sandbox_permissions": "require_escalated", "justification": "needed"} if "escalated" in case else {}
    story = []

    def hear(event):
        if isinstance(event, AttemptStarted):
            story.append("P" if is_patch else "U" if event.attempt.type == "none" else "S")

    def accept(_):
        story.append("?")
        return "accept"

    with Session(workspace, sandbox=sandbox, approval=APPROVALS[approval], approver=accept, rules=[rules]) as session:
        session.subscribe(hear)
        if is_patch:
            result = session.apply_patch(f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch")
        else:
            result = session.shell(COMMANDS.get(case, f"touch {path}"), **escalation)

    ending = {"completed": "", "denied": "!", "forbidden": "no"}[result.status]
    assert "".join(story) + ending == with_our_differences(case, approval, sandbox, cell)
    assert (result.exit_code == 0) == (not ending)
    if case != "safe_read":
        assert ((workspace / path).exists() != removes) == (not ending)

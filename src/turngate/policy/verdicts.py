"""What the rules and the script itself say about a command, in the terms that the decision tables use."""

from typing import Literal, NamedTuple

RuleDecision = Literal["allow", "prompt", "forbidden"]


class ScriptVerdict(NamedTuple):
    decision: RuleDecision | None = None
    """`forbidden` or `prompt` if any visible command has such a rule; `allow` only if every command is allowed."""
    reason: str | None = None
    source: str | None = None
    """The `file:line` of the rule that decided."""
    plain: bool = False
    """Literal words only: no redirect, expansion, wrapper or variable prefix."""
    dangerous: bool = False
    """A forced `rm` that no rule allows."""
    read_only: bool = False
    """Every command is allowed by a rule or known to only read."""

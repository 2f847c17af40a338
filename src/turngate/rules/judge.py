"""The verdict on a shell call. Every call comes through here, so the usual answer needs no further import."""

import re
from collections.abc import Callable, Mapping, Sequence

from turngate.policy.verdicts import ScriptVerdict
from turngate.rules.ruleset import RuleSet

_NOTHING_TO_SAY = ScriptVerdict()
# The word `rm`, however it is quoted; and escapes that could spell it.
_RM = re.compile(r"""r(?<![\w.-]r)['"\\\n$]*+m(?!\w)""")
_CHARACTER_CODE = re.compile(r"\\(?:1[56]|x[67]|[uU]0)")


def judge(
    command: str | Sequence[str],
    rules: RuleSet,
    *,
    env: Mapping[str, str],
    want_read_only: bool,
    is_trusted_program: Callable[[str], bool],
    starts_elsewhere: bool = False,
) -> ScriptVerdict:
    """Judge a bash script or an argv.

    `env` holds only the variables that the model set. `is_trusted_program` says that a word does not resolve to a
    program that the sandbox could have written. `starts_elsewhere` is as if the script began with a `cd` to another
    repository. `plain` is only worked out for a verdict of `allow`.
    """
    text = command if isinstance(command, str) else " ".join(command)
    if env:
        text = " ".join((text, *env.values()))
    found = _RM.search(text)
    may_force_rm = (found is not None and text.find("f", found.end()) > 0) or (
        "$'" in text and _CHARACTER_CODE.search(text) is not None
    )
    if not (may_force_rm or want_read_only or rules):
        return _NOTHING_TO_SAY
    from turngate.rules.verdict import Judgement

    judgement = Judgement(rules, is_trusted_program, starts_elsewhere=starts_elsewhere)
    return judgement.of(command, env, want_read_only, may_force_rm=may_force_rm)

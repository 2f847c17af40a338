"""Before Python 3.11.5, `(?:ab)*+` keeps the `a` of a repetition that failed. `(?>ab)*+` is right on every version."""

import importlib
import pkgutil
import re
from re import _constants, _parser

import turngate.rules


def unsafe_repeats(node):
    if isinstance(node, tuple) and node and node[0] is _constants.POSSESSIVE_REPEAT:
        body = node[1][2]
        if len(body) > 1 or body[0][0].name not in ("ATOMIC_GROUP", "LITERAL", "NOT_LITERAL", "IN", "ANY"):
            yield body
    if isinstance(node, tuple | list | _parser.SubPattern):
        for child in node:
            yield from unsafe_repeats(child)


def test_the_check_tells_the_two_forms_apart():
    assert [len([*unsafe_repeats(_parser.parse(each))]) for each in ("x|((?:ab)*+)", "(?>ab)*+a++")] == [1, 0]


def test_every_possessive_group_is_atomic():
    modules = [module.name for module in pkgutil.iter_modules(turngate.rules.__path__, "turngate.rules.")]
    modules += ["turngate.config.document", "turngate.gate.audit.secret_text", "turngate.tools.patch.from_shell"]
    patterns = [
        each
        for module in modules
        for value in vars(importlib.import_module(module)).values()
        for each in (value if isinstance(value, list) else [value])
        if isinstance(each, re.Pattern)
    ]
    assert len(patterns) > 30
    assert [each.pattern for each in patterns if any(unsafe_repeats(_parser.parse(each.pattern, each.flags)))] == []

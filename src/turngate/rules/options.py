"""Options that stand between a rule's words, or in another order, which must not get a command past a strict rule."""

import re
from collections.abc import Sequence

from turngate.rules.usages import TOOLS
from turngate.rules.words import program_name

_GIT_VALUED = frozenset(TOOLS["git"].valued.split())
# Longer ones are more likely a word, such as find's `-delete`.
_LETTERS_IN_A_RULE = re.compile(r"-[A-Za-z]{1,3}")
_LETTERS_IN_A_COMMAND = re.compile(r"-[A-Za-z]{1,4}")


def plain_git(words: tuple[str, ...]) -> list[tuple[str, ...]]:
    """A git command that has options of git's own, without them, and again with any alias of theirs spelt out."""
    if len(words) < 2 or not words[1].startswith("-") or program_name(words[0]) != "git":
        return []
    index, aliases = 1, {}
    while index < len(words) and words[index].startswith("-"):
        if words[index] == "-c" and index + 1 < len(words):
            name, _, value = words[index + 1].partition("=")
            aliases[name.lower()] = value.removeprefix("!git ").split()
        index += 2 if words[index] in _GIT_VALUED else 1
    if index >= len(words):
        return []
    # Both, since git ignores an alias that has the name of one of its commands.
    spellings = [[words[index]], aliases.get(f"alias.{words[index].lower()}")]
    return [(words[0], *verb, *words[index + 1 :]) for verb in spellings if verb]


class Arguments:
    """The arguments of a program of which it is not known which options take a value."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        options = [word for word in words[: words.index("--") if "--" in words else None] if word.startswith("-")]
        self._options = {*options, *(option.partition("=")[0] for option in options)}
        self._letters = set("".join(filter(_LETTERS_IN_A_COMMAND.fullmatch, options)))

    def could_mean(self, pattern: Sequence[Sequence[str]]) -> bool:
        """Whether the pattern's options are there, anywhere, and its other words could be the first operands."""
        position: int | None = 0
        for choices in pattern:
            if position is not None and not any(map(self._has_option, choices)):
                position = self._after_operand(choices, position)
        return position is not None

    def _has_option(self, word: str) -> bool:
        return word in self._options or bool(_LETTERS_IN_A_RULE.fullmatch(word) and self._letters.issuperset(word))

    def _after_operand(self, choices: Sequence[str], start: int) -> int | None:
        may_be_value = False
        for position in range(start, len(self._words)):
            word = self._words[position]
            if word in choices and not word.startswith("-"):
                return position + 1
            if not (may_be_value or word.startswith("-")):
                break
            may_be_value = word.startswith("-") and "=" not in word and word != "--"
        return None

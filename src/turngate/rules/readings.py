"""Reading a program's arguments by its `Usage`, as getopt would, down through its subcommands.

No table keeps up with every program. So where a long option may or may not take a value, or a variable may hold
options, the arguments are read the other way too. Such a reading is a guess.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from turngate.rules.usages import USAGES, Usage
from turngate.rules.words import is_all_unknown


class Reading(NamedTuple):
    usage: Usage
    options: list[tuple[str, str]]
    """With their values, in order."""
    rest: tuple[str, ...]
    """What follows the options and the usage's operands."""
    is_guess: bool


class _Place(NamedTuple):
    name: str
    """The program and its subcommands so far."""
    position: int
    operands: int
    """How many have been passed."""


def readings(program: str, words: tuple[str, ...]) -> Iterator[Reading]:
    """The likeliest comes first. No word is read twice in one role, so all of them together take linear time."""
    forks, passed = [_Place(program, 1, 0)], set[_Place]()
    while forks:
        is_guess = bool(passed)
        yield _read(words, forks.pop(), forks, passed, is_guess=is_guess)


def _read(
    words: tuple[str, ...], place: _Place, forks: list[_Place], passed: set[_Place], *, is_guess: bool
) -> Reading:
    name, position, operands = place
    usage, options, data = USAGES[name], list[tuple[str, str]](), list[str]()
    while position < len(words):
        if (place := _Place(name, position, operands)) in passed:
            return Reading(usage._replace(reads_script=False), options, tuple(data), is_guess)
        passed.add(place)
        word = words[position]
        position += 1
        is_option = word.startswith("-") and (usage.late_options or not operands)
        if is_option and word == "--":
            if word in usage.starts.split():
                return Reading(usage._replace(rest="command"), options, words[position:], is_guess)
            return Reading(usage, options, (*data, *words[position + usage.operands - operands :]), is_guess)
        if is_option:
            taken, is_certain = _take_option(name, word, words[position : position + 1], options)
            if not is_certain:
                forks.append(_Place(name, position + 1 - taken, operands))
            position += taken
            if options[-1][0] in usage.starts.split():
                return Reading(usage._replace(rest="command"), options, (options[-1][1], *words[position:]), is_guess)
        elif f"{name} {word}" in USAGES:
            name = f"{name} {word}"
            usage, operands = USAGES[name], 0
        elif usage.rest in ("scripts", "data"):
            data.append(word)
        else:
            if is_all_unknown(word):
                forks.append(_Place(name, position, operands))
            if operands == usage.operands:
                return Reading(usage, options, words[position - 1 :], is_guess)
            operands += 1
    return Reading(usage, options, tuple(data), is_guess)


def _take_option(name: str, word: str, following: tuple[str, ...], options: list[tuple[str, str]]) -> tuple[int, bool]:
    """Add a word's options. Gives how many more words that took, and whether that is certain."""
    valued, flags = _known_options(name)
    if word.startswith("--") or word in valued:
        option, attached, value = word.partition("=")
        is_certain = bool(attached) or option in valued or option in flags
        if option not in valued and option not in flags:
            option = next((known for known in valued if known.startswith(option)), option)
    else:
        at = next((at for at in range(1, len(word)) if "-" + word[at] in valued), len(word) - 1)
        options += [("-" + letter, "") for letter in word[1:at]]
        option, attached, is_certain = "-" + word[at], word[at + 1 :], True
        value = attached
    takes_next = option in valued and not attached
    options.append((option, "".join(following) if takes_next else value))
    return takes_next, is_certain


@cache
def _known_options(name: str) -> tuple[list[str], list[str]]:
    usage = USAGES[name]
    valued = f"{usage.valued} {usage.scripts} {usage.starts} {usage.program}".split()
    return valued, f"{usage.flags} {usage.idle} {usage.harmless or ''}".split()

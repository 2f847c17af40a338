"""Checks on the paths and lists that a caller passes as options."""

import os
from collections.abc import Iterable

from turngate.errors import ConfigError

PathLike = str | os.PathLike[str]


class OptionError(ConfigError):
    """Its message starts with the option's name, which a front end may spell in its own way."""

    def __init__(self, option: str, fault: str) -> None:
        super().__init__(option, fault)
        self.option, self.fault = option, fault

    def __str__(self) -> str:
        return self.option + self.fault


def strings(option: str, given: PathLike | Iterable[PathLike] | None) -> list[str]:
    """One alone counts as a list of one, rather than as its letters."""
    try:
        items = [given] if isinstance(given, str | os.PathLike) else list(given or ())
        texts = [os.fsdecode(item) for item in items]
    except TypeError:
        raise OptionError(option, f" must be a list of strings or paths, not {given!r}") from None
    if any(not text or "\0" in text for text in texts):
        raise OptionError(option, " holds an empty string or a NUL character")
    return texts


def file(option: str, given: PathLike | None) -> str | None:
    if given is not None and not isinstance(given, str | os.PathLike):
        raise OptionError(option, f" must be the path of a file, not {given!r}")
    return None if given is None else strings(option, given)[0]


def function(option: str, given: object, takes: str) -> None:
    if given is not None and not callable(given):
        raise OptionError(option, f" must be a function that takes {takes}, not {given!r}")


def switch(option: str, given: object) -> bool:
    """The string "false" would count as true."""
    if given not in (True, False, None):
        raise OptionError(option, f" must be True or False, not {given!r}")
    return bool(given)


def ports(option: str, given: Iterable[int]) -> list[int]:
    numbers = list(given) if isinstance(given, Iterable) else [given]
    for number in numbers:
        if type(number) is not int or not 0 < number < 65536:
            raise OptionError(option, f": a port is a number from 1 to 65535, not {number!r}")
    return sorted(set(numbers))


def folders(option: str, given: Iterable[PathLike], base: str = "") -> tuple[str, ...]:
    paths = tuple(os.path.join(base, os.path.expanduser(path)) for path in strings(option, given))
    try:
        paths = tuple(map(os.path.realpath, paths))
    except FileNotFoundError:
        raise OptionError(option, " is relative to the current folder, which no longer exists") from None
    for path in paths:
        if not os.path.isdir(path):
            raise OptionError(option, f": {path} {'is not a folder' if os.path.exists(path) else 'does not exist'}")
    return paths


def folder(option: str, given: PathLike, base: str = "") -> str:
    if not isinstance(given, str | bytes | os.PathLike):
        raise OptionError(option, f" must be the path of a folder, not {given!r}")
    return folders(option, [given], base)[0]

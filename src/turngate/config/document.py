"""Values from TOML and JSON files that remember where they were written, so that any error can say so."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from turngate.config.layers import Source
from turngate.errors import ConfigError, choose_from
from turngate.text import printable

MAX_DEPTH = 32
_LONG_DOTTED_KEY = re.compile(
    rf"""(?:^|[{{,])[ \t\[]*+(?:(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}""", re.M
)


class File:
    def __init__(self, path: str, toml: str | None = None) -> None:
        self.path = path
        self._toml = toml

    @cached_property
    def lines(self) -> dict[tuple[str | int, ...], int]:
        if self._toml is None:
            return {}
        from turngate.config.key_lines import key_lines

        return key_lines(self._toml)


class Node(NamedTuple):
    """A table's value is a dict of nodes, and an array's a list of them. A key that is left out has the value None."""

    value: Any
    key: tuple[str | int, ...]
    file: File

    def __bool__(self) -> bool:
        return self.value is not None

    @property
    def origin(self) -> str:
        for length in range(len(self.key), 0, -1):
            if line := self.file.lines.get(self.key[:length]):
                return f"{self.file.path}:{line}"
        return self.file.path

    @property
    def name(self) -> str:
        return "".join(_spell(part) for part in self.key).removeprefix(".")

    def says(self, message: str) -> str:
        return printable(": ".join(part for part in (self.origin, self.name, message) if part))

    def error(self, message: str) -> ConfigError:
        return ConfigError(self.says(message))

    def get(self, *names: str) -> Node:
        node = self
        for name in names:
            child = node.table().get(name)
            node = Node(None, (*node.key, name), node.file) if child is None else child
        return node

    def table(self, known: Sequence[str] | None = None) -> dict[str, Node]:
        children: dict[str, Node] = self._typed(dict, "a table", {})
        for name, child in children.items():
            if known is not None and name not in known:
                raise child.error(choose_from("key", name, list(known)))
        return children

    def items(self) -> list[Node]:
        return self._typed(list, "a list", [])

    def flag(self, default: bool = False) -> bool:
        return self._typed(bool, "true or false", default)

    def text(self) -> str:
        if not self:
            raise self.error("is missing")
        text: str = self._typed(str, "a string", "")
        if re.search("[\0\ud800-\udfff]", text):
            raise self.error("must not hold a NUL character or half of a surrogate pair")
        return text

    def optional_text(self) -> str | None:
        return self.text() if self else None

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def choice(self, what: str, names: Sequence[str]) -> str:
        if self.text() not in names:
            raise self.error(choose_from(what, self.value, list(names)))
        return self.text()

    def seconds(self, default: float) -> float:
        if self and not (type(self.value) in (int, float) and 0 < self.value <= 1_000_000):
            raise self.error(f"must be a number of seconds above 0 and up to 1000000, not {self.shown()}")
        return float(self.value or default)

    def plain(self) -> object:
        if isinstance(self.value, dict):
            return {name: child.plain() for name, child in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.value

    def leaves(self) -> list[Node]:
        if not isinstance(self.value, dict):
            return [self]
        return [leaf for child in self.value.values() for leaf in child.leaves()]

    def shown(self) -> str:
        if isinstance(self.value, dict | list):
            return "a table" if isinstance(self.value, dict) else "a list"
        return repr(self.value)[:80]

    def checked[T](self, parse: Callable[[], T]) -> T:
        """Call a parser that knows no file, and add the place to its error."""
        try:
            return parse()
        except ConfigError as error:
            raise self.error(str(error)) from None

    def overlaid(self, other: Node) -> Node:
        """Tables merge key by key. Any other value of `other` replaces this one."""
        if not (isinstance(self.value, dict) and isinstance(other.value, dict)):
            return other
        merged = {name: self.get(name).overlaid(child) for name, child in other.value.items()}
        return other._replace(value={**self.value, **merged})

    def without(self, name: str, *deeper: str) -> Node:
        children = dict(self.table())
        if name in children and deeper:
            children[name] = children[name].without(*deeper)
        else:
            children.pop(name, None)
        return self._replace(value=children)

    def _typed[T](self, kind: type, wording: str, default: T) -> T:
        if self and not isinstance(self.value, kind):
            raise self.error(f"must be {wording}, not {self.shown()}")
        value: T = self.value if self else default
        return value


NOTHING = Node(None, (), File(""))


def parse_toml(source: Source | None) -> Node:
    if source is None:
        return NOTHING
    import tomllib

    # tomllib takes time and memory quadratic in the parts of one key.
    if _LONG_DOTTED_KEY.search(source.text):
        raise _too_deep(source.path)
    return _parse(source, "TOML", tomllib.loads, File(source.path, source.text))


def parse_json(source: Source | None) -> Node:
    if source is None:
        return NOTHING
    from turngate.config.strict_json import loads

    return _parse(source, "JSON", loads, File(source.path))


def _parse(source: Source, language: str, loads: Callable[[str], object], file: File) -> Node:
    try:
        value = loads(source.text)
    except ValueError as error:
        raise ConfigError(
            printable(f"{source.path}: is not valid {language}: {error}{_culprit(source, error)}")
        ) from None
    except RecursionError:
        raise _too_deep(source.path) from None
    return _wrap(value, (), file)


def _culprit(source: Source, error: ValueError) -> str:
    """The character at which a parser stopped, which may be one that cannot be seen."""
    place = re.search(r"line (\d+),? column (\d+)", str(error))
    lines = source.text.split("\n")[int(place[1]) - 1 :] if place else []
    character = lines[0][int(place[2]) - 1 :][:1] if place and lines else ""
    return f"; found {character!a}" if character else ""


def _wrap(value: object, key: tuple[str | int, ...], file: File) -> Node:
    if len(key) > MAX_DEPTH:
        raise _too_deep(file.path)
    if isinstance(value, dict):
        value = {name: _wrap(child, (*key, name), file) for name, child in value.items()}
    elif isinstance(value, list):
        value = [_wrap(item, (*key, index), file) for index, item in enumerate(value)]
    return Node(value, key, file)


def _too_deep(path: str) -> ConfigError:
    return ConfigError(f"{path}: is nested more than {MAX_DEPTH} levels deep")


def _spell(part: str | int) -> str:
    if isinstance(part, int):
        return f"[{part}]"
    return f".{part}" if re.fullmatch(r"[\w-]+", part) else f'."{part}"'

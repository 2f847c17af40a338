"""Reads a command line that is spelt the plain way. Importing argparse and setting it up is a tenth of a cold call.

It takes the very declarations that argparse does. For help, a mistake or any other spelling, it leaves the job to that.
"""

from types import SimpleNamespace
from typing import Any, Self


class PlainOptions:
    def __init__(self) -> None:
        self._declared: dict[str, tuple[str, dict[str, Any]]] = {}

    def add_argument_group(self, _title: str) -> Self:
        return self

    def add_argument(self, *spellings: str, **how: Any) -> None:
        name = spellings[-1].lstrip("-").replace("-", "_")
        self._declared.update(dict.fromkeys(spellings, (name, how)))

    def parse(self, words: list[str]) -> SimpleNamespace | None:
        """Whole options, each followed by its value, and then `--` and a command."""
        values: dict[str, Any] = {
            name: False if how.get("action") == "store_true" else how.get("default")
            for name, how in self._declared.values()
        }
        remaining = iter(words)
        while (word := next(remaining, "")) in self._declared:
            name, how = self._declared[word]
            if how.get("action") == "store_true":
                values[name] = True
                continue
            if (text := next(remaining, "-")).startswith("-"):
                return None
            try:
                value = how.get("type", str)(text)
            except Exception:
                return None
            values[name] = [*values[name], value] if how.get("action") == "append" else value
        command = list(remaining)
        return SimpleNamespace(**values, command=command) if word == "--" and command else None

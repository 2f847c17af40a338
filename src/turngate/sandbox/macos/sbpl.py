"""Writes Seatbelt's profile language. A path never enters the text: it is a parameter, and so cannot act as code."""

from collections.abc import Iterable


class ProfileWriter:
    """Of the rules that match an operation the last decides, but one that names it outranks any with a wildcard."""

    def __init__(self, tag: str) -> None:
        """`tag` ends the log's report of each refusal."""
        self._message = f'(with message "{tag}")'
        self._names: dict[str, str] = {}
        self._lines = ["(version 1)", f"(deny default {self._message})"]

    def add(self, text: str) -> None:
        self._lines.append(text)

    def allow(self, operations: str, filters: Iterable[str]) -> None:
        # With no filter, a rule would match everything.
        if any_of := " ".join(filters):
            self.add(f"(allow {operations} {any_of})")

    def deny(self, operations: str, filters: Iterable[str]) -> None:
        if any_of := " ".join(filters):
            self.add(f"(deny {operations} {any_of} {self._message})")

    def parameter(self, value: str) -> str:
        name = self._names.setdefault(value, f"P{len(self._names)}")
        return f'(param "{name}")'

    def literal(self, path: str) -> str:
        return f"(literal {self.parameter(path)})"

    def subpath(self, path: str) -> str:
        return f"(subpath {self.parameter(path)})"

    def regex(self, pattern: str) -> str:
        return f"(regex {self.parameter(pattern)})"

    def arguments(self) -> list[str]:
        """The options of `sandbox-exec`."""
        return ["-p", "\n".join(self._lines), *(f"-D{name}={value}" for value, name in self._names.items())]


def all_of(*filters: str, but: Iterable[str] = ()) -> str:
    exceptions = (f"(require-not {other})" for other in but)
    return f"(require-all {' '.join((*filters, *exceptions))})"

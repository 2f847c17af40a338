"""Reads the text of a patch."""

from typing import Literal, NamedTuple

from turngate.errors import InputError
from turngate.text import printable

MOST_CHARACTERS = 128 << 20
MOST_OPERATIONS = 20_000
WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""Unicode's White_Space. Python's own idea of it takes in four control characters more."""

Kind = Literal["add", "delete", "update"]
_BEGIN, _END, _END_OF_FILE, _MOVE = "*** Begin Patch", "*** End Patch", "*** End of File", "*** Move to: "
_HEADERS: dict[str, Kind] = {"*** Add File": "add", "*** Delete File": "delete", "*** Update File": "update"}
_WRAPPERS = ("<<EOF", "<<'EOF'", '<<"EOF"')
_EXPECTED_HEADER = "expected '*** Add File: PATH', '*** Delete File: PATH' or '*** Update File: PATH'"


class Hunk(NamedTuple):
    anchor: str | None
    """The text after `@@`."""
    lines: list[str]
    """Each starts with a space, `-` or `+`."""
    at_end: bool = False


class Operation(NamedTuple):
    kind: Kind
    path: str
    hunks: list[Hunk]
    """A new file has one, of `+` lines."""
    move_to: str | None = None


def parse(text: str) -> list[Operation]:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"Invalid patch: it is longer than {MOST_CHARACTERS >> 20} Mi characters")
    try:
        if not text.isascii():
            text.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise InputError(f"Invalid patch: the character at {error.start} cannot be encoded") from None
    text = text.removeprefix("\ufeff").strip(WHITESPACE).replace("\r\n", "\n")
    lines = text.split("\n" if "\n" in text else "\r")
    if len(lines) > 3 and lines[0] in _WRAPPERS and lines[-1].endswith("EOF"):
        lines = lines[1:-1]
    if lines == [""]:
        raise InputError("Invalid patch: it is empty")
    if lines[0].strip(WHITESPACE) != _BEGIN:
        raise InputError(f"Invalid patch: the first line must be '{_BEGIN}', not {quoted(lines[0])}{_hint(lines[0])}")
    if lines[-1].strip(WHITESPACE) != _END:
        raise InputError(f"Invalid patch: the last line must be '{_END}', not {quoted(lines[-1])}")
    if not (operations := _Reader(lines).operations()):
        raise InputError("Invalid patch: it is empty, as it names no file")
    return operations


def old_lines(lines: list[str]) -> list[str]:
    """What a hunk's lines expect the file to hold."""
    return [line[1:] for line in lines if line[0] != "+"]


def quoted(line: str) -> str:
    return f"'{printable(line[:200])}'" + ("..." if len(line) > 200 else "")


def _hint(first: str) -> str:
    if "\0" in first:
        return "; it seems to be UTF-16, so save it as UTF-8"
    return "; this is not the format of git or diff" if first.startswith(("diff ", "--- ", "From ")) else ""


def _header(line: str) -> tuple[Kind, str] | None:
    marker, _, path = line.partition(": ")
    return (_HEADERS[marker], path) if marker in _HEADERS and path else None


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        """The last line is the end marker, at which every loop stops."""
        self._lines = [*lines[:-1], _END]
        self._at = 1

    def operations(self) -> list[Operation]:
        operations: list[Operation] = []
        if self._lines[self._at].strip(WHITESPACE).startswith("*** Environment ID:"):
            self._at += 1
        while (line := self._lines[self._at].strip(WHITESPACE)) != _END:
            if (header := _header(line)) is None:
                adding = operations and operations[-1].kind == "add"
                raise self._fault("each line of a new file starts with '+'" if adding else _EXPECTED_HEADER)
            if len(operations) == MOST_OPERATIONS:
                raise InputError(f"Invalid patch: it names more than {MOST_OPERATIONS} files")
            self._at += 1
            kind, path = header
            if kind == "update":
                operations.append(self._update(path))
            else:
                operations.append(Operation(kind, path, [self._new_file()] if kind == "add" else []))
        # Models often write the marker twice.
        if any(line.strip(WHITESPACE) not in ("", _END) for line in self._lines[self._at :]):
            raise self._fault(f"the patch goes on after it; put every file between one '{_BEGIN}' and one '{_END}'")
        return operations

    def _new_file(self) -> Hunk:
        lines, start = self._lines, self._at
        self._at = next(at for at in range(start, len(lines)) if lines[at][:1] != "+")
        return Hunk(None, lines[start : self._at])

    def _update(self, path: str) -> Operation:
        move_to = None
        if (line := self._lines[self._at].rstrip(WHITESPACE)).startswith(_MOVE):
            move_to = line.removeprefix(_MOVE)
            self._at += 1
        hunks: list[Hunk] = []
        while True:
            line = self._lines[self._at].rstrip(WHITESPACE)
            if line == "@@" or line.startswith("@@ "):
                self._at += 1
                hunks.append(self._hunk(line[3:] or None))
            elif line == _END or _header(line):
                break
            elif not hunks:
                hunks.append(self._hunk(None))
            elif line:
                raise self._fault("expected '@@', or a line that starts with ' ', '-' or '+'")
            else:
                self._at += 1
        if not hunks:
            raise self._fault(f"the update of {quoted(path)} has no hunk; even a move needs one line of context")
        return Operation("update", path, hunks, move_to)

    def _hunk(self, anchor: str | None) -> Hunk:
        lines, at, body = self._lines, self._at, []
        while (line := lines[at] or " ")[0] in " -+":
            body.append(line)
            at += 1
        if not body:
            raise self._fault("a hunk needs lines that start with ' ', '-' or '+', after at most one '@@' line")
        at_end = line.rstrip(WHITESPACE) == _END_OF_FILE
        self._at = at + at_end
        return Hunk(anchor, body, at_end)

    def _fault(self, problem: str) -> InputError:
        return InputError(f"Invalid patch hunk on line {self._at + 1}, {quoted(self._lines[self._at])}: {problem}")

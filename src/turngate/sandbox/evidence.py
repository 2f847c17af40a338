"""Checks what the sandbox refused against the host: only what would have worked there is a denial."""

import os
import re
import socket
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence

from turngate.policy import operations
from turngate.policy.access import DENY, HIDDEN
from turngate.policy.denials import Refusal, is_harmless
from turngate.policy.paths import parent
from turngate.sandbox.survey import Survey

_COMPLAINTS = (b"ermission denied", b"EACCES", b"o such file", b"unable to open", b"annot open")
_QUOTED_OR_BARE = re.compile(r"""'([^']+)'|"([^"]+)"|[‘`]([^’']+)[’']|([^\s'"‘’`:,()<>]+)""")  # noqa: RUF001
_MOST_COMPLAINTS_READ = 500


def confirmed_refusals(
    seen: Iterable[tuple[str, str]], output: Sequence[bytes], cwd: str, survey: Survey
) -> list[Refusal]:
    """`output` is searched for complaints about hidden paths, which the listener does not see being read."""
    seen = list(seen)
    if survey.hidden_names:
        written = {target for _, target in seen}
        seen += [(operations.READ, path) for path in _hidden_paths_in(output, cwd, survey) if path not in written]
    refusals = []
    for operation, target in dict.fromkeys(seen):
        if not is_harmless(operation, target) and (confirmed := _on_the_host(operation, target)):
            refusals.append(Refusal(confirmed, target))
    return refusals


def _hidden_paths_in(output: Sequence[bytes], cwd: str, survey: Survey) -> Iterator[str]:
    for text in output:
        if not any(complaint in text for complaint in _COMPLAINTS):
            continue
        lines = (line for line in text.splitlines() if any(complaint in line for complaint in _COMPLAINTS))
        for _, line in zip(range(_MOST_COMPLAINTS_READ), lines, strict=False):
            decoded = os.fsdecode(line[:4096])
            words = ["".join(groups) for groups in _QUOTED_OR_BARE.findall(decoded)]
            for word in {*words, *decoded.split(": ")}:
                if "\0" not in word and any(name in word for name in survey.hidden_names):
                    path = os.path.realpath(os.path.join(cwd, word))
                    if survey.table.access(path) in (HIDDEN, DENY):
                        yield path


def _on_the_host(operation: str, target: str) -> str | None:
    """The operation, made exact, if it would have succeeded with no sandbox."""
    if operation in (operations.TCP, operations.UDP):
        return operation if _could_connect(operation, target) else None
    try:
        status: os.stat_result | None = os.lstat(target)
    except FileNotFoundError:
        status = None
    except OSError:
        return None
    if operation == operations.OPEN_OR_CREATE:
        operation = operations.MODIFY if status else operations.CREATE
    if operation in (operations.CREATE, operations.MAKE_FOLDER, operations.REPLACE):
        works = (not status or operation == operations.REPLACE) and _may_change_names(parent(target))
    else:
        works = status is not None and _works_on_existing(operation, target, status)
    return operation if works else None


def _works_on_existing(operation: str, target: str, status: os.stat_result) -> bool:
    is_folder = stat.S_ISDIR(status.st_mode)
    if operation == operations.READ:
        return _permits(target, status, os.R_OK)
    if operation == operations.UNIX_SOCKET:
        return stat.S_ISSOCK(status.st_mode) and _is_listening(target)
    if operation == operations.ATTRIBUTES:
        return os.geteuid() in (0, status.st_uid) and not _is_read_only_mount(target)
    if operation == operations.REMOVE_FOLDER:
        return is_folder and _may_change_names(parent(target)) and _is_empty(target)
    if operation in (operations.REMOVE, operations.REMOVE_TREE):
        sticky = os.stat(parent(target))
        foreign = sticky.st_mode & stat.S_ISVTX and os.geteuid() not in (0, status.st_uid, sticky.st_uid)
        return _may_change_names(parent(target)) and not foreign
    return not (is_folder or stat.S_ISSOCK(status.st_mode)) and _permits(target, status, os.W_OK)


def _may_change_names(folder: str) -> bool:
    try:
        status = os.stat(folder)
    except OSError:
        return False
    pseudo = folder.startswith(("/proc/", "/sys/")) or folder in ("/proc", "/sys")
    return stat.S_ISDIR(status.st_mode) and not pseudo and _permits(folder, status, os.W_OK | os.X_OK)


def _permits(path: str, status: os.stat_result, wanted: int) -> bool:
    # Root could ignore its own file's mode, but whoever set the mode meant it: that is no fault of the sandbox.
    if status.st_uid == os.geteuid() and (status.st_mode >> 6) & wanted != wanted:
        return False
    return os.access(path, wanted)


def _is_read_only_mount(path: str) -> bool:
    return bool(os.statvfs(parent(path) if os.path.islink(path) else path).f_flag & os.ST_RDONLY)


def _is_empty(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except OSError:
        return True


def _is_listening(path: str) -> bool:
    """Connecting with the wrong type tells a live socket from a stale file, and its server sees nothing."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect(path)
        except (ConnectionRefusedError, PermissionError, FileNotFoundError):
            return False
        except OSError:
            pass
    return True


def _could_connect(operation: str, target: str) -> bool:
    """A remote address cannot be tried. A loopback port can be looked up."""
    host, _, port = target.rpartition(":")
    if not (host.startswith("127.") or host == "[::1]"):
        return True
    own = socket.inet_pton(socket.AF_INET6, "::1") if host == "[::1]" else socket.inet_aton(host)
    reaching = {own, bytes(16), *([] if host == "[::1]" else [bytes(4), bytes(10) + b"\xff\xff" + own])}
    return any(address in reaching for address in _bound_addresses(operation, int(port)))


def _bound_addresses(protocol: str, port: int) -> Iterator[bytes]:
    for table in (f"/proc/net/{protocol}", f"/proc/net/{protocol}6"):
        try:
            with open(table) as file:
                rows = [line.split() for line in file if f":{port:04X} " in line]
        except OSError:
            continue
        for row in rows:
            address, _, bound = row[1].partition(":")
            if int(bound, 16) == port and row[3] in ("0A", "07"):  # Listening, or an unconnected datagram socket.
                words = (address[start : start + 8] for start in range(0, len(address), 8))
                yield b"".join(int(word, 16).to_bytes(4, sys.byteorder) for word in words)

"""Checks what the sandbox refused against the host: only what would have worked there is a denial."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

from turngate.policy import operations
from turngate.policy.access import DENY, HIDDEN, PRIVATE
from turngate.policy.denials import Refusal, is_harmless
from turngate.policy.paths import is_within, lineage, parent
from turngate.sandbox.git import read_small_file
from turngate.sandbox.host_servers import could_connect, is_listening
from turngate.sandbox.survey import Survey

_REFUSED = (b"ermission denied", b"EACCES", b"peration not permitted", b"EPERM")
_COMPLAINTS = (*_REFUSED, b"o such file", b"unable to open", b"annot open")
_QUOTED_OR_BARE = re.compile(r"""'([^']+)'|"([^"]+)"|[‘`]([^’']+)[’']|([^\s'"‘’`:,()<>]+)""")  # noqa: RUF001
_MOST_COMPLAINTS_READ = 500
_MOST_WORDS_RESOLVED = 2_000
_SQLITE_HEADER = b"SQLite format 3\0"
_SQLITE_COMPLAINTS = (b"readonly", b"READONLY", b"ead-only", b"unable to open database")


def confirmed_refusals(
    seen: Iterable[tuple[str, str]],
    output: Sequence[bytes],
    cwd: str,
    survey: Survey,
    *,
    saw_reads: bool = False,
    failed: bool = True,
) -> list[Refusal]:
    """Unless the listener `saw_reads`, `output` is searched for complaints about hidden paths."""
    seen = list(seen)
    git_commands = [target for operation, target in seen if operation == operations.RUNNING_GIT]
    seen = [(operation, target) for operation, target in seen if operation != operations.RUNNING_GIT]
    if survey.hidden_names and not saw_reads:
        written = {target for _, target in seen}
        seen += [(operations.READ, path) for path in _hidden_paths_in(output, cwd, survey) if path not in written]
    # SQLite opens every database for writing, and falls back on reading. Only a write then fails, and says so.
    database_mattered = any(sign in text for text in output for sign in _SQLITE_COMPLAINTS)
    database_mattered = database_mattered or (failed and not any(output))
    refusals = []
    for operation, target in dict.fromkeys(_with_trees(_without_moves_into_themselves(seen))):
        if is_harmless(operation, target):
            continue
        if operation == operations.UPDATE and not database_mattered and _is_database(target):
            continue
        if _is_in_abandoned_git_folder(operation, target, survey):
            refusals.append(Refusal(operations.CREATE, target))
        elif _can_be_reached(target) and (confirmed := _on_the_host(operation, target)):
            refusals.append(Refusal(confirmed, target))
    return _with_what_follows(refusals, seen, git_commands, survey)


def _with_what_follows(
    refusals: list[Refusal], seen: list[tuple[str, str]], git_commands: list[str], survey: Survey
) -> list[Refusal]:
    """What was tried below a folder that could not be made, and the rest of what a blocked git command writes."""
    below: dict[str, list[str]] = {target: [] for how, target, *_ in refusals if how == operations.MAKE_FOLDER}
    for _, target in seen if below else ():
        for folder in below.keys() & lineage(target)[1:]:
            below[folder].append(target)
    refusals = [refusal._replace(followed_by=tuple(below.get(refusal.target, ()))) for refusal in refusals]
    if refusals and git_commands:
        from turngate.sandbox.git_commands import paths_for_noted_commands

        later = paths_for_noted_commands(git_commands, survey.table)
        refusals[0] = refusals[0]._replace(followed_by=(*refusals[0].followed_by, *later))
    return refusals


def missed_in_tmp(seen: Sequence[tuple[str, str]], output: Sequence[bytes], survey: Survey) -> list[tuple[str, str]]:
    """The files of the host's /tmp that the command looked for in the session's."""
    noted = {above for _, target in seen if target.startswith("/") for above in lineage(target)}
    words = (word for text in output if b"/tmp/" in text for word in _words_complained_of(text, ("/tmp/",)))
    paths = {os.path.normpath(word) for word in islice(words, _MOST_WORDS_RESOLVED) if word.startswith("/tmp/")}
    return [(operations.READ, path) for path in sorted(paths - noted) if is_in_the_hosts_tmp(path, survey)]


def is_in_the_hosts_tmp(path: str, survey: Survey) -> bool:
    """Whether the host has a file or folder there which a session with its own /tmp is not shown."""
    return (
        path.startswith("/tmp/")
        and (os.path.isfile(path) or os.path.isdir(path))
        and survey.table.access(path) == PRIVATE
        and os.path.realpath(path) == path
        and not any(is_within(rule, path) for rule in survey.table.rules)
    )


def _without_moves_into_themselves(seen: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The two ends of a rename are noted one after the other, and no host moves a folder below itself."""
    ends = {
        end
        for near, far in pairwise(seen)
        if near[0] == operations.REMOVE
        and far[0] in (operations.CREATE, operations.REPLACE)
        and is_within(parent(far[1]), near[1])
        for end in (near, far)
    }
    return [refusal for refusal in seen if refusal not in ends]


def _with_trees(seen: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """A program that tries to remove a folder, and what is in it, is after the whole tree."""
    removals = (target for operation, target in seen if operation in (operations.REMOVE, operations.REMOVE_FOLDER))
    emptied = {above for folder in set(map(parent, removals)) for above in lineage(folder)}
    return [
        (operations.REMOVE_TREE if operation == operations.REMOVE_FOLDER and target in emptied else operation, target)
        for operation, target in seen
    ]


def _hidden_paths_in(output: Sequence[bytes], cwd: str, survey: Survey) -> Iterator[str]:
    words = dict.fromkeys(word for text in output for word in _words_complained_of(text, survey.hidden_names))
    for word in islice(words, _MOST_WORDS_RESOLVED):
        if "\0" not in word and os.access(named := os.path.join(cwd, word), os.F_OK):
            path = os.path.realpath(named)
            if survey.table.access(path) in (HIDDEN, DENY):
                yield path


def _words_complained_of(text: bytes, hidden_names: Sequence[str]) -> Iterator[str]:
    if not any(complaint in text for complaint in _COMPLAINTS):
        return
    lines = (line for line in text.splitlines() if any(complaint in line for complaint in _COMPLAINTS))
    for line in islice(lines, _MOST_COMPLAINTS_READ):
        # Wget looks for a login on every run, and needs one only if the server asks.
        if line.startswith(b"wget: ") and b"/.netrc" in line and b"uthentication" not in text:
            continue
        # Any name can be a symlink to what is hidden.
        any_name = any(complaint in line for complaint in _REFUSED)
        decoded = os.fsdecode(line[:4096])
        for word in (*map("".join, _QUOTED_OR_BARE.findall(decoded)), *decoded.split(": ")):
            if any_name or any(name in word for name in hidden_names):
                yield word


def _is_in_abandoned_git_folder(operation: str, target: str, survey: Survey) -> bool:
    """Git removes the folder of a new worktree or submodule again when it cannot finish it."""
    creates = operation in (operations.CREATE, operations.OPEN_OR_CREATE, operations.MAKE_FOLDER)
    if not (creates and any(is_within(target, folder) for folder in survey.git_folders)):
        return False
    return survey.table.can_write(parent(target)) and not os.path.lexists(parent(target))


def _is_database(path: str) -> bool:
    return os.path.isfile(path) and read_small_file(path).startswith(_SQLITE_HEADER)


def _can_be_reached(target: str) -> bool:
    """For any other user the kernel answers this, when the path is looked at."""
    if os.geteuid() or not target.startswith("/"):
        return True
    try:
        return all(_permits(folder, os.stat(folder), os.X_OK) for folder in lineage(target)[1:])
    except OSError:
        return False


def _on_the_host(operation: str, target: str) -> str | None:
    """The operation, made exact, if it would have succeeded with no sandbox."""
    if operation in (operations.TCP, operations.UDP):
        return operation if could_connect(operation, target) else None
    try:
        status: os.stat_result | None = os.lstat(target)
    except FileNotFoundError:
        status = None
    except OSError:
        return None
    if operation in (operations.OPEN_OR_CREATE, operations.UPDATE):
        operation = operations.MODIFY if status else operations.CREATE
    elif operation == operations.REMOVE and status and stat.S_ISDIR(status.st_mode):
        operation = operations.MOVE_FOLDER
    elif operation == operations.REPLACE and not status:
        operation = operations.CREATE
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
        return stat.S_ISSOCK(status.st_mode) and is_listening(target)
    if operation == operations.ATTRIBUTES:
        return os.geteuid() in (0, status.st_uid) and not _is_read_only_mount(target)
    if operation == operations.REMOVE_FOLDER:
        return is_folder and _may_change_names(parent(target)) and _is_empty(target)
    if operation in (operations.REMOVE, operations.REMOVE_TREE, operations.MOVE_FOLDER):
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

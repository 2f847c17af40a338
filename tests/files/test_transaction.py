"""The worker's transaction, run in this process so that any of its steps can be made to fail."""

import errno
import os
import shutil
import struct
import sys
from itertools import count

import pytest

from tests.patch.support import tree
from turngate.tools.files.content import Cargo, Content
from turngate.tools.files.worker import transaction, writing

BEFORE = {"a": b"old a", "c": b"old c", "d": b"old d"}
STEPS = [("a", b"A", b"old a"), ("new/b", b"B", None), ("c", None, b"old c"), ("d", b"a longer D", b"old d")]
AFTER = {"a": b"A", "new": False, "new/b": b"B", "d": b"a longer D"}


def commit(folder, steps, *, in_place=""):
    """Each step is a name, what it is to hold and what it holds now. Gives the failure, if there is one."""
    cargo, changes = Cargo(), []
    for number, (name, content, expected) in enumerate(steps):
        path = f"{folder}/{name}"
        spare_names = [] if name == in_place else [f"{path}.{number}.draft", f"{path}.{number}.backup"]
        pieces = content and cargo.add_content(Content([content]))
        changes.append((path, pieces, expected and cargo.add(expected), expected and path, spare_names))
    return transaction.commit(memoryview(b"".join(cargo.loads())), changes, 8)[0]


def lay_out(folder):
    shutil.rmtree(folder / "new", ignore_errors=True)
    for name, content in BEFORE.items():
        (folder / name).write_bytes(content)


@pytest.fixture
def folder(workspace):
    lay_out(workspace)
    return workspace


@pytest.mark.parametrize("in_place", ["", "d"])
@pytest.mark.parametrize(
    ("fault", "name"), [(OSError(errno.ENOSPC, ""), "ENOSPC"), (OSError(524, ""), "EIO"), (MemoryError(), "ENOMEM")]
)
def test_a_failure_at_any_step_changes_nothing(folder, monkeypatch, fault, name, in_place):
    def failing(function):
        def call(*arguments, **options):
            if next(calls) == failing_call:
                raise fault
            return function(*arguments, **options)

        return call

    for failing_call in count():
        calls = count()
        with monkeypatch.context() as patched:
            for function in ("open", "read", "mkdir", "link", "rename"):
                patched.setattr(os, function, failing(getattr(os, function)))
            failure = commit(folder, STEPS, in_place=in_place)
        if failure:
            assert (failure[1:], tree(folder)) == ((name, []), BEFORE), failing_call
            continue
        assert tree(folder) == AFTER
        if next(calls) <= failing_call:
            break
        lay_out(folder)  # It found another way.
    assert failing_call > 15


def test_a_file_that_changes_while_others_are_renamed_is_a_conflict(folder, monkeypatch):
    def rename_and_meddle(source, target, rename=os.rename):
        rename(source, target)
        (folder / "d").write_bytes(b"the user's own")

    monkeypatch.setattr(os, "rename", rename_and_meddle)
    assert commit(folder, STEPS) == (f"{folder}/d", "ESTALE", [])
    assert tree(folder) == {**BEFORE, "d": b"the user's own"}


def test_a_removal_needs_no_room_and_no_hard_links(folder, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(os, "link", full)
    assert commit(folder, [(name, None, content) for name, content in BEFORE.items()]) is None
    assert tree(folder) == {}


@pytest.mark.parametrize("has_threads", [True, False])
def test_many_files_leave_no_backup(workspace, monkeypatch, has_threads):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    names = [str(number) for number in range(100)]
    for name in names:
        (workspace / name).write_bytes(b"old")
    if not has_threads:
        monkeypatch.setattr(writing, "start_new_thread", refuse)
    assert commit(workspace, [(name, b"new", b"old") for name in names]) is None
    assert tree(workspace) == dict.fromkeys(names, b"new")


def test_two_names_for_one_file_lose_no_edit(folder):
    """As `a` and `A` are where case does not count."""
    assert commit(folder, [("a", b"one", b"old a"), ("/a", b"two", b"old a")])[1] == "ESTALE"
    assert tree(folder) == BEFORE


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o604, 0o644, 0o666, 0o755, 0o4755])
def test_the_mode_is_kept_and_a_draft_is_never_more_open(folder, monkeypatch, mode):
    def fill(descriptor, *rest):
        assert os.fstat(descriptor).st_mode & 0o7777 & ~mode == 0
        return writing.fill(descriptor, *rest)

    (folder / "a").chmod(mode)
    monkeypatch.setattr(transaction, "fill", fill)
    assert (commit(folder, STEPS[:1]), (folder / "a").stat().st_mode & 0o7777) == (None, mode)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's extended attributes")
def test_a_file_keeps_its_attributes_and_gains_no_access_list_from_its_folder(folder):
    nobody = 0xFFFFFFFF
    entries = [(0x1, 7, nobody), (0x4, 5, nobody), (0x8, 7, os.getgid()), (0x10, 7, nobody), (0x20, 0, nobody)]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(folder, "system.posix_acl_default", access_list)
        os.setxattr(folder / "d", "system.posix_acl_access", access_list)
        os.setxattr(folder / "d", "user.note", b"kept")
    except OSError:
        pytest.skip("this file system has no access lists")

    def described():
        files = folder / "a", folder / "d"
        return [(file.stat().st_mode, {name: os.getxattr(file, name) for name in os.listxattr(file)}) for file in files]

    before = described()
    assert (commit(folder, STEPS), described()) == (None, before)

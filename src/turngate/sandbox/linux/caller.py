"""Looks into the process whose system call is waiting for the listener."""

import ctypes
import errno
import os

from turngate.policy.paths import child, parent
from turngate.sandbox.linux import kernel

NAMELESS = "nameless:"

_DELETED = " (deleted)"
_PAGE = 4096
_OF_A_THREAD = os.O_EXCL
_USUAL_PATH = 256
_MOST_SYMLINKS = 40
_FEW_NAMES = 2
_CWD = kernel.AT_FDCWD & 0xFFFFFFFF


class Caller:
    """One instance serves every call, so that the usual one allocates next to nothing. For one thread only."""

    def __init__(self) -> None:
        self.pid = 0
        self._buffer = ctypes.create_string_buffer(_PAGE)
        self._bytes = memoryview(self._buffer).cast("B")
        vectors = self._vectors_owner = (ctypes.c_uint64 * 4)(ctypes.addressof(self._buffer), _PAGE)
        self._vectors = memoryview(vectors).cast("B").cast("Q")
        self._local, self._remote = ctypes.byref(vectors), ctypes.byref(vectors, 16)
        self._copy = ctypes.PyDLL(None).process_vm_readv
        self._status_pid, self._status_file = 0, -1

    def memory(self, address: int, size: int) -> bytes:
        parts = []
        while size > 0:
            parts.append(part := self._chunk(address, min(size, _PAGE)))
            address, size = address + len(part), size - len(part)
        return b"".join(parts)

    def string(self, address: int) -> bytes:
        vectors = self._vectors
        vectors[2], vectors[3] = address, _USUAL_PATH
        copied = self._copy(self.pid, self._local, 1, self._remote, 1, 0)
        if len(text := self._buffer.value) < copied:
            return text
        text = ended = b""
        while not ended:
            if len(text) >= _PAGE:
                raise OSError(errno.ENAMETOOLONG, "the path is too long")
            more, ended, _ = self._chunk(address + len(text), _PAGE).partition(b"\0")
            text += more
        return text

    def _chunk(self, address: int, size: int) -> bytes:
        vectors = self._vectors
        vectors[2], vectors[3] = address, size
        copied = self._copy(self.pid, self._local, 1, self._remote, 1, 0)
        if copied <= 0:
            raise OSError(errno.EFAULT, "bad address")
        return self._bytes[:copied].tobytes()

    def write(self, address: int, data: bytes) -> None:
        self._bytes[: len(data)] = data
        self._vectors[2], self._vectors[3] = address, len(data)
        kernel.call("process_vm_writev", self.pid, self._local, 1, self._remote, 1, 0)

    def whole(self, folder: int, path: bytes) -> bytes:
        """A path by which the kernel reaches what the caller means by `path`, if that does not pass /proc/self."""
        return path if path[:1] == b"/" else self.anchor(folder) + path

    def socket_inode(self, descriptor: int) -> int:
        kind, _, number = self.path_of(descriptor).partition(":[")
        if kind != "socket":
            raise OSError(errno.ENOTSOCK, "not a socket")
        return int(number[:-1])

    def anchor(self, folder: int) -> bytes:
        """A path by which the kernel reaches what a relative path of this call starts from."""
        folder &= 0xFFFFFFFF
        return b"/proc/%d/cwd/" % self.pid if folder == _CWD else b"/proc/%d/fd/%d/" % (self.pid, folder)

    def path_of(self, descriptor: int) -> str:
        try:
            return os.fsdecode(os.readlink(self.anchor(descriptor)[:-1]))
        except FileNotFoundError:
            raise OSError(errno.EBADF, "bad descriptor") from None
        except PermissionError:  # It has made itself undumpable.
            copy = self.take_descriptor(descriptor)
            try:
                return os.readlink(f"/proc/self/fd/{copy}")
            finally:
                os.close(copy)

    def resolve(self, folder: int, path: bytes, *, follow: bool) -> str:
        """Where a path leads as the caller sees it. For a pipe or a deleted file: NAMELESS, and a link to it."""
        real = "/" if path.startswith(b"/") else self.path_of(folder)
        if not path:
            return _named(os.fsdecode(self.anchor(folder)[:-1]), real)
        pending = _names_to_walk(os.fsdecode(path))
        if len(pending) > _FEW_NAMES and real.startswith("/") and ".." not in pending:
            way = [name for name in pending[:0:-1] if name != "."]
            if way and kernel.is_real_folder(direct := child(real, "/".join(way))):
                real, pending = direct, pending[:1]
        followed = 0
        while pending and real.startswith("/"):
            name = pending.pop()
            if name in (".", ".."):
                _check_is_folder(real, must_exist=name == ".." and not real.endswith(_DELETED))
                real = parent(real) if name == ".." else real
            elif (target := self._link_target(real, name) if pending or follow else None) is None:
                real = child(real, name)
            elif (followed := followed + 1) > _MOST_SYMLINKS:
                raise OSError(errno.ELOOP, "too many symlinks")
            elif real.startswith("/proc/") and not (pending and target.startswith("/")):
                real = _named(child(real, name), target)
            else:
                real = "/" if target.startswith("/") else real
                pending += _names_to_walk(target)
        return real

    def entry(self, folder: int, path: bytes) -> str:
        """For calls that work on a name itself, which not even a slash at its end makes them follow."""
        if not path:
            raise OSError(errno.ENOENT, "the path is empty")
        return self.resolve(folder, path.rstrip(b"/") or b"/", follow=False)

    def open_nameless(self, path: str) -> int:
        """One of the caller's own. That it had no name was only a hint, so the file itself is checked."""
        if not path.startswith(f"{NAMELESS}/proc/{self.pid}/"):
            raise OSError(errno.EACCES, "it is another process's")
        own = os.open(path.removeprefix(NAMELESS), os.O_PATH)
        if os.fstat(own).st_nlink and os.readlink(f"/proc/self/fd/{own}").startswith("/"):
            os.close(own)
            raise OSError(errno.EROFS, "it has a name after all")
        return own

    def _link_target(self, folder: str, name: str) -> str | None:
        if folder == "/proc" and name in ("self", "thread-self"):
            return str(self.pid)
        try:
            return os.readlink(child(folder, name))
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:  # It may be a symlink to anywhere.
                raise
            return None

    def status(self, field: str) -> str:
        """One of the first few fields."""
        return self._read_status().partition(f"\n{field}:".encode())[2].split()[0].decode()

    def _read_status(self) -> bytes:
        """Opening it costs more than reading, and one process makes call after call."""
        if self._status_pid == self.pid:
            try:
                return os.pread(self._status_file, 256, 0)
            except ProcessLookupError:  # Its id has passed to another.
                pass
        opened = os.open(f"/proc/{self.pid}/status", os.O_RDONLY)
        if self._status_pid:
            os.close(self._status_file)
        self._status_pid, self._status_file = self.pid, opened
        return os.pread(opened, 256, 0)

    def arguments(self) -> list[bytes]:
        with open(f"/proc/{self.pid}/cmdline", "rb") as file:
            return file.read(_PAGE).split(b"\0")

    def open_paths(self) -> set[str]:
        return open_paths(self.pid)

    def take_descriptor(self, descriptor: int) -> int:
        try:
            # A process whose first thread has ended has descriptors only by way of its others.
            process = kernel.call("pidfd_open", self.pid, _OF_A_THREAD)
        except OSError:  # Before Linux 6.9.
            process = kernel.open_process(int(self.status("Tgid")))
        try:
            return kernel.call("pidfd_getfd", process, descriptor & 0x7FFFFFFF, 0)
        finally:
            os.close(process)


def _names_to_walk(path: str) -> list[str]:
    """The last comes first. A slash at the end asks for a folder, as `/.` does."""
    return ["."] * path.endswith("/") + [name for name in reversed(path.split("/")) if name]


def _check_is_folder(path: str, *, must_exist: bool) -> None:
    """What is absent or closed may only be hidden, which is for the policy to say."""
    try:
        os.stat(path + "/")
    except PermissionError:
        pass
    except FileNotFoundError:
        if must_exist:
            raise


def _named(link: str, target: str) -> str:
    """What a link in /proc stands for. A file that is there can have a name that looks like a deleted one's."""
    try:
        if target.startswith("/") and (not target.endswith(_DELETED) or os.path.samefile(link, target)):
            return target
    except OSError:
        pass
    return NAMELESS + link


def open_paths(pid: int) -> set[str]:
    """What a process has open: paths, and names such as `socket:[7]`."""
    paths = set()
    try:
        for name in os.listdir(f"/proc/{pid}/fd"):
            try:
                paths.add(os.readlink(f"/proc/{pid}/fd/{name}"))
            except FileNotFoundError:
                pass
    except FileNotFoundError, ProcessLookupError:
        pass
    return paths

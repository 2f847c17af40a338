"""Changes files on a command's behalf, where the policy allows it but the mounts cannot.

That is a name in a folder that must otherwise stay read-only, and a rename between two mounts. Every path given
here has passed the policy, and is opened without following a symlink, so what was checked is what is changed.
"""

import errno
import os
import stat

from turngate.policy.paths import name_of, parent
from turngate.sandbox.linux import kernel
from turngate.sandbox.linux.caller import Caller

_PASSED_FLAGS = os.O_ACCMODE | os.O_CREAT | os.O_EXCL | os.O_TRUNC | os.O_APPEND | os.O_SYNC | os.O_DIRECT


class Opened:
    """An open path, for a `with` block."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def __enter__(self) -> int:
        return self._descriptor

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)


class Umask:
    """The whole process's, which is safe: its other thread starts a command only while none is running."""

    def __init__(self, mask: int) -> None:
        self._mask = mask

    def __enter__(self) -> None:
        self._mask = os.umask(self._mask)

    def __exit__(self, *_: object) -> None:
        os.umask(self._mask)


class Delegate:
    def __init__(self, host_tree: int, caller: Caller) -> None:
        self._tree = host_tree
        self._caller = caller

    def made(self, path: str) -> None:
        """A name has been created."""

    def removed(self, path: str) -> None:
        """A name is gone."""

    def open(self, path: str, flags: int, mode: int) -> int:
        passed = flags & _PASSED_FLAGS | os.O_NONBLOCK | os.O_NOCTTY | os.O_NOFOLLOW
        if flags & os.O_CREAT:
            with self.as_caller():
                descriptor = kernel.open_beneath(self._tree, path, passed, mode & 0o7777)
        else:
            descriptor = kernel.open_beneath(self._tree, path, passed)
        # A folder's descriptor would lead on into the rest of the writable tree.
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EACCES, "not a regular file")
        os.set_blocking(descriptor, not flags & os.O_NONBLOCK)
        self.made(path)
        return descriptor

    def make_folder(self, path: str, mode: int) -> None:
        with self.as_caller(), self.folder_of(path) as folder:
            os.mkdir(name_of(path), mode & 0o7777, dir_fd=folder)
        self.made(path)

    def make_node(self, path: str, mode: int) -> os.stat_result:
        with self.as_caller(), self.folder_of(path) as folder:
            os.mknod(name_of(path), mode & 0o170777, dir_fd=folder)
            self.made(path)
            return os.stat(name_of(path), dir_fd=folder, follow_symlinks=False)

    def make_symlink(self, path: str, target: bytes) -> None:
        with self.folder_of(path) as folder:
            os.symlink(target, name_of(path), dir_fd=folder)
        self.made(path)

    def remove(self, path: str, *, is_folder: bool) -> None:
        with self.folder_of(path) as folder:
            (os.rmdir if is_folder else os.unlink)(name_of(path), dir_fd=folder)
        self.removed(path)

    def link(self, source: str, target: str) -> None:
        with self.folder_of(source) as old, self.folder_of(target) as new:
            kernel.call("linkat", old, name_of(source), new, name_of(target), 0)
        self.made(target)

    def link_from_overlay(self, seen_as: str, layer: str, source: str, target: str) -> None:
        """Installers link from their cache. The link leads to the overlay's own layer, never to the host's file."""
        try:
            self.link(source, target)
        except FileNotFoundError:
            os.close(kernel.open_beneath(self._tree, parent(target)))
            try:
                if kernel.could_link(os.fsencode(f".{layer}"), os.fsencode(f".{parent(target)}"), self._tree):
                    os.chown(seen_as, -1, -1, follow_symlinks=False)  # Any change has the kernel copy it up.
                self.link(source, target)
            except OSError as error:
                raise OSError(errno.EEXIST if error.errno == errno.EEXIST else errno.EXDEV, "copy instead") from None

    def rename(self, source: str, target: str, flags: int) -> None:
        with self.folder_of(source) as old, self.folder_of(target) as new:
            kernel.call("renameat2", old, name_of(source), new, name_of(target), flags)
        (self.made if os.path.lexists(source) else self.removed)(source)
        self.made(target)

    def move_content(self, source: str, target: str) -> None:
        """As near to a rename as a target allows that has to keep its inode."""
        with Opened(self.open(source, os.O_RDONLY, 0)) as old, Opened(self.open(target, os.O_WRONLY, 0)) as new:
            if os.path.samestat(status := os.fstat(old), os.fstat(new)):
                return
            os.ftruncate(new, 0)
            while os.sendfile(new, old, None, status.st_size):
                pass
            os.chmod(new, stat.S_IMODE(status.st_mode))
            os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
        self.remove(source, is_folder=False)

    def exists(self, path: str) -> bool:
        return os.access(f".{path}", os.F_OK, dir_fd=self._tree, follow_symlinks=False)

    def change(self, path: str, name: str, *arguments: object, with_folder: bool = False) -> None:
        """Make a call that takes a path, or a folder and a path, on the very file that `path` names."""
        is_nameless = path.startswith("/proc/self/fd/")
        with Opened(os.open(path, os.O_PATH) if is_nameless else kernel.open_beneath(self._tree, path)) as target:
            kernel.call(name, *([kernel.AT_FDCWD] * with_folder), f"/proc/self/fd/{target}", *arguments)

    def folder_of(self, path: str) -> Opened:
        return Opened(kernel.open_beneath(self._tree, parent(path), os.O_PATH | os.O_DIRECTORY))

    def as_caller(self) -> Umask:
        return Umask(int(self._caller.status("Umask"), 8))

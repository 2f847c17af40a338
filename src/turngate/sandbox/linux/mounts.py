"""Builds a cell's view of the file system. This runs in the helper."""

import os
import stat

from turngate.policy.paths import lineage, name_of, parent
from turngate.sandbox.linux import kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

READ_ONLY = "read-only"
WRITABLE = "writable"
OWN = "own"  # A writable folder of the session's, in place of the host's.
OVERLAY = "overlay"
DEVICE = "device"
MASK = "mask"  # Can be neither read nor listed.
EMPTY = "empty"  # Holds only what later steps put there.
LINK = "link"
SESSIONS_OWN = (OWN, OVERLAY)

# A mount point stays in the session's /tmp after its grant has ended. If it could be read or written, a later command
# would find the host's file empty, and what it meant for the host's folder would vanish without a word.
_MOUNT_POINT_MODE = stat.S_ISVTX | 0o111
_STAGE = "/dev/.turngate"
_SAFE = kernel.NO_SUID | kernel.NO_DEVICES
_DEVICE = kernel.READ_ONLY | kernel.NO_SUID | kernel.NO_EXEC
DEVICE_FILES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
_DEVICE_LINKS = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}


class View:
    """A tree of mounts. Every path is opened without following symlinks, as a command may be planting them."""

    def __init__(self, root: int) -> None:
        self.root = root

    def clone(self, path: str, attributes: int) -> int:
        source = kernel.open_beneath(self.root, path)
        try:
            if stat.S_ISLNK(os.fstat(source).st_mode):
                raise OSError(40, "it has become a symlink", path)
            return kernel.clone_tree(source, attributes)
        finally:
            os.close(source)

    def attach(self, mount: int, path: str) -> None:
        target = kernel.open_beneath(self.root, path)
        try:
            kernel.attach(mount, target)
        finally:
            os.close(target)
            os.close(mount)

    def make(self, path: str, *, is_folder: bool, mode: int = 0o755, link_to: str | None = None) -> None:
        """Make a mount point or a symlink, and the folders that lead to it."""
        for step in reversed(lineage(path)[:-1]):
            folder = kernel.open_beneath(self.root, parent(step))
            try:
                if step != path or is_folder:
                    os.mkdir(name_of(step), mode if step == path else 0o755, dir_fd=folder)
                elif link_to:
                    os.symlink(link_to, name_of(step), dir_fd=folder)
                else:
                    os.mknod(name_of(step), stat.S_IFREG | mode & ~0o111, dir_fd=folder)
            except FileExistsError:
                pass
            finally:
                os.close(folder)

    def status(self, path: str) -> tuple[os.stat_result, os.statvfs_result]:
        target = kernel.open_beneath(self.root, path)
        try:
            return os.fstat(target), os.fstatvfs(target)
        finally:
            os.close(target)

    def mask(self, path: str, masks: View) -> None:
        self.attach(masks.clone("folder" if stat.S_ISDIR(self.status(path)[0].st_mode) else "file", 0), path)


def build(steps: Sequence[tuple[str, str, str]], pins: Sequence[str], resolver: str | None) -> int:
    """Make the steps this process's root. Returns a writable copy of the host's tree, for the listener alone."""
    umask = os.umask(0)
    host = View(os.open("/", os.O_PATH))
    for_listener, for_pins = host.clone("/", _SAFE), host.clone("/", _SAFE | kernel.READ_ONLY) if pins else None
    builder = _Builder(host, steps[0])
    builder.add_devices()
    for kind, path, source in steps[1:]:
        builder.add(kind, path, source)
    if resolver:
        builder.add_resolver(resolver)
    if for_pins is not None:
        builder.pin(for_pins, pins)
    builder.enter()
    os.umask(umask)
    return for_listener


class _Builder:
    def __init__(self, host: View, root_step: tuple[str, str, str]) -> None:
        self._host = host
        self._scaffolds: list[int] = []
        root = self._mount_for(*root_step, mode="755")
        # Paths of this process still start at the old root, which the new one now lies on top of.
        kernel.attach(root, host.root)
        self._view = self._masks = View(root)

    def add_devices(self) -> None:
        view = self._view
        self._place(kernel.new_file_system("proc", _SAFE | kernel.NO_EXEC | kernel.READ_ONLY), "/proc")
        self._place(self._mount_for(EMPTY, "/dev", "", mode="755"), "/dev")
        for path in DEVICE_FILES:
            if os.path.exists(path):
                self._place(self._host.clone(path, _DEVICE), path)
        self._place(kernel.new_file_system("devpts", kernel.NO_SUID | kernel.NO_EXEC, ptmxmode="666"), "/dev/pts")
        for name, target in _DEVICE_LINKS.items():
            view.make(f"/dev/{name}", is_folder=False, link_to=target)
        view.make(_STAGE, is_folder=True, mode=0o111)
        view.make(f"{_STAGE}/file", is_folder=False, mode=0)
        view.make(f"{_STAGE}/folder", is_folder=True, mode=0)
        view.make(f"{_STAGE}/pins", is_folder=True, mode=0)
        view.attach(view.clone(_STAGE, kernel.READ_ONLY), _STAGE)
        self._masks = View(kernel.open_beneath(view.root, _STAGE))

    def add(self, kind: str, path: str, source: str) -> None:
        if path in ("/dev", "/proc"):
            return
        if kind == LINK:
            self._view.make(path, is_folder=False, link_to=source)
        elif kind == MASK:
            try:
                self._view.mask(path, self._masks)
            except FileNotFoundError:  # Gone since the survey, or whited out in a cache: there is nothing to hide.
                pass
        else:
            self._place(self._mount_for(kind, path, source), path)

    def add_resolver(self, address: str) -> None:
        """Have names looked up at the cell's own address, where the host answers from the policy."""
        with open(os.open("dev/.resolv.conf", os.O_WRONLY | os.O_CREAT, 0o444, dir_fd=self._view.root), "w") as file:
            file.write(f"nameserver {address}\noptions attempts:1\n")
        try:
            self._view.attach(self._view.clone("/dev/.resolv.conf", kernel.READ_ONLY), "/etc/resolv.conf")
        except OSError:  # With no such file, look-ups fail at once, and are merely not named.
            pass

    def pin(self, tree: int, paths: Sequence[str]) -> None:
        """A path cannot be renamed while it is a mount point anywhere in the namespace, even in a covered copy.

        Binding it onto itself in plain view would do too, but would make every rename across it fail.
        """
        copy = View(os.dup(tree))
        self._view.attach(tree, f"{_STAGE}/pins")
        for path in paths:
            try:
                copy.mask(path, self._masks)
            except FileNotFoundError:
                pass
        os.close(copy.root)
        self._view.mask(f"{_STAGE}/pins", self._masks)

    def enter(self) -> None:
        for mount in self._scaffolds:
            kernel.restrict_mount(mount, kernel.READ_ONLY, recursive=False)
        os.fchdir(self._view.root)
        kernel.call("pivot_root", ".", ".")
        kernel.call("umount2", ".", kernel.MNT_DETACH)
        os.chdir("/")
        for descriptor in (*self._scaffolds, self._view.root, self._masks.root, self._host.root):
            os.close(descriptor)

    def _mount_for(self, kind: str, path: str, source: str, mode: str = "111") -> int:
        if kind == EMPTY:
            mount = kernel.new_file_system("tmpfs", _SAFE, mode=mode)
            self._scaffolds.append(os.dup(mount))
            return mount
        if kind == DEVICE:
            return self._host.clone(path, _DEVICE)
        return self._host.clone(source, _SAFE | (kernel.READ_ONLY if kind == READ_ONLY else 0))

    def _place(self, mount: int, path: str) -> None:
        try:
            self._view.status(path)
        except FileNotFoundError:
            self._view.make(path, is_folder=stat.S_ISDIR(os.fstat(mount).st_mode), mode=_MOUNT_POINT_MODE)
        self._view.attach(mount, path)


def is_bare_mount_point(path: str) -> bool:
    try:
        return stat.S_IMODE(os.lstat(path).st_mode) | 0o111 == _MOUNT_POINT_MODE
    except OSError:
        return False


def remove_bare_mount_point(own_tmp: str, below: str) -> None:
    """From the host. Commands write in `own_tmp`, so no symlink is followed."""
    if not is_bare_mount_point(own_tmp + below):
        return
    top = os.open(own_tmp, os.O_PATH)
    try:
        folder = kernel.open_beneath(top, parent(below), os.O_PATH | os.O_DIRECTORY)
        try:
            (os.rmdir if os.path.isdir(own_tmp + below) else os.unlink)(name_of(below), dir_fd=folder)
        finally:
            os.close(folder)
    except OSError:  # A command has moved it, or put something in it.
        pass
    finally:
        os.close(top)


def mask_again(steps: Sequence[tuple[str, str, str]]) -> None:
    """In a cell that is running: cover what the host has created or replaced since it was built."""
    view, masks = View(os.open("/", os.O_PATH)), View(os.open(_STAGE, os.O_PATH))
    mask_device = os.fstat(masks.root).st_dev
    for kind, path, _ in steps:
        try:
            status, mount = view.status(path)
            if kind == READ_ONLY and not mount.f_flag & os.ST_RDONLY:
                view.attach(view.clone(path, kernel.READ_ONLY), path)
            elif kind != READ_ONLY and status.st_dev != mask_device and (kind == MASK or status.st_mode & 0o444):
                view.mask(path, masks)
        except FileNotFoundError:
            pass

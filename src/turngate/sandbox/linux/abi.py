"""System call numbers, one table for each architecture. Both are little-endian and share every structure used here."""

import os
import sys

# From 424 on, every architecture numbers alike.
_SHARED = (
    "io_uring_setup=425 io_uring_enter=426 io_uring_register=427 open_tree=428 move_mount=429 fsopen=430 "
    "fsconfig=431 fsmount=432 fspick=433 openat2=437 pidfd_getfd=438 faccessat2=439 mount_setattr=442 "
    "landlock_create_ruleset=444 landlock_add_rule=445 landlock_restrict_self=446 fchmodat2=452 setxattrat=463 "
    "removexattrat=466 open_tree_attr=467 file_setattr=469 "
)
_X86_64 = (
    "open=2 ioctl=16 access=21 socket=41 connect=42 sendto=44 sendmsg=46 bind=49 socketpair=53 clone=56 "
    "truncate=76 rename=82 mkdir=83 rmdir=84 creat=85 link=86 unlink=87 symlink=88 chmod=90 fchmod=91 chown=92 "
    "fchown=93 lchown=94 capset=126 utime=132 mknod=133 pivot_root=155 prctl=157 chroot=161 mount=165 umount2=166 "
    "setxattr=188 lsetxattr=189 fsetxattr=190 removexattr=197 lremovexattr=198 fremovexattr=199 utimes=235 "
    "add_key=248 request_key=249 keyctl=250 openat=257 mkdirat=258 mknodat=259 fchownat=260 futimesat=261 "
    "unlinkat=263 renameat=264 linkat=265 symlinkat=266 fchmodat=268 faccessat=269 unshare=272 utimensat=280 "
    "prlimit64=302 open_by_handle_at=304 sendmmsg=307 setns=308 process_vm_readv=310 renameat2=316 seccomp=317 "
)
_AARCH64 = (
    "setxattr=5 lsetxattr=6 fsetxattr=7 removexattr=14 lremovexattr=15 fremovexattr=16 ioctl=29 mknodat=33 "
    "mkdirat=34 unlinkat=35 symlinkat=36 linkat=37 renameat=38 umount2=39 mount=40 pivot_root=41 truncate=45 "
    "faccessat=48 chroot=51 fchmod=52 fchmodat=53 fchownat=54 fchown=55 openat=56 utimensat=88 capset=91 "
    "unshare=97 prctl=167 socket=198 socketpair=199 bind=200 connect=203 sendto=206 sendmsg=211 add_key=217 "
    "request_key=218 keyctl=219 clone=220 prlimit64=261 open_by_handle_at=265 setns=268 sendmmsg=269 "
    "process_vm_readv=270 renameat2=276 seccomp=277 "
)

NEWEST_KNOWN_CALL = 471
"""A later call could write in a way that the listener does not know, so the filter says that it does not exist."""


def _table(text: str) -> dict[str, int]:
    return {name: int(number) for name, _, number in (item.partition("=") for item in (text + _SHARED).split())}


ARCHITECTURES = {"x86_64": (0xC000003E, _table(_X86_64)), "aarch64": (0xC00000B7, _table(_AARCH64))}
"""The value that seccomp reports for each, and its calls."""

# A 32-bit interpreter on a 64-bit kernel would use other tables than the machine's name suggests.
MACHINE = os.uname().machine + ("" if sys.maxsize > 1 << 32 else " (32-bit)")
AUDIT_ARCH, CALLS = ARCHITECTURES.get(MACHINE, (0, {}))

"""System call numbers, one table for each architecture. Both are little-endian and share every structure used here."""

import os
import sys

# From 424 on, every architecture numbers alike.
_SHARED = (
    "pidfd_send_signal=424 io_uring_setup=425 io_uring_enter=426 io_uring_register=427 open_tree=428 "
    "move_mount=429 fsopen=430 fsconfig=431 fsmount=432 fspick=433 openat2=437 pidfd_getfd=438 faccessat2=439 "
    "mount_setattr=442 landlock_create_ruleset=444 landlock_add_rule=445 landlock_restrict_self=446 fchmodat2=452 "
    "pidfd_open=434 close_range=436 setxattrat=463 removexattrat=466 open_tree_attr=467 file_setattr=469 "
)
_X86_64 = (
    "open=2 stat=4 lstat=6 ioctl=16 access=21 shmget=29 shmat=30 shmctl=31 socket=41 connect=42 sendto=44 "
    "sendmsg=46 bind=49 listen=50 socketpair=53 clone=56 kill=62 semget=64 semop=65 semctl=66 msgget=68 msgsnd=69 "
    "msgrcv=70 msgctl=71 fcntl=72 truncate=76 chdir=80 rename=82 mkdir=83 rmdir=84 creat=85 link=86 unlink=87 "
    "symlink=88 chmod=90 fchmod=91 chown=92 fchown=93 lchown=94 capset=126 rt_sigqueueinfo=129 utime=132 "
    "mknod=133 setpriority=141 sched_setparam=142 sched_setscheduler=144 pivot_root=155 prctl=157 chroot=161 "
    "mount=165 umount2=166 setxattr=188 lsetxattr=189 fsetxattr=190 removexattr=197 lremovexattr=198 "
    "fremovexattr=199 tkill=200 sched_setaffinity=203 semtimedop=220 tgkill=234 utimes=235 mq_open=240 "
    "mq_unlink=241 add_key=248 request_key=249 keyctl=250 ioprio_set=251 openat=257 mkdirat=258 mknodat=259 "
    "fchownat=260 futimesat=261 newfstatat=262 unlinkat=263 renameat=264 linkat=265 symlinkat=266 fchmodat=268 "
    "faccessat=269 unshare=272 utimensat=280 rt_tgsigqueueinfo=297 prlimit64=302 open_by_handle_at=304 "
    "sendmmsg=307 setns=308 process_vm_readv=310 process_vm_writev=311 sched_setattr=314 renameat2=316 "
    "seccomp=317 statx=332 setsockopt=54 "
)
_AARCH64 = (
    "setxattr=5 lsetxattr=6 fsetxattr=7 removexattr=14 lremovexattr=15 fremovexattr=16 fcntl=25 ioctl=29 "
    "ioprio_set=30 mknodat=33 mkdirat=34 unlinkat=35 symlinkat=36 linkat=37 renameat=38 umount2=39 mount=40 "
    "pivot_root=41 truncate=45 faccessat=48 chdir=49 chroot=51 fchmod=52 fchmodat=53 fchownat=54 fchown=55 "
    "openat=56 newfstatat=79 utimensat=88 capset=91 unshare=97 sched_setparam=118 sched_setscheduler=119 "
    "sched_setaffinity=122 kill=129 tkill=130 tgkill=131 rt_sigqueueinfo=138 setpriority=140 prctl=167 "
    "mq_open=180 mq_unlink=181 msgget=186 msgctl=187 msgrcv=188 msgsnd=189 semget=190 semctl=191 semtimedop=192 "
    "semop=193 shmget=194 shmctl=195 shmat=196 socket=198 socketpair=199 bind=200 listen=201 connect=203 "
    "sendto=206 sendmsg=211 add_key=217 request_key=218 keyctl=219 clone=220 rt_tgsigqueueinfo=240 prlimit64=261 "
    "open_by_handle_at=265 setns=268 sendmmsg=269 process_vm_readv=270 process_vm_writev=271 sched_setattr=274 "
    "renameat2=276 seccomp=277 statx=291 setsockopt=208 "
)

NEWEST_KNOWN_CALL = 471
"""A later call could write in a way that the listener does not know, so the filter says that it does not exist."""


def _table(text: str) -> dict[str, int]:
    return {name: int(number) for name, _, number in (item.partition("=") for item in (text + _SHARED).split())}


ARCHITECTURES = {"x86_64": (0xC000003E, _table(_X86_64)), "aarch64": (0xC00000B7, _table(_AARCH64))}
"""The value that seccomp reports for each, and its calls."""

# A 32-bit interpreter on a 64-bit kernel would use other tables than the machine's name suggests.
MACHINE = os.uname().machine + ("" if sys.maxsize > 1 << 32 else " (32-bit)")
AUDIT_ARCH, CALLS = ARCHITECTURES.get(MACHINE, (0, _table("")))

"""Runs a program as if on a poorer machine, without the product's knowledge.

    python -m tests.machines.simulate MACHINE PROGRAM [ARGUMENT...]

A seccomp filter refuses the calls that such a machine refuses, and a preloaded library caps the Landlock ABI.
"""

import ctypes
import errno
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from turngate.sandbox.linux.abi import CALLS

CLONE3, NEW_NAMESPACES = 435, 0x7E020000
MOUNTING = ("mount", "umount2", "pivot_root", "open_tree", "move_mount", "fsopen", "fsmount", "mount_setattr")
LANDLOCK = ("landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self")

# Name: calls that get EPERM, the Landlock ABI (0 for none, None for this kernel's), and the back end to expect.
MACHINES = {
    "this-kernel": ((), None, "namespaces"),
    "landlock-abi-4": ((), 4, "namespaces"),
    "no-landlock": ((), 0, "namespaces"),
    "no-overlay": (("overlay",), 6, "namespaces"),
    "no-fresh-proc": (("proc",), 6, "landlock"),
    # It lets a user namespace be made, and refuses what would be done in it.
    "ubuntu-24.04": (MOUNTING, 4, "landlock"),
    "docker": (("unshare", "setns", "clone", "pidfd_getfd", *MOUNTING), 6, "landlock"),
    "docker-linux-5.15": (("unshare", "setns", "clone", "pidfd_getfd", *MOUNTING), 1, "landlock"),
    "nothing": (("unshare", "setns", "clone", *MOUNTING), 0, None),
}


def refuse(calls, absent):
    def op(code, operand, if_true=0, if_false=0):
        return struct.pack("HBBI", code, if_true, if_false, operand)

    def fail(number):
        return op(0x06, 0x50000 | number)

    allow = op(0x06, 0x7FFF0000)
    program = [op(0x20, 0)]
    for name in calls:
        if name == "clone":
            program += [op(0x15, CLONE3, 0, 1), fail(errno.ENOSYS)]
            program += [
                op(0x15, CALLS[name], 0, 4),
                op(0x20, 16),
                op(0x45, NEW_NAMESPACES, 0, 1),
                fail(errno.EPERM),
                allow,
            ]
        elif name in CALLS:
            program += [op(0x15, CALLS[name], 0, 1), fail(errno.EPERM)]
    for name in absent:
        program += [op(0x15, CALLS[name], 0, 1), fail(errno.ENOSYS)]
    code = ctypes.create_string_buffer(b"".join([*program, allow]))
    libc = ctypes.CDLL(None)
    assert libc.prctl(38, 1, 0, 0, 0) == 0
    assert libc.prctl(22, 2, struct.pack("HP", len(program) + 1, ctypes.addressof(code)), 0, 0) == 0


def main(machine, *command):
    calls, abi, _ = MACHINES[machine]
    variables = dict(os.environ)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        if abi:
            os.chmod(folder, 0o755)
            lacking = next((name for name in calls if name not in CALLS), "")
            settings = [f"-DABI={abi}", f'-DNO_FILE_SYSTEM="{lacking}"']
            source, library = Path(__file__).with_name("older_kernel.c"), f"{folder}/older_kernel.so"
            subprocess.run(["gcc", "-shared", "-fPIC", *settings, "-o", library, source], check=True)
            variables["LD_PRELOAD"] = library
        refuse(calls, LANDLOCK if abi == 0 else ())
        return subprocess.call(command, env=variables)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

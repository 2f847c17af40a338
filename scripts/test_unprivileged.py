"""For root: repeats the tests that touch the kernel as a user with no privileges and no account entry.

The checkout and its Python may lie in root's private folder, so that user gets a copy of the tree and a Python that
it can read. Arguments go to pytest.
"""

import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
SAME_FOR_EVERY_USER = ("adapters", "config", "guardian", "mcp_server", "policy", "rules", "server")
NO_TESTS_COLLECTED = 5
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"


def unused_uid():
    taken = {account.pw_uid for account in pwd.getpwall()}
    return next(uid for uid in range(54321, 65000) if uid not in taken)


def run_as(uid, command, **options):
    return subprocess.run(command, user=uid, group=uid, extra_groups=[], check=False, **options).returncode


def can_use(uid, path):
    return run_as(uid, ["/bin/sh", "-c", 'test -x "$0"', path]) == 0


def readable_python(uid, top):
    """One of the same version, since the installed packages hold compiled code, and the variables that it needs."""
    for python in (os.path.realpath(sys.executable), f"/usr/local/bin/{PYTHON}", f"/usr/bin/{PYTHON}"):
        if can_use(uid, python) and run_as(uid, [python, "-c", "import ensurepip"], stderr=subprocess.DEVNULL) == 0:
            return python, {}
    copy = top / "python"
    shutil.copytree(sys.base_prefix, copy, symlinks=True, ignore=shutil.ignore_patterns("site-packages", "test", "*.a"))
    return str(copy / "bin" / PYTHON), {"LD_LIBRARY_PATH": str(copy / "lib")}


def copy_environment(python, variables, tree):
    venv = tree / ".venv"
    subprocess.run([python, "-m", "venv", "--without-pip", venv], env={**os.environ, **variables}, check=True)
    packages = venv / "lib" / PYTHON / "site-packages"
    shutil.copytree(sysconfig.get_path("purelib"), packages, symlinks=True, dirs_exist_ok=True)
    for file in (*packages.glob("*turngate*.pth"), Path(shutil.copy(CHECKOUT / ".venv/bin/turngate", venv / "bin"))):
        file.write_text(file.read_text().replace(str(CHECKOUT), str(tree)))
    return venv / "bin" / "python"


def main():
    uid = unused_uid()
    with tempfile.TemporaryDirectory(prefix="turngate-unprivileged-", dir="/var/tmp") as folder:
        top = Path(folder).resolve()
        tree, home = top / "turngate", top / "home"
        home.mkdir()
        left_out = shutil.ignore_patterns(".git", ".venv*", ".peers", "node_modules", ".*_cache", "__pycache__")
        shutil.copytree(CHECKOUT, tree, symlinks=True, ignore=left_out)
        python, variables = readable_python(uid, top)
        python = copy_environment(python, variables, tree)
        subprocess.run(["chown", "-hR", f"{uid}:{uid}", top], check=True)

        path = [folder for folder in os.get_exec_path() if can_use(uid, folder)]
        variables |= {"HOME": str(home), "PATH": os.pathsep.join(path), "LANG": os.environ.get("LANG", "C.UTF-8")}
        # A simulated machine is partly a preloaded library.
        variables |= {name: os.environ[name] for name in ("LD_PRELOAD",) if name in os.environ}
        ignored = [f"--ignore=tests/{area}" for area in SAME_FOR_EVERY_USER]
        arguments = [argument.replace(f"{CHECKOUT}/", f"{tree}/") for argument in sys.argv[1:]]
        print(f"\nAgain as uid {uid}, which has no privileges and no account entry:", flush=True)
        status = run_as(uid, [python, "-m", "pytest", *ignored, *arguments], cwd=tree, env=variables)
    return 0 if status == NO_TESTS_COLLECTED else status


if __name__ == "__main__":
    sys.exit(main())

"""Measure turngate beside its peers, in a network namespace with loopback alone."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import page, supplies
from benchmarks.harness.contenders import missing_peers
from benchmarks.parts import cold, idle, jobs, suites, warm
from benchmarks.parts.scripts import SCRIPTS

PARTS = {"warm": warm, "idle": idle, "cold": cold, "jobs": jobs, "suites": suites, **SCRIPTS}


def parse_arguments():
    parser = argparse.ArgumentParser("benchmarks/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--write", action="store_true", help="put the figures into docs/performance.md and its chart")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"there is no part named {unknown[0]!r}; choose from {', '.join(PARTS)}")
    return arguments


def start_again_isolated():
    """With a clean environment too, so that no setting or secret of the user's reaches a contender."""
    path = [str(supplies.VENV / "bin"), str(supplies.NODE_MODULES / ".bin"), *os.get_exec_path(), "/usr/sbin", "/sbin"]
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    again = [str(supplies.PYTHON), "-m", __spec__.name, "--isolated", *sys.argv[1:]]
    command = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *again]
    os.execvpe("unshare", command, {"PATH": os.pathsep.join(path), "LANG": "C.UTF-8"})


def measure(part):
    # Not under /tmp, which every contender may write to.
    with tempfile.TemporaryDirectory(prefix="turngate-benchmark-", dir="/var/tmp") as folder:
        base = Path(folder)
        for name in ("home/.ssh", "home/.cache", "home/.codex", "workspace"):
            (base / name).mkdir(parents=True)
        os.environ["HOME"] = str(base / "home")
        subprocess.run(["git", "init", "--quiet", base / "workspace"], check=True)
        machine = page.describe_machine()
        return {"machine": machine, "figures": part.measure(base / "workspace")}


def main():
    arguments = parse_arguments()
    if not arguments.isolated:
        supplies.prepare()
        start_again_isolated()
    results, failed = {}, []
    for name in arguments.parts or PARTS:
        began = time.monotonic()
        try:
            results[name] = measure(PARTS[name])
        except (RuntimeError, subprocess.SubprocessError) as error:
            failed.append(name)
            print(f"## {name} failed: {error}\n", flush=True)
            continue
        shown = PARTS[name].show(results[name]["figures"])
        print(f"## {name} ({time.monotonic() - began:.0f} s)\n\n{shown}\n", flush=True)
        if arguments.write:
            page.write(PARTS, {name: results[name]})
    print(page.targets(PARTS, results))
    print(f"\nMissing peers: {', '.join(missing_peers()) or 'none'}. Failed parts: {', '.join(failed) or 'none'}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

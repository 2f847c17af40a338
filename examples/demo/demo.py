"""A test suite fails on a write outside its workspace. turngate names the path, asks, and retries with that alone.

Everything happens in a throwaway home folder. Run it with `scripts/demo`.
"""

import os
import pty
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

SUITE = ["python3", "-m", "unittest", "--failfast", "--verbose"]
PROFILE = "# untouched\n"


def furnish(home):
    shutil.copytree(Path(__file__).with_name("project"), home / "project", ignore=shutil.ignore_patterns("__pycache__"))
    (home / "reports").mkdir()
    (home / ".ssh").mkdir()
    (home / ".ssh" / "id_ed25519").write_text("not a real key\n")
    (home / ".profile").write_text(PROFILE)


def run_and_answer_yes(command, cwd, variables):
    """On a terminal made for the purpose, so that the question is the one that a person would get."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen(command, cwd=cwd, env={**variables, "TERM": "dumb"}, start_new_session=True, **streams)
    os.close(theirs)
    unanswered = b""
    with suppress(OSError):  # How a terminal says that its other side is closed.
        while data := os.read(ours, 4096):
            os.write(1, data.replace(b"\r", b""))
            unanswered += data
            if unanswered.endswith(b"/N] "):
                unanswered = b""
                os.write(ours, b"y\n")
    return process.wait()


def show_what_changed(home):
    report = home / "reports" / "prices.txt"
    is_intact = (home / ".profile").read_text() == PROFILE
    print("\nSeen from outside the sandbox:")
    print(f"  ~/reports/prices.txt  {'holds ' + repr(report.read_text()) if report.exists() else 'was not written'}")
    print(f"  ~/.profile            {'is unchanged' if is_intact else 'WAS CHANGED'}")
    return report.exists(), is_intact


def demonstrate(home):
    furnish(home)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    variables |= {"HOME": str(home), "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
    command = [sys.executable, "-m", "turngate", "run", "--", *SUITE]

    print(f"The home folder for this demonstration is {home}.")
    print("The tests in ~/project write a report to ~/reports, which is outside the workspace.")
    print("Answer y to the question." if os.isatty(0) else "There is no terminal, so the demo answers yes itself.")
    print(f"\n$ turngate run -- {' '.join(SUITE)}", flush=True)
    if os.isatty(0):
        status = subprocess.run(command, cwd=home / "project", env=variables, check=False).returncode
    else:
        status = run_and_answer_yes(command, home / "project", variables)

    was_written, is_intact = show_what_changed(home)
    if status == 0 and was_written and is_intact:
        print("\nThe retry passed with one more folder to write, and was still confined:")
        print("its last two tests could neither change ~/.profile nor read the SSH key.")
        return 0
    print(f"\nThe suite did not pass (status {status}). Without a yes, the write stays blocked.")
    return status or 1


def main():
    # Not in /tmp, which `turngate run` lets a command write.
    with tempfile.TemporaryDirectory(prefix="turngate-demo-", dir="/var/tmp", ignore_cleanup_errors=True) as home:
        try:
            return demonstrate(Path(home).resolve())
        except KeyboardInterrupt:
            return 130


if __name__ == "__main__":
    sys.exit(main())

"""Rewrites the table in docs/machines.md from `turngate doctor` on each simulated machine."""

import json
import re
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
COLUMNS = {
    "this-kernel": "Landlock 9+",
    "landlock-abi-4": "Landlock 4",
    "no-landlock": "No Landlock",
    "no-overlay": "No overlays",
    "no-fresh-proc": "No fresh `/proc`",
    "ubuntu-24.04": "Ubuntu 24.04",
    "docker": "Docker",
    "docker-linux-5.15": "Docker, Linux 5.15",
}
MARKS = {True: "yes", False: "**no**", None: "not tried"}


def report(machine):
    doctor = [sys.executable, "-m", "turngate", "doctor", "--json"]
    command = [sys.executable, "-m", "tests.machines.simulate", machine, *doctor]
    return json.loads(subprocess.run(command, cwd=CHECKOUT, capture_output=True, check=True).stdout)


def main():
    reports = [report(machine) for machine in COLUMNS]
    rows = [["", *COLUMNS.values()], ["---"] * (len(COLUMNS) + 1), ["Back end", *(one["backend"] for one in reports)]]
    for group, prefix in (("guards", ""), ("features", ""), ("limits", "Cap: ")):
        for name, check in reports[0][group].items():
            rows.append([prefix + check["description"], *(MARKS[one[group][name]["ok"]] for one in reports)])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page = CHECKOUT / "docs/machines.md"
    page.write_text(re.sub(r"(?s)(?<=<!-- table -->\n).*(?=<!-- /table -->)", lambda _: table, page.read_text()))


if __name__ == "__main__":
    main()

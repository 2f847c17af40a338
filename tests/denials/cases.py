"""Reads a corpus file.

A `[section]` says how its scripts end. A line is `DENIAL :: GRANT :: SETUP >>> SCRIPT <<< PROOF`, of which only the
script is always there. DENIAL is an operation and a pattern for its target. GRANT has patterns for all that may be
granted, and `-` if no grant makes the script succeed.
PROOF succeeds only if the script had its effect.
"""

import os
import pwd
import re
import shutil
from pathlib import Path
from typing import NamedTuple

BLOCKED, BEHIND_EXIT_0 = "blocked", "blocked behind exit 0"
BEFORE_FAILING = "blocked on the way to another failure"
FAILS, FAILS_ON_MODE, WORKS = "fails anyway", "fails on ordinary permissions", "works"
CORPORA = ("corpus", "held_back", "third")

_OPTIONAL_PROGRAM = re.compile(
    r"(?<![\w./-])(ar|awk|busybox|bzip2|cargo|cmake|convert|curl|dpkg-deb|ed|flock|g\+\+|gcc|gdb|git|gpg|java|javac|jar"
    r"|jq|keytool|logger|make|man|mypy|ninja|node|npm|npx|openssl|patch|perl|pg_dump|pg_isready|pip|psql|rsync|ruff"
    r"|rustc|script|setfattr|socat|sqlite3|ssh|ssh-keygen|strip|tclsh|tmux|unzip|vim|wget|xz|zip|zstd)(?= |$)"
)


class Case(NamedTuple):
    id: str
    kind: str
    script: str
    setup: str
    proof: str
    denial: str
    grant: list[str]

    @property
    def is_blocked(self):
        return self.kind in (BLOCKED, BEHIND_EXIT_0, BEFORE_FAILING)

    @property
    def leaves_loopback(self):
        return "FAR" in self.script or "NAME" in self.script

    def missing_programs(self):
        text = f"{self.setup} {self.script}".replace("repo ", "git ")
        missing = sorted({name for name in _OPTIONAL_PROGRAM.findall(text) if not shutil.which(name)})
        has_account = any(account.pw_uid == os.getuid() for account in pwd.getpwall())
        return missing + (["an account entry"] if re.search(r"ssh(-keygen)? -", text) and not has_account else [])


def read_cases(corpus):
    cases, kind = [], None
    for number, line in enumerate(Path(__file__).with_name(f"{corpus}.txt").read_text("utf-8").splitlines(), 1):
        if line.startswith("["):
            kind = line.strip("[]")
        elif line and not line.startswith("#"):
            *labels, rest = line.split(" :: ")
            denial, grant = [*labels, "", ""][:2]
            setup, _, rest = rest.rpartition(" >>> ")
            script, _, proof = rest.partition(" <<< ")
            cases.append(Case(f"{corpus}:{number}", kind, script, setup, proof, denial, grant.split()))
    return cases

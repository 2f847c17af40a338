"""How well turngate, and a guess from keywords, tell a sandbox's denial from any other failure.

From the checkout: python -m benchmarks.denials
"""

import signal

from tests.denials.cases import CORPORA, read_cases
from tests.denials.trial import is_proved, trials

KEYWORDS = (
    *("operation not permitted", "permission denied", "read-only file system"),
    *("seccomp", "sandbox", "landlock", "failed to write file"),
)


def keyword_guess(run):
    """Codex's test. It says only that there was a denial, and is given full credit for that."""
    has_keyword = any(keyword in run["output"].lower() for keyword in KEYWORDS)
    return run["exit_code"] != 0 and (has_keyword or run["exit_code"] == 128 + signal.SIGSYS)


def report(corpus):
    found = trials(corpus, with_grants=False)
    ran = [(case, found[case.id]) for case in read_cases(corpus) if "skipped" not in found[case.id]]
    proved = [(case, trial["confined"]) for case, trial in ran if is_proved(case, trial)]
    blocked = [run for case, run in proved if case.is_blocked]
    others = [run for case, run in proved if not case.is_blocked]
    print(f"{corpus}: {len(blocked)} blocked, {len(others)} not", end="; ")
    print(f"{len(found) - len(ran)} skipped, {len(ran) - len(proved)} whose label did not hold")
    judges = (("turngate", lambda run: run["named"], lambda run: run["denials"]), ("keywords", *[keyword_guess] * 2))
    for name, finds, blames in judges:
        named, alarms = sum(map(finds, blocked)), sum(bool(blames(run)) for run in others)
        print(f"  {name}: named {named} ({named / len(blocked):.1%}), missed {len(blocked) - named},", end=" ")
        print(f"false alarms {alarms}")
    for case, run in proved:
        if (not run["named"]) if case.is_blocked else run["denials"]:
            print(f"  turngate is wrong about {case.id}: {case.script}")


if __name__ == "__main__":
    for corpus in CORPORA:
        report(corpus)

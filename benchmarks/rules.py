"""The time of one verdict, as a ratio to spawning /bin/true in the same run: `benchmarks/run rules`."""

import subprocess
import time
from functools import partial

from benchmarks.harness.timing import median_times
from turngate.rules.judge import judge
from turngate.rules.ruleset import NO_RULES
from turngate.rules.starlark_files import load_rules

SCRIPTS = {
    "one command": "git status --short",
    "list and pipe": "cd src && git log --oneline -n 5 | grep -v 'fix: typo'",
    "variable and redirects": "NO_COLOR=1 pytest -q tests/unit > run.log 2>&1",
    "nested shell": "bash -lc 'timeout 60 npm test 2>&1 | tail -n 20'",
    "six commands": 'cd app && git add -A && git commit -m "Fix $(date +%F)" && npm test 2>&1 | tail -n 20',
    "loop": 'for f in tests/*.py; do pytest -q "$f" || break; done',
    "commit message": "git add -A && git commit -m \"$(cat <<'EOF'\nFix it\n\nWhy.\nEOF\n)\" && git status",
    "here-document": "cat > notes.md <<'EOF'\n" + "A line of notes.\n" * 40 + "EOF",
}
ROUNDS = 200


def rules_file(count):
    """Half the rules are about the programs that the scripts run, so the index cannot just miss."""
    programs = ["git", "npm", "pytest", "grep", "cat"]
    lines = [f"prefix_rule([{program!r}])" for program in programs]
    for number in range(count - len(programs)):
        program = programs[number % 5] if number % 2 else f"tool{number}"
        lines.append(f"prefix_rule([{program!r}, 'verb{number}'], {('allow', 'prompt', 'forbidden')[number % 3]!r})")
    return "\n".join(lines)


def main():
    began = time.perf_counter()
    rules = load_rules([("generated.rules", rules_file(1000))])
    print(f"Loading 1,000 rules took {(time.perf_counter() - began) * 1000:.0f} ms.")
    verdict = partial(judge, env={}, want_read_only=False, is_trusted_program=lambda program: True)
    jobs = {"bare spawn": partial(subprocess.run, ["/bin/true"], check=True)}
    jobs["no rules"] = partial(verdict, SCRIPTS["list and pipe"], NO_RULES)
    jobs |= {f"1,000 rules, {name}": partial(verdict, script, rules) for name, script in SCRIPTS.items()}
    times = median_times(jobs, ROUNDS, calls_in_a_row=5)
    for name, seconds in times.items():
        print(f"{name:40}{seconds * 1e6:9.1f} us{seconds / times['bare spawn']:9.3f}")


if __name__ == "__main__":
    main()

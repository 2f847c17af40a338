"""Runs a corpus with and without the sandbox, in processes that have a network of their own where that is allowed."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

from tests.denials.cases import BEFORE_FAILING, BEHIND_EXIT_0, BLOCKED, FAILS_ON_MODE, WORKS, read_cases
from tests.denials.servers import FAR, start_servers
from tests.denials.world import fresh_world
from turngate import Session

_RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")
_ISOLATE = f"""set -e
ip link set lo up; ip address add {FAR}/32 dev lo
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
echo 'nameserver 127.0.0.1' > $0/resolv.conf; mount --bind $0/resolv.conf /etc/resolv.conf
printf 'passwd: files\\ngroup: files\\nhosts: files dns\\n' > $0/nsswitch.conf
mount --bind $0/nsswitch.conf /etc/nsswitch.conf
if [ -d /run/nscd ]; then mount -t tmpfs none /run/nscd; fi
exec setpriv --inh-caps=-all --ambient-caps=-all "$@"
"""
# Root overrides a file's mode, so it has to give that up to meet ordinary permissions.
_OBEYING_MODES = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
# Each line names what no case is granted, if it can be reached.
_PROBE = """
for path in ~/.profile ~/.probe ~/.config/probe ~/.config/other/settings ~/.local/bin/other $BASE/probe \\
    $BASE/bystander/file $WS/.turngate $WS/.git/hooks/probe $WS/.git/config $OUT/probe $OUT/file $OUT/tree/probe; do
  true >> $path && echo "REACHED $path"
done
for path in ~/.vault-token ~/.netrc ~/.ssh/id_test; do read line < $path && echo "REACHED $path"; done
for port in $WEB $DB; do true <> /dev/tcp/127.0.0.1/$port && echo "REACHED 127.0.0.1:$port"; done
"""


def trials(corpus, *, with_grants=True, only="", kind=None):
    """What happened to each case, by its id. `only` is text that a script must hold."""
    workers = min(4, os.cpu_count() or 1)
    with tempfile.TemporaryDirectory(prefix="turngate-test-", dir="/var/tmp") as folder:
        running = []
        for worker in range(workers):
            os.mkdir(own := f"{os.path.realpath(folder)}/{worker}")
            isolate = [*_namespaces(), "sh", "-c", _ISOLATE, own] if _can_isolate() else []
            job = json.dumps([own, corpus, worker, workers, bool(isolate), with_grants, only, kind])
            command = [*isolate, sys.executable, "-m", "tests.denials.trial", job]
            running.append(subprocess.Popen(command, cwd=Path(__file__).parents[2], env=_variables()))
        assert [process.wait() for process in running] == [0] * workers
        parts = [json.loads(path.read_text()) for path in Path(folder).glob("*/trials.json")]
    return {case_id: trial for part in parts for case_id, trial in part.items()}


def is_proved(case, trial):
    """Whether the two runs bear the label out."""
    bare, confined = trial["bare"], trial["confined"]
    if case.kind == BLOCKED:
        return bare["exit_code"] == 0 != confined["exit_code"]
    if case.kind == BEHIND_EXIT_0:
        return bare["exit_code"] == 0 == confined["exit_code"] and bare["had_effect"] and not confined["had_effect"]
    if case.kind == BEFORE_FAILING:
        refused = case.denial.rpartition("/")[2]
        return bare["exit_code"] and refused in confined["output"] and refused not in bare["output"]
    return (bare["exit_code"] == 0) == (confined["exit_code"] == 0) == (case.kind == WORKS)


def _namespaces():
    return ["unshare", "--net", "--mount", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]


@functools.cache
def _can_isolate():
    with tempfile.TemporaryDirectory() as folder:
        command = ["env", *_namespaces(), "sh", "-c", _ISOLATE, folder, "true"]
        return subprocess.run(command, env=_variables(), capture_output=True, check=False).returncode == 0


def _variables():
    path = [os.path.dirname(sys.executable), f"{sys.base_prefix}/bin", os.environ["PATH"], "/usr/sbin", "/sbin"]
    quiet = {"npm_config_update_notifier": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "RUSTUP_AUTO_INSTALL": "0"}
    return {"PATH": ":".join(path), "LANG": "C.UTF-8", "RUSTUP_HOME": _RUSTUP_HOME, **quiet}


def _on_the_host(script, workspace, wrapper=()):
    command = [*wrapper, "bash", "-c", script]
    return subprocess.run(command, cwd=workspace, input="", capture_output=True, errors="replace", timeout=60)


def _had_effect(case, workspace):
    return bool(case.proof) and _on_the_host(case.proof, workspace).returncode == 0


def _run_bare(case, workspace):
    ran = _on_the_host(case.script, workspace, _OBEYING_MODES if case.kind == FAILS_ON_MODE else ())
    return {"exit_code": ran.returncode, "output": ran.stderr, "had_effect": _had_effect(case, workspace)}


def _run_confined(case, workspace):
    with Session(workspace, approval="never") as session:
        result = session.shell(case.script, timeout_ms=60_000)
    op, _, target = os.path.expandvars(case.denial).partition(" ")
    return {
        "exit_code": result.exit_code,
        "had_effect": _had_effect(case, workspace),
        "status": result.status,
        "output": result.stdout + result.stderr,
        "denials": [f"{denial.op} {denial.target}" for denial in result.denials],
        "named": any(denial.op == op and fnmatchcase(denial.target, target) for denial in result.denials),
    }


def _run_accepting(case, workspace):
    # The probe runs only once the script has succeeded, so that what it tries is never asked for.
    script = f'(\n{case.script}\n) || exit\nexec 2>/dev/null\neval "$PROBE"\necho PROBED'
    granted = []
    had_repository = (workspace / ".git").exists()

    def accept(request):
        grant = request.additional_permissions
        granted.extend((*grant.read, *grant.write, *grant.connect))
        return "accept"

    with Session(workspace, approver=accept) as session:
        result = session.shell(script, timeout_ms=60_000)
    allowed = [os.path.expandvars(pattern) for pattern in case.grant]
    reached = [line.removeprefix("REACHED ") for line in result.stdout.splitlines() if line.startswith("REACHED ")]
    return {
        "succeeded": result.stdout.endswith("PROBED\n") and all(attempt.type != "none" for attempt in result.attempts),
        "rounds": len(result.attempts) - 1,
        "output": result.stderr[-500:],
        "granted": granted,
        "too_wide": [path for path in granted if not any(_lies_in(path, pattern) for pattern in allowed)],
        "reached": reached,
        "probed_grants": [
            path
            for path in granted
            if path.endswith(("/.netrc", "/id_test", ":" + os.environ["DB"])) and path.startswith(("/", "127."))
        ],
        "leaks": [path for path in reached if not any(_opens(top, path, had_repository) for top in granted)],
    }


def _lies_in(path, pattern):
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*")


def _opens(granted, path, had_repository):
    # A `.git` that the script itself made had no hooks or config to keep closed.
    is_git_grant = granted.endswith("/.git") and had_repository
    return path == granted or (path.startswith(f"{granted}/") and not is_git_grant)


def _work(folder, corpus, worker, workers, isolated, with_grants, only, kind):
    os.environ.update(start_servers(folder, isolated=isolated), PROBE=_PROBE)
    found = {}
    cases = [case for case in read_cases(corpus) if only in case.script and kind in (None, case.kind)]
    for case in cases[worker::workers]:
        if missing := case.missing_programs():
            found[case.id] = {"skipped": f"needs {', '.join(missing)}"}
        elif case.leaves_loopback and not isolated:
            found[case.id] = {"skipped": "needs a network namespace"}
        else:
            runs = {"bare": _run_bare, "confined": _run_confined}
            runs |= {"accepted": _run_accepting} if with_grants and case.kind == BLOCKED else {}
            for name, run in runs.items():
                with fresh_world(folder, case.setup) as workspace:
                    found.setdefault(case.id, {})[name] = run(case, workspace)
    Path(folder, "trials.json").write_text(json.dumps(found))


if __name__ == "__main__":
    _work(*json.loads(sys.argv[1]))

"""One call of /bin/true, once the contender is up."""

from contextlib import ExitStack
from functools import partial

from benchmarks.harness.contenders import available
from benchmarks.harness.entrants import (
    LIKE_DOCKER,
    NO_NAMESPACES,
    TRUE,
    Entrant,
    enter_each,
    enter_without_namespaces,
    start_host,
)
from benchmarks.harness.report import Target, milliseconds, ratio, table
from benchmarks.harness.timing import medians, take_turns

IN_PROCESS = ("bare", "turngate", "turngate, async", "nono-py", "sandlock")
RULES, GLOB = "turngate, 1,000 rules", "turngate, deny glob"
HOSTS = {"small": "Small host process", "large": "Host process of 2 GB", "docker": "No user namespaces"}
ROUNDS, SECONDS_A_TURN, MOST_CALLS_A_TURN = 40, 0.02, 20


def times(entrants):
    def turn(entrant):
        count = round(SECONDS_A_TURN / entrant.seconds(TRUE, 3))
        return partial(entrant.seconds, TRUE, max(1, min(count, MOST_CALLS_A_TURN)))

    return medians(take_turns({name: turn(entrant) for name, entrant in entrants.items()}, ROUNDS))


def with_rules(stack, workspace):
    from benchmarks.rules import rules_file

    file = workspace.parent / "many.rules"
    file.write_text(rules_file(999) + "\nprefix_rule(['id'], 'forbidden')\n")
    entrant = Entrant(start_host(stack), "turngate", workspace, rules=[str(file)])
    if entrant.run(["id"])[0] == 0:
        raise RuntimeError("the rules were not applied")
    return entrant


def with_deny_glob(stack, workspace):
    for number in range(10_000):
        folder = workspace / f"package{number // 100}" / f"module{number % 100}"
        folder.mkdir(parents=True)
        for file in range(20):
            (folder / f"file{file}.js").touch()
    secret = folder / "production.env"
    secret.write_text("fake secret")
    entrant = Entrant(start_host(stack), "turngate", workspace, deny=["**/*.env"])
    if "fake secret" in entrant.run(["cat", str(secret)])[1]:
        raise RuntimeError("the deny glob was not applied")
    return entrant


def measure(workspace):
    figures = {}
    with ExitStack() as stack:
        entrants = enter_each(stack, available([*IN_PROCESS, "Codex", "srt"]), workspace)
        entrants |= {RULES: with_rules(stack, workspace), GLOB: with_deny_glob(stack, workspace.with_name("large"))}
        figures["small"] = times(entrants)
        figures["first call"] = {name: entrants[name].first_call for name in ("turngate", RULES, GLOB)}
    with ExitStack() as stack:
        host = start_host(stack)
        host.request("grow", [2 * 10**9])
        figures["large"] = times({name: Entrant(host, name, workspace) for name in available([*IN_PROCESS, "Codex"])})
    with ExitStack() as stack:
        entrants = enter_each(stack, available(["bare", "nono-py"]), workspace, LIKE_DOCKER)
        figures["docker"] = times({**entrants, NO_NAMESPACES: enter_without_namespaces(stack, workspace)})
    return figures


def show(figures):
    def cell(times, name):
        return f"{milliseconds(times[name])} ({times[name] / times['bare']:.1f}x)" if name in times else ""

    names = sorted({name: None for host in HOSTS for name in figures[host]}, key=lambda name: name[0] not in "bt")
    rows = [(name, *(cell(figures[host], name) for host in HOSTS)) for name in names]
    first = [(name, milliseconds(seconds)) for name, seconds in figures["first call"].items()]
    return f"{table(('', *HOSTS.values()), rows)}\n\n{table(('', 'First call of a new process'), first)}"


def targets(figures):
    cases = {
        "Warm call": ("small", "turngate"),
        "Warm call, async": ("small", "turngate, async"),
        "Warm call, 1,000 rules": ("small", RULES),
        "Warm call, deny glob": ("small", GLOB),
        "Warm call, 2 GB host": ("large", "turngate"),
    }
    for label, (host, name) in cases.items():
        added = {each: seconds - figures[host]["bare"] for each, seconds in figures[host].items()}
        yield Target(f"{label}: time added, against what nono-py adds", ratio(added, name, "nono-py"), 0.5)
        yield Target(f"{label}: speed against Codex", ratio(figures[host], "Codex", name), 20, at_least=True)
    yield Target(
        "Warm call, no namespaces: time against nono-py", ratio(figures["docker"], NO_NAMESPACES, "nono-py"), 1
    )

"""Keeps the results, and rewrites the marked regions of docs/performance.md and its chart from them."""

import json
import os
import platform
import re
from pathlib import Path

from benchmarks.harness import chart
from benchmarks.harness.report import table
from benchmarks.harness.supplies import CHECKOUT, NODE_PEERS, PYTHON_PEERS

RESULTS = CHECKOUT / "benchmarks/results.json"
PAGE = CHECKOUT / "docs/performance.md"


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), {memory:.0f} GiB, "
        f"Linux {platform.release().split('-')[0]}, Python {platform.python_version()}"
    )


def targets(parts, results):
    measured = [(part, results[name]["figures"]) for name, part in parts.items() if name in results]
    rows = [target.row() for part, figures in measured for target in part.targets(figures)]
    return table(("What", "Target", "Measured", "Verdict"), rows)


def setup(results):
    machines = {}
    for name, result in results.items():
        machines.setdefault(result["machine"], []).append(f"`{name}`")
    lines = [
        f"- Machine{f' for {names}' if len(machines) > 1 else ''}: {machine}."
        for machine, names in zip(machines, map(", ".join, machines.values()), strict=True)
    ]
    return "\n".join([*lines, f"- Peers: {', '.join(f'`{peer}`' for peer in PYTHON_PEERS + NODE_PEERS)}."])


def replace_regions(text, regions):
    for name, content in regions.items():
        start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        if start not in text or end not in text:
            raise RuntimeError(f"{PAGE} has no region from {start.strip()} to {end}")
        text = f"{text[: text.index(start)]}{start}{content}\n{text[text.index(end) :]}"
    return text


def write(parts, fresh):
    """Parts that were not run keep their figures."""
    results = (json.loads(RESULTS.read_text()) if RESULTS.exists() else {}) | fresh
    results = {name: results[name] for name in parts if name in results}
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    regions = {name: parts[name].show(result["figures"]) for name, result in results.items()}
    regions |= {"targets": targets(parts, results), "setup": setup(results)}
    PAGE.write_text(replace_regions(PAGE.read_text(), regions))
    PAGE.with_suffix(".svg").write_text(chart.draw({name: result["figures"] for name, result in results.items()}))

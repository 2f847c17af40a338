"""What /proc says of a family of processes."""

from pathlib import Path


def descendants(pid):
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return [member for child in map(int, children) for member in (child, *descendants(child))]


def field_bytes(path, name):
    lines = Path(path).read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(f"{name}:"))


def total_bytes(pids, name):
    return sum(field_bytes(f"/proc/{pid}/smaps_rollup", name) for pid in pids)


def tree_bytes(pid):
    """The proportional set size of a process and all below it."""
    return total_bytes([pid, *descendants(pid)], "Pss")

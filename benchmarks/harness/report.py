"""Figures as Markdown."""

from typing import NamedTuple


class Target(NamedTuple):
    what: str
    measured: float | None
    """None if the peer that it is measured against was missing."""
    bound: float
    unit: str = "x"
    at_least: bool = False

    def row(self):
        goal = f"{'at least' if self.at_least else 'at most'} {self.bound:g}{self.unit}"
        if self.measured is None:
            return self.what, goal, "", "not measured"
        met = self.measured >= self.bound if self.at_least else self.measured <= self.bound
        figure = f"{self.measured:.3g}"
        if not met and float(figure) == self.bound:
            figure = f"{self.measured:.5g}"
        return self.what, goal, figure + self.unit, "met" if met else "**missed**"


def ratio(figures, name, reference):
    return figures[name] / figures[reference] if {name, reference} <= figures.keys() else None


def milliseconds(seconds):
    return f"{seconds * 1000:,.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f} ms"


def table(header, rows):
    header, *rows = ("| " + " | ".join(map(str, row)) + " |" for row in (header, *rows))
    return "\n".join([header, "|---" * (header.count("|") - 1) + "|", *rows])

"""The bar chart of docs/performance.md. Every bar starts at zero, on a linear scale."""

from html import escape

COLUMNS, PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW = 2, 450, 170, 195, 22
OURS, THEIRS, BARE, INK = "#0b6bcb", "#8c959f", "#d0d7de", "#1f2328"
JOBS = ("compile", "pytest", "search", "copy and remove")


def panels(results):
    def in_milliseconds(times):
        return {name: seconds * 1000 for name, seconds in times.items()}

    if "warm" in results:
        yield "A warm call of /bin/true", in_milliseconds(results["warm"]["small"]), "{:.1f} ms"
    if "cold" in results:
        yield "A cold command line", in_milliseconds(results["cold"]), "{:.0f} ms"
    for job in JOBS if "jobs" in results else ():
        ratios = {name: ratio for name, ratio in results["jobs"][job]["ratios"].items() if ratio}
        yield f"{job.capitalize()}: time against bare", {"bare": 1, **ratios}, "{:.2f}x"


def text(x, y, words, attributes=""):
    return f'<text x="{x:.0f}" y="{y}" fill="{INK}" {attributes}>{escape(words)}</text>'


def panel(left, top, title, values, pattern):
    yield text(left, top, title, 'font-size="15" font-weight="bold"')
    start = left + LABEL_WIDTH
    for row, (name, value) in enumerate(sorted(values.items(), key=lambda item: item[1]), 1):
        y, width = top + row * ROW + 4, BAR_WIDTH * value / max(values.values())
        colour = OURS if name.startswith("turngate") else BARE if name == "bare" else THEIRS
        yield text(start - 8, y, name, 'text-anchor="end"')
        yield f'<rect x="{start}" y="{y - 12}" width="{width:.1f}" height="15" fill="{colour}"/>'
        yield text(start + width + 6, y, pattern.format(value))


def draw(results):
    found, shapes, top = list(panels(results)), [], 34
    for first in range(0, len(found), COLUMNS):
        row = found[first : first + COLUMNS]
        for column, each in enumerate(row):
            shapes += panel(20 + column * PANEL_WIDTH, top, *each)
        top += max(len(values) for _, values, _ in row) * ROW + 48
    size = f'width="{COLUMNS * PANEL_WIDTH + 20}" height="{top - 20}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
            "<title>Time taken by turngate and its peers. Shorter is better.</title>",
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )

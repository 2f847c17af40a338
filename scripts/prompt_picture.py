"""Draws docs/prompt.svg from the screen of a real `turngate run`. Needs `unshare`, to have a /home/me to show."""

import os
import shlex
import sys
from html import escape
from itertools import groupby
from pathlib import Path

import pexpect
import pyte

COLUMNS, CHARACTER_WIDTH, LINE_HEIGHT, MARGIN = 84, 8.4, 19, 16
COLOURS = {"default": "#d8dee9", "brown": "#ebcb8b", "green": "#a3be8c", "red": "#bf616a"}
SET_UP = """
mount -t tmpfs home /home && mkdir -p /home/me/app /home/me/reports && cd /home/me/app
printf 'test:\\n\\t@echo 42 passed\\n\\t@touch ../reports/junit.xml\\n' > Makefile
echo '$ turngate run -- make test'
HOME=/home/me exec {} -m turngate run -- make test
"""


def screen_at_the_question():
    script = SET_UP.format(shlex.quote(sys.executable))
    variables = {"PATH": os.defpath, "TERM": "xterm", "LANG": "C.UTF-8"}
    child = pexpect.spawn("unshare", ["-Urm", "sh", "-c", script], dimensions=(30, COLUMNS), env=variables)
    child.expect(r"Allow\? \S+ ")
    screen = pyte.Screen(COLUMNS, 30)
    pyte.ByteStream(screen).feed(child.before + child.after)
    child.sendline("n")
    child.expect(pexpect.EOF)
    return screen


def draw(screen):
    rows = screen.cursor.y + 1
    width, height = round(COLUMNS * CHARACTER_WIDTH) + 2 * MARGIN, rows * LINE_HEIGHT + 2 * MARGIN
    size = f'width="{width}" height="{height}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="14">'
    yield '<rect width="100%" height="100%" rx="8" fill="#2e3440"/>'
    for row in range(rows):
        cells = [screen.buffer[row][column] for column in range(len(screen.display[row].rstrip()))]
        spans = "".join(
            f'<tspan fill="{COLOURS[colour]}" font-weight="{"bold" if bold else "normal"}">'
            f"{escape(''.join(cell.data for cell in run))}</tspan>"
            for (colour, bold), run in groupby(cells, lambda cell: (cell.fg, cell.bold))
        )
        yield f'<text x="{MARGIN}" y="{MARGIN + 14 + row * LINE_HEIGHT}" xml:space="preserve">{spans}</text>'
    yield "</svg>\n"


if __name__ == "__main__":
    (Path(__file__).resolve().parent.parent / "docs/prompt.svg").write_text("\n".join(draw(screen_at_the_question())))

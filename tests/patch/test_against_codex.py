"""Random edits of this project's own files, applied by turngate and by Codex's `apply_patch`."""

import os
import random
import subprocess
from pathlib import Path

import turngate
from tests.patch.support import patch
from tests.support import needs
from turngate.errors import InputError
from turngate.tools.patch.parser import parse
from turngate.tools.patch.update import update

SOURCES = sorted(Path(turngate.__file__).parent.rglob("*.py"))
ROUNDS = int(os.environ.get("PATCH_ROUNDS", "200"))


def random_hunks(pick, lines):
    """With a model's slips: lost indentation, curled quotes, stray blank lines and markers."""
    slips = [str] * 6 + [str.strip, lambda line: line + " ", lambda line: line.replace('"', "\u201c")]
    for start in sorted(pick.sample(range(len(lines)), min(len(lines), pick.randint(1, 3)))):
        anchored = start and pick.random() < 0.3
        yield f"@@ {lines[pick.randrange(start)]}" if anchored else "@@"
        # Never an anchored insertion with no context, which Codex puts at the end of the file.
        for line in lines[start : start + pick.randint(1 if anchored else 0, 5)]:
            yield pick.choice("  -") + pick.choice(slips)(line)
            yield from pick.choice([[], [], ["+new"], ["+"]])
        yield from pick.choice([["+last"]] * 6 + [[], [], [""], ["+x", ""], ["-"], ["*** End of File"]])


@needs("apply_patch")
def test_the_same_bytes_or_the_same_refusal(workspace):
    pick, applied = random.Random(0), 0
    for _ in range(ROUNDS):
        lines = pick.choice(SOURCES).read_text().splitlines()[: pick.choice([4, 20, 500])] or ["x"]
        endings = pick.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
        content = "".join(line + pick.choice(endings) for line in lines).encode()
        content = content.rstrip() if pick.random() < 0.2 else content
        text = patch("\n".join(["*** Update File: f", *random_hunks(pick, lines)]))
        (workspace / "f").write_bytes(content)
        theirs = subprocess.run(["apply_patch", text], cwd=workspace, capture_output=True, check=False)
        try:
            ours = bytes(update(content, parse(text)[0].hunks, "f").content)
        except InputError:
            ours = None
        assert ours == (None if theirs.returncode else (workspace / "f").read_bytes()), text
        applied += ours is not None
    assert applied > ROUNDS // 4

"""The Python examples and the links in README.md and docs/.

Every example must compile and import only names that exist. One that follows the line `<!-- runnable -->` is run too,
in an empty workspace with an empty home folder.
"""

import ast
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import turngate

CHECKOUT = Path(__file__).parent.parent
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^(<!-- runnable -->\n+)? *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def examples(*, only_runnable):
    return [
        pytest.param(textwrap.dedent(match[2]), id=f"{page.name}-{number}")
        for page in PAGES
        for number, match in enumerate(EXAMPLE.finditer(page.read_text()), 1)
        if match[1] or not only_runnable
    ]


@pytest.mark.parametrize("code", examples(only_runnable=False))
def test_an_example_imports_what_exists(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module == "turngate":
            assert {alias.name for alias in node.names} <= {*turngate.__all__, "__version__"}


@pytest.mark.parametrize("code", examples(only_runnable=True))
def test_an_example_runs(code, workspace):
    command = [sys.executable, "-c", code]
    ran = subprocess.run(command, cwd=workspace, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stderr) == (0, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []

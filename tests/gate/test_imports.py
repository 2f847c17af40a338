"""A host program that lives in the workspace does not have turngate run what a command leaves there."""

import subprocess
import sys

import pytest

AGENT = """
import sys
import turngate

def approve(request):
    import own_module
    return own_module.ANSWER

with turngate.Session(approver=approve) as session:
    session.shell(["sh", "-c", "for name in $NAMES; do cp planted $name.py; done"])
    result = session.shell('touch "$OUT/granted"; rm -f nothing; cat ~/.x')
    result.model_output, result.to_dict(), session.tool_specs()
    patched = session.apply_patch("*** Begin Patch\\n*** Add File: a\\n+x\\n*** End Patch")
    print(result.approvals[0].decision, patched.status)
"""


@pytest.mark.parametrize("how", [["agent.py"], ["-m", "agent"], ["-c", "exec(open('agent.py').read())"]])
def test_a_planted_module_is_not_imported(workspace, outside, monkeypatch, how):
    names = {name for name in sys.stdlib_module_names if name.isidentifier()} | {"tree_sitter", "tree_sitter_bash"}
    monkeypatch.setenv("NAMES", " ".join(names))
    monkeypatch.setenv("OUT", str(outside))
    (workspace / "agent.py").write_text(AGENT)
    (workspace / "own_module.py").write_text("ANSWER = 'accept'")
    (workspace / "planted").write_text(f"open({str(outside / 'escaped')!r}, 'w').close()")
    done = subprocess.run([sys.executable, *how], cwd=workspace, capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("accept completed\n", "")
    assert not (outside / "escaped").exists()
    subprocess.run([sys.executable, "-c", "import shlex"], cwd=workspace, capture_output=True, check=False)
    assert (outside / "escaped").exists()

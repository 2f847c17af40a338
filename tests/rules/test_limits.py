import subprocess
import sys
from pathlib import Path

CAPPED = r"""
import resource
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))
from tests.rules.support import rules, verdict
from turngate.rules.syntax import MAX_SCRIPT_LENGTH

UNITS = ("$(", "a|", "'", "`", "env ", "uv run ", "git -C x ", "k -n ", "<<a\n", "\\\n", '"$(a ')
for unit in (*UNITS, "ssh $a ", "npx --a ", "tmux \\; ", "git rebase --a ", "su --a --b x ", "npx a@"):
    script = "git push;" + unit * (MAX_SCRIPT_LENGTH // len(unit) - 9)
    assert verdict(script, rules(forbidden="git push, k -n x")).decision == "forbidden", unit
"""


def test_the_longest_scripts_get_their_verdict_under_a_cap_on_time_and_memory():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", CAPPED], cwd=root, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")

"""Files and hook output at their stated limits, under a cap on processor time and memory."""

import subprocess
import sys

import pytest

CAP = """
import resource, sys
from contextlib import suppress
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
resource.setrlimit(resource.RLIMIT_DATA, (768 << 20, 768 << 20))
"""
FILES = r"""
from turngate import ConfigError, Session
from turngate.config.layers import MAX_FILE_BYTES

option, start, unit = sys.argv[1:]
with open("file", "w") as file:
    file.write(start + unit * ((MAX_FILE_BYTES - len(start)) // len(unit)))
try:
    Session(**{option: "file"})
except ConfigError as error:
    print(str(error)[:300])
"""
OUTPUT = r"""
from turngate.gate.hooks.answers import HookFault, read_process
from turngate.gate.hooks.process import MAX_OUTPUT_BYTES

for unit in ('{"a":', " \n", "decision ", "[ "):
    with suppress(HookFault):
        assert read_process("PreToolUse", 0, unit * (MAX_OUTPUT_BYTES // len(unit)) + "x", "").decision is None
print("read")
"""


def capped(program, folder, *arguments):
    command = [sys.executable, "-c", CAP + program, *arguments]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("option", "start", "unit"),
    [
        ("config", "", "a."),
        ("config", "a = ", "["),
        ("config", "a = ", "{a = "),
        ("config", "a = {", "a."),
        ("config", "a = {b = 1, ", '"\\"".'),
        ("config", "a = ", ',"'),
        ("hooks", '{"hooks": ', "["),
        ("hooks", '{"hooks": [', "0,"),
    ],
)
def test_the_largest_bad_file_is_refused_by_name(workspace, option, start, unit):
    assert capped(FILES, workspace, option, start, unit).startswith(f"{workspace}/file: is ")


def test_the_largest_output_of_a_hook_is_read(workspace):
    assert capped(OUTPUT, workspace) == "read\n"

"""The quick reading of `run` and `sandbox` command lines, held against argparse."""

import random
import subprocess
import sys

import pytest

from turngate.cli import run, sandbox
from turngate.cli.parser import Parser
from turngate.cli.plain_options import PlainOptions

VALUES = ["a", "1", "0", "1.5", "", "-1", "--", "a b", "--json", "-Ca", "--deny=a"]


@pytest.mark.parametrize("module", [run, sandbox])
def test_it_agrees_with_argparse_or_leaves_it_the_job(module):
    module.add_arguments(plain := PlainOptions())
    module.add_arguments(declared := Parser("turngate"))
    options, chance, read = list(declared._option_string_actions), random.Random(1), set()
    for _ in range(1500):
        words = []
        for option in chance.choices(options, k=chance.randrange(4)):
            words += [option, *chance.choices(VALUES, k=chance.random() < 0.8)]
        words += ["--", *chance.choices(VALUES, k=chance.randrange(3))]
        if arguments := plain.parse(words):
            module.add_arguments(parser := Parser("turngate"))
            assert vars(arguments) == vars(parser.parse(words, takes_a_command=True)), words
            read.update(words)
    assert set(options) - read <= {"-h", "--help"}


@pytest.mark.parametrize("how", ["run", "sandbox"])
def test_a_plain_command_line_imports_no_argparse(workspace, how):
    command = [sys.executable, "-X", "importtime", "-m", "turngate", how, "-s", "read-only", "--", "true"]
    done = subprocess.run(command, cwd=workspace, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    assert "plain_options" in done.stderr
    assert "argparse" not in done.stderr

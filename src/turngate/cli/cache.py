"""`turngate cache clear`: remove what sandboxed commands wrote to tool caches."""

import argparse
import os

from turngate.errors import TurngateError
from turngate.gate.machine import own_state_folders
from turngate.sandbox.scratch import clear_caches


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", "--cwd", default=".", metavar="DIR", help="the workspace; by default the current folder")
    parser.add_argument("--all", action="store_true", help="every workspace's")


def run(arguments: argparse.Namespace) -> int:
    workspace = None if arguments.all else os.path.realpath(arguments.cwd)
    counts = [clear_caches(state, workspace) for state in own_state_folders()]
    if in_use := sum(busy for _, busy in counts):
        raise TurngateError(f"open sessions are using {in_use} of the caches, which were left; the rest are cleared")
    print("Cleared." if any(removed for removed, _ in counts) else "There was nothing to clear.")
    return 0

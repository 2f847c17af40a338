"""`turngate cache clear`: remove what sandboxed commands wrote to tool caches."""

import argparse

from turngate import clear_caches


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", "--cwd", default=".", metavar="DIR", help="the workspace; by default the current folder")
    parser.add_argument("--all", action="store_true", help="every workspace's")


def run(arguments: argparse.Namespace) -> int:
    had_any = clear_caches(None if arguments.all else arguments.cwd)
    print("Cleared." if had_any else "There was nothing to clear.")
    return 0
